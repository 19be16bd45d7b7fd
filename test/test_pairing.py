import random
import re
from types import SimpleNamespace

import pytest

from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync import pairing
from stereo_depth_ros.sync.pairing import Pairer
from test.wall import header


def feed(pairer, arrivals):
    """`arrivals` are (side, stamp, name); returns the pairs of names."""
    pairs = (pairer.add(side, SimpleNamespace(header=header(stamp), name=name)) for side, stamp, name in arrivals)
    return [(pair.left.name, pair.right.name) for pair in pairs if pair]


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
def test_arrival_times_tell_an_offset_of_over_half_a_frame(monkeypatch, offset, words):
    arrivals = iter(index / 10 + delay for index in range(10) for delay in (0, 0.001))
    monkeypatch.setattr(pairing, "time", SimpleNamespace(monotonic=lambda: next(arrivals)))
    pairer = Pairer(Settings())
    assert feed(pairer, frames(range(10), 10, offset)) == []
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


def test_images_that_all_bear_one_stamp_pair_with_the_newest():
    arrivals = [("left", 0, "old"), ("left", 0, "new"), ("right", 0, "new"), ("right", 0, "next"), ("left", 0, "next")]
    assert feed(Pairer(Settings()), arrivals) == same(["new", "next"])
