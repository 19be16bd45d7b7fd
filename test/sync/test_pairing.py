import random
import re
from collections import Counter
from itertools import repeat
from types import SimpleNamespace

import pytest

from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync import pairing
from test.wall import header


class Pairer(pairing.Pairer):
    def __init__(self, settings):
        self.drops = Counter()
        super().__init__(settings, lambda cause, *_: self.drops.update([cause]))


def feed(pairer, arrivals, times=None):
    """`arrivals` are (side, stamp, name), and `times` their seconds of arrival; returns the pairs of names."""
    pairs = (
        pairer.add(side, SimpleNamespace(header=header(stamp), data=name), round(time * 1e9))
        for (side, stamp, name), time in zip(arrivals, times or repeat(0), strict=False)
    )
    return [(left.data, right.data) for left, right in filter(None, pairs)]


def frames(indices, rate=30, offset=0.0, sides=("left", "right")):
    return [(side, 100 + index / rate + offset * (side == "right"), index) for index in indices for side in sides]


def same(indices):
    return [(index, index) for index in indices]


@pytest.mark.parametrize("sides", [("left", "right"), ("right", "left")])
@pytest.mark.parametrize("offset", [0.0, 0.003, -0.003])
@pytest.mark.parametrize("rate", [5, 30, 120, 200])
def test_stamps_up_to_3_ms_apart_are_paired(rate, offset, sides):
    pairer = Pairer(Settings())
    assert feed(pairer, frames(range(20), rate, offset, sides)) == same(range(20))
    assert pairer.problem is None
    assert not pairer.drops


@pytest.mark.parametrize(("offset", "words"), [(0.012, "12.0 ms after"), (-0.04, "40.0 ms before")])
def test_a_larger_offset_is_measured_and_the_advice_works(offset, words):
    pairer = Pairer(Settings())
    assert feed(pairer, frames(range(10), 10, offset)) == []
    assert words in pairer.problem
    advice = re.search(r"approximate_sync_tolerance_seconds:=([\d.]+)\.$", pairer.problem)[1]
    pairer.settings = Settings(approximate_sync_tolerance_seconds=advice)
    assert feed(pairer, frames(range(10, 15), 10, offset)) == same(range(10, 15))
    assert pairer.problem is None
    assert pairer.drops == {"unpaired": 20}


@pytest.mark.parametrize(("offset", "words"), [(0.07, "70.0 ms after"), (37.05, "37050.0 ms after.*one clock")])
def test_arrival_times_tell_an_offset_of_over_half_a_frame(offset, words):
    times = [index / 10 + delay for index in range(10) for delay in (0, 0.001)]
    pairer = Pairer(Settings())
    assert feed(pairer, frames(range(10), 10, offset), times) == []
    assert re.search(words, pairer.problem)


def test_exact_pairing():
    pairer = Pairer(Settings(approximate_sync=False))
    assert feed(pairer, frames(range(5), offset=0.001)) == []
    assert "approximate_sync:=true" in pairer.problem


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("rate", "offset", "tolerance"),
    [(30, 0.003, 0.005), (150, 0.003, 0.005), (200, 0.003, 0.005), (500, 0, 0.005), (30, 0.001, 0.2)],
)
def test_losses_and_reordering_never_pair_different_instants(rate, offset, tolerance, seed):
    rng = random.Random(seed)
    delivered = [arrival for arrival in frames(range(4, 300), rate, offset) if rng.random() > 0.15]
    delivered.sort(key=lambda arrival: arrival[2] + (arrival[0] == "left") * (seed - 2.2))
    pairer = Pairer(Settings(approximate_sync_tolerance_seconds=tolerance))
    pairs = feed(pairer, frames(range(4), rate, offset) + delivered)
    lefts, rights = ({name for side, _, name in delivered if side == wanted} for wanted in ("left", "right"))
    assert pairs == same([*range(4), *sorted(lefts & rights)])


def test_time_jumping_back_forgets_what_waits():
    pairer = Pairer(Settings())
    stale = [("left", 100 + 3 / 30, "stale")]
    assert feed(pairer, frames(range(3)) + stale) == same(range(3))
    assert feed(pairer, frames(range(5), sides=["right"]) + frames(range(5), sides=["left"])) == same(range(5))
    assert pairer.drops == {"time jumped back": 1}


