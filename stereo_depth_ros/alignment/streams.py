"""Faults that show from one pair to the next: a camera that is frozen, or late. Every pair is looked at, briefly."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from stereo_depth_ros.alignment.drift import fit_drift, nominal_rig
from stereo_depth_ros.alignment.matches import Floats, find_matches
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.pixels import Image, Views, to_grey
from stereo_depth_ros.sync.stamps import SIDES

LONGEST_LAG = 3  # pairs

_CHANGED = 0.003  # of a view
_SETTLED = 3  # pairs without any change, after which the last change was a single event
_REMEMBERED = 12  # pairs
_EVIDENT = 0.5  # px² of motion that one timing explains and another does not
_WIDEST_PEAK = 16  # px
_SLOPE = np.array([[-1, -4, -5, 0, 5, 4, 1]], np.float32)


def lag_fault(lag: int) -> str:
    """A positive `lag` is the right camera's."""
    frames = "a frame" if abs(lag) == 1 else f"{abs(lag)} frames"
    return (
        f"The {SIDES[lag > 0]} camera lags: its images are {frames} older than their stamps say. "
        "Trigger both cameras together, and check how the driver buffers and stamps them."
    )


def sample_rows(image: Image) -> Image:
    """Every fourth row, in grey: a copy."""
    return to_grey(image[::4]) if image.ndim == 3 else image[::4].copy()


def is_same_image(left: Image, right: Image) -> bool:
    """Two blank views are equal too, and so are two of level stripes, but neither is a fault."""
    return _equal(left, right) and bool((left[:, 1:] != left[:, :-1]).any())


