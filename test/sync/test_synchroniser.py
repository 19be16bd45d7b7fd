import random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import SIDES, stamp_of
from stereo_depth_ros.sync.synchroniser import Synchroniser
from test.wall import header


class Driver:
    """Sends messages to a synchroniser, and keeps what comes of them."""

    def __init__(self, **parameters):
        self.time, self.pairs, self.drops = 0.0, [], []
        self.synchroniser = Synchroniser(
            Settings(**parameters), lambda: round(self.time * 1e9), lambda cause, *_: self.drops.append(cause)
        )

    def send(self, stamp, kinds=("left", "right")):
        for kind in kinds:
            add = self.synchroniser.add_info if kind.endswith("info") else self.synchroniser.add_image
            self.pairs += add(kind.split()[0], SimpleNamespace(header=header(stamp), data=self.time))

    def wait(self, seconds):
        self.time += seconds
        self.pairs += self.synchroniser.poll()

    def stamps(self):
        return [[stamp_of(each) / 1e9 for each in (pair.left, *pair.infos.values())] for pair in self.pairs]


INFOS = ("left info", "right info")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.permutations([*SIDES, *INFOS]), min_size=1, max_size=5))
def test_a_pair_gets_its_own_camera_info_in_any_order_of_arrival(orders):
    driver = Driver()
    for stamp, order in enumerate(orders, 1):
        driver.send(stamp, order)
    assert driver.stamps() == [[stamp] * 3 for stamp in range(1, len(orders) + 1)] and not driver.drops


def test_a_pair_waits_for_its_own_camera_info_after_a_lost_image():
    driver = Driver()
    for stamp, images in ((1, SIDES), (2, ["left"]), (3, SIDES)):
        driver.send(stamp, [*images, *INFOS])
    assert driver.stamps() == [[1, 1, 1], [3, 3, 3]]


def test_a_pair_waits_only_so_long_for_camera_info():
    driver = Driver()
    driver.send(1)
    driver.wait(3)
    driver.send(2, [*INFOS, *SIDES])
    driver.send(3)  # its own never comes
    assert (driver.stamps(), driver.drops) == ([[2, 2, 2]], ["no calibration"])
    driver.wait(0.2)
    driver.send(4)
    assert driver.stamps() == [[2, 2, 2], [3, 2, 2], [4, 2, 2]]


@pytest.mark.parametrize("stamps", ["sound", "zero", "whole seconds", "looping"])
@pytest.mark.parametrize(("max_rate", "expected"), [(0, 300), (2.5, 25), (10, 100), (20, 200), (30, 300), (45, 300)])
def test_max_rate_is_reached_and_not_exceeded(max_rate, expected, stamps):
    rng, driver = random.Random(0), Driver(max_rate=max_rate, calibration_file="unread")
    for index in range(300):
        driver.time = index / 30 + rng.uniform(0, 0.002)
        stamp = {"sound": driver.time, "zero": -7, "whole seconds": index // 30, "looping": driver.time % 3}[stamps]
        driver.send(7 + stamp)
    assert expected - 1 <= len(driver.pairs) <= expected + 1
    assert driver.synchroniser.skipped == 300 - len(driver.pairs) and not driver.drops


def test_max_rate_goes_by_the_stamps_however_fast_a_bag_plays():
    driver = Driver(max_rate=10, calibration_file="unread")
    for index in range(12):
        driver.send(1 + index / 30)
    assert [pair.stamp() // 10**6 for pair in driver.pairs] == [1000, 1100, 1200, 1300]