def test_a_camera_stalls_and_returns():
    pairer = Pairer(Settings())
    assert feed(pairer, frames(range(3)) + frames([3], sides=["right"]) + frames(range(4, 40), sides=["left"])) == same(
        range(3)
    )
    assert "none from the right" in pairer.problem
    backlog = frames([4, 5], sides=["right"])
    assert feed(pairer, backlog + frames(range(40, 43), sides=("right", "left"))) == same(range(40, 43))
    assert pairer.problem is None
    assert pairer.drops == {"unpaired": 39}


def stream(pairer, stamp, lost=(), lag=0.002, jitter=0.0, count=60, rate=30):
    """Frames stamped by `stamp(side, index)`, as they arrive. `lost` has (side, index)."""
    rng = random.Random(0)
    sent = [(side, index) for index in range(count) for side in ("left", "right") if (side, index) not in lost]
    timed = sorted(
        (5 + index / rate + lag * (side == "right") + rng.random() * jitter, side, index) for side, index in sent
    )
    return feed(pairer, [(side, stamp(side, index), index) for _, side, index in timed], [time for time, *_ in timed])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("stamp", "cause"),
    [
        (lambda *_: 0, "stamps are 0"),
        (lambda *_: 100, "stamps repeat"),
        (lambda _, index: 100 + index // 3 / 10, "stamps repeat"),
        (lambda _, index: 100 + index // 30, "stamps repeat"),
    ],
)
def test_images_whose_stamps_stand_still_are_paired_as_they_arrive(stamp, cause, seed):
    rng, pairer = random.Random(seed), Pairer(Settings())
    lost = {(rng.choice(["left", "right"]), rng.randrange(2, 60)) for _ in range(2 * seed + 1)}
    pairs = stream(pairer, stamp, lost, lag=(seed - 2.5) / 1000, jitter=0.004)
    assert pairs == same(sorted(set(range(60)) - {index for _, index in lost}))
    assert cause in pairer.warning and pairer.problem is None


@pytest.mark.parametrize("side", ["left", "right"])
def test_zero_stamps_from_the_middle_of_a_pair(side):
    assert stream(Pairer(Settings()), lambda *_: 0, {(side, 0)}) == same(range(1, 60))


def test_a_backlog_of_zero_stamps_gives_at_most_one_wrong_pair():
    pairer = Pairer(Settings())
    stream(pairer, lambda *_: 0, count=30)
    backlog = [(side, 0, index + (side == "left")) for index in range(30, 35) for side in ("left", "right")]
    assert len(feed(pairer, backlog, [6.2 + index / 1e4 for index in range(10)])) <= 1


@pytest.mark.parametrize(
    ("stamp", "lag", "sound", "cause"),
    [
        (lambda *_: 0, 1 / 60, 1, "stamps are 0"),
        (lambda side, index: 100 + (min(index, 19) if side == "left" else index) / 30, 0.002, 20, "left.*repeat"),
        (lambda side, index: 100 + (index - (side == "left" and index > 19)) / 30, 0.002, 20, "left.*repeat"),
        (lambda side, index: 100 + (index - 3 * (side == "right" and index > 19)) / 30, 0.002, 20, "right.*back"),
    ],
)
def test_stamps_that_would_pair_different_instants_give_no_pairs_and_are_named(stamp, lag, sound, cause):
    pairer = Pairer(Settings())
    assert stream(pairer, stamp, lag=lag) == same(range(sound))
    assert re.search(f"No pairs.*{cause}", pairer.problem)


def test_one_repeated_stamp_costs_a_late_camera_one_pair():
    pairer = Pairer(Settings())
    pairs = stream(pairer, lambda side, index: 100 + (index - ((side, index) == ("left", 20))) / 30, lag=0.05)
    assert pairs == same(index for index in range(60) if index not in (19, 20))
    assert pairer.warning is None


@pytest.mark.parametrize(("rate", "lag"), [(5, 0.03), (30, 0.002), (120, 0.001)])
def test_a_still_scene_without_noise_or_stamps_is_paired(rate, lag):
    times = [index / rate + delay for index in range(20) for delay in (0, lag)]
    assert len(feed(Pairer(Settings()), [("left", 0, "same"), ("right", 0, "same")] * 20, times)) >= 19


def test_images_that_are_delivered_twice_are_no_fault_of_the_stamps():
    pairer = Pairer(Settings())
    assert feed(pairer, frames(range(9), sides=("left", "left", "right", "right"))) == same(range(9))
    assert pairer.warning is None