def _equal(one: Image, other: Image) -> bool:
    """One row settles it for nearly all images that differ."""
    return one[len(one) // 2].tobytes() == other[len(one) // 2].tobytes() and np.array_equal(one, other)


class StreamWatch:
    def __init__(self) -> None:
        self._before: list[Image] | None = None
        self._profiles: list[Floats] = []
        self._freezes: list[_Freeze | None] = [None, None]
        self._motions: deque[list[float]] = deque(maxlen=_REMEMBERED)  # the latest first; left and right
        self._lag = 0
        self._stalls: deque[int | None] = deque(maxlen=_REMEMBERED)  # the side that began to repeat, for each pair

    def check(self, given: Views) -> None:
        """Of the images as they come. Raises FrameError while a camera is frozen, or lags behind a moving scene."""
        samples = [sample_rows(view) for view in given]
        profiles = [_profile(sample) for sample in samples]
        before, earlier = self._before, self._profiles
        self._before, self._profiles = samples, profiles
        if before is None:
            return
        self._motions.appendleft([_shift(*both) for both in zip(earlier, profiles, strict=True)])
        repeats = [_equal(*both) for both in zip(before, samples, strict=True)]
        self._stalls.append(None)
        for side, other in ((0, 1), (1, 0)):
            freeze = self._freezes[side]
            if repeats[side] and not (freeze or repeats[other]) and _differ(before[other], samples[other]):
                self._stalls[-1] = side
            # A 16-bit image that is scaled anew has not changed.
            if repeats[side] or (freeze and freeze.frozen and not _differ(before[side], samples[side])):
                freeze = self._freezes[side] = freeze or _Freeze(before[other])
                freeze.see(given[other], samples[other], repeats[other])
                if not repeats[other]:
                    self._motions[0][side] = math.nan
            elif freeze:
                self._freezes[side] = None
                self._resume(side, freeze.changes)
        for side, (name, freeze) in enumerate(zip(SIDES, self._freezes, strict=True)):
            # A single repeat could be a knock in a still scene, unless it happens again and again.
            stutters = self._stalls[-1] == side and self._stalls.count(side) > 1
            is_frozen = stutters or (freeze and freeze.frozen)
            if is_frozen and samples[side].std() > 1:  # a blank view has a warning of its own
                raise FrameError(
                    f"The {name} camera is frozen: it repeats one image under new stamps, while the other view "
                    "changes. Check its cable, and restart its driver."
                )
        self._check_timing()

    def _resume(self, side: int, missed: int) -> None:
        """A camera that has stalled either catches up in one leap, or goes on where it stopped and stays late."""
        if not 0 < missed < len(self._motions):
            return
        own, others = self._motions[0][side], [motion[1 - side] for motion in self._motions][: missed + 1]
        late, caught_up = (own - others[-1]) ** 2, (own - sum(others)) ** 2
        if caught_up > max(_EVIDENT, 16 * late):
            self._lag += missed if side else -missed
        else:
            self._motions[0][side] = math.nan

    def _check_timing(self) -> None:
        """Sideways motion leaves the rows in line. But when its speed changes, a late camera shows that later."""
        if (
            not self._lag
            and sum((left - right) ** 2 for left, right in self._motions if not math.isnan(left - right)) < _EVIDENT
        ):
            return
        motions = np.array(self._motions)

        def errors(lag: int) -> Floats:
            """Summed over the latest 1, 2, 3... pairs."""
            left, right = motions[max(lag, 0) :, 0], motions[max(-lag, 0) :, 1]
            count = min(len(left), len(right))
            return np.pad(
                np.cumsum((left[:count] - right[:count]) ** 2), (0, len(motions) - count), constant_values=np.nan
            )

        held = errors(self._lag)
        # The cameras see a little different things, and so a little different speeds.
        evident = held > _EVIDENT + np.cumsum((0.05 * motions[:, 0]) ** 2)
        if evident.any():
            if self._lag:  # the one leap with which a camera catches up must not pass for the other's lag
                evident &= errors(0) - errors(0)[0] > _EVIDENT
            lags = sorted(range(-LONGEST_LAG, LONGEST_LAG + 1), key=abs)
            support = [np.count_nonzero(evident & (16 * errors(lag) < held)) for lag in lags]
            if any(support):
                self._lag = lags[int(np.argmax(support))]
            elif self._lag:
                self._lag = 0
                self._motions.clear()
        if self._lag and len(held) == _REMEMBERED and np.isnan(motions).any(1).all():
            self._lag = 0  # nothing has borne it out for long; the rows are still watched
        if self._lag and not (np.abs(motions[: abs(self._lag)]) < 0.1).all():
            raise FrameError(lag_fault(self._lag))


@dataclass
class _Freeze:
    """While one camera repeats itself: whether the other one keeps changing, as it would not after a single knock."""

    origin: Image
    """A sample of the other view, from when the repeats began."""
    first: Image | None = None
    """The other view after its first change."""
    changes: int = 0
    still: int = 0
    frozen: bool = False

    def see(self, image: Image, sample: Image, repeats: bool) -> None:
        self.still = self.still + 1 if repeats else 0
        if repeats:
            if self.still == _SETTLED and not self.frozen:
                self.origin, self.first, self.changes = sample, None, 0
            return
        self.changes += 1
        if self.first is None:
            self.first = to_grey(image).copy()
        else:
            self.frozen = _differ(self.origin, sample) and (self.frozen or not _only_drifts(self.first, to_grey(image)))


def _only_drifts(before: Image, after: Image) -> bool:
    """In a simulator without noise, a rig that drifts in a still scene also changes one view alone."""
    if not _differ(sample_rows(before), sample_rows(after)):
        return True
    matches = find_matches(before, after)
    if len(matches) < 12:
        return False
    drift = fit_drift(matches, nominal_rig(before))
    margin = math.ceil(2 * drift.size) + 1
    if not 0.2 < drift.size < len(before) / 10:
        return False
    views = (
        np.asarray(cv2.GaussianBlur(view, (5, 5), 0)[margin:-margin], np.uint8) for view in (before, drift.undo(after))
    )
    return not _differ(*map(sample_rows, views))


def _differ(before: Image, after: Image) -> bool:
    """In more than brightness, and not only at the sides, which the other camera may not see."""
    margin = before.shape[1] // 5
    parts = (view[:, margin : view.shape[1] - margin].astype(np.float32) for view in (before, after))
    old, new = (part - part.mean() for part in (np.asarray(cv2.blur(part, (3, 1))) for part in parts))
    contrast = float(new.std())
    change = np.abs(new - old * (contrast / max(float(old.std()), 1e-3)))
    return bool(np.mean(change > max(3, contrast / 4)) > _CHANGED)


def _profile(sample: Image) -> Floats:
    """How brightness changes from column to column. A border's hard edge must not outweigh the rest."""
    slopes = cv2.filter2D(cv2.reduce(sample, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F), -1, _SLOPE)
    usual = 2 * cv2.norm(slopes, cv2.NORM_L1) / slopes.size
    profile: Floats = slopes[0].clip(-usual, usual)
    return profile


def _shift(before: Floats, after: Floats) -> float:
    """Pixels by which a view has moved to the right; NaN unless nearly all of it moves alike, and unmistakably."""
    reach = before.size // 8
    if reach < 4:
        return math.nan
    part = before[reach:-reach]
    energies = np.correlate(after * after, np.ones_like(part)) * np.dot(part, part).astype(float)
    scores = np.correlate(after, part) / np.sqrt(energies + 1e-9)
    best = int(scores.argmax())
    top = scores[best]
    (high,) = (scores > top - 0.2).nonzero()
    if top < 0.85 or not 0 < best < 2 * reach or high[-1] - high[0] >= min(len(high), _WIDEST_PEAK):
        return math.nan
    earlier, later = scores[best - 1], scores[best + 1]
    return float(best - reach + (earlier - later) / (2 * (earlier - 2 * top + later)))
