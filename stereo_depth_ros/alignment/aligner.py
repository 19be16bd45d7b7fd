"""The align stage: keeps the rows of a stream in line, and withholds the pairs that would give a wrong cloud."""

import math
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

from stereo_depth_ros.alignment.drift import HARMLESS, Drift, fit_drift
from stereo_depth_ros.alignment.examiner import Examiner
from stereo_depth_ros.alignment.matches import Floats, Matches
from stereo_depth_ros.alignment.mounting import find_mounting_fault
from stereo_depth_ros.alignment.rows import SAME_IMAGE, Alignment, measure_alignment
from stereo_depth_ros.alignment.spot_check import share_out_of_line
from stereo_depth_ros.alignment.streams import LONGEST_LAG, StreamWatch, is_same_image, lag_fault
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.pixels import Image, Mask, Views
from stereo_depth_ros.image.visibility import Visibility
from stereo_depth_ros.settings import Settings

VERTICAL_ERROR, CORRECTION = "vertical error (px)", "correction (px)"
LARGE = 2.0  # px of drift, from which the user is warned

_PAUSE, _PAUSE_PAIRS = 2.0, 60  # between measurements: seconds by the stamps, or pairs
_SLOW = 0.15  # s between pairs, from which each one gets a quick look; else every other one does
_BORDER_PERIODS = 3  # such pauses between searches for borders
_DULL_PAIRS = 10  # measurements that cannot tell, between searches for a wrong mounting
_POOLED = 5  # measurements that the correction rests on
_MOVED = 0.3  # px between a measurement and the correction, from which the rig has moved
_STEADY = 0.04  # px by which the correction need not follow
_UNSTEADY = (
    "The rows jump from one pair to the next. Either one camera lags behind the other while the rig moves, "
    "or a camera is loose. Trigger both cameras together, and check the mount."
)


@dataclass(frozen=True, eq=False)
class Aligned:
    views: Views
    """The left one is untouched."""
    seen: tuple[Mask | None, Mask | None]
    """The pixels of each view that show the scene; None is all. The same objects, until they change."""
    measures: dict[str, float]
    warnings: list[str]


class Aligner:
    """For one calibration and size. Pairs are counted by their stamps, never by the clock, so a replay repeats."""

    def __init__(self, calibration: StereoCalibration, rectifier: Rectifier) -> None:
        self._examiner, self._rectifier, self._rig = Examiner(calibration, rectifier), rectifier, rectifier.rig
        self._masks: tuple[tuple[object, ...], tuple[Mask | None, Mask | None]] | None = None
        self._forget()

    def _forget(self) -> None:
        self._stream, self._visibility = StreamWatch(), Visibility()
        self.correction = Drift(self._rig)
        self.latest: Alignment | None = None
        """The last measurement that could tell, sound or not."""
        self._pool: deque[Matches] = deque(maxlen=_POOLED)
        self._estimate = Drift(self._rig)  # fitted to the pool
        self._candidate: Alignment | None = None  # a new drift that no second pair has confirmed
        self._jumps = self._periods = 0
        self._suspects: deque[tuple[Image, Image, float]] = deque(maxlen=LONGEST_LAG)  # and their departure
        self._fault: str | None = None
        self._faulty_pairs = self._dull_pairs = 0
        self._settling = 1  # pairs that are yet to be measured one after the other
        self._stamp, self._measured_at, self._unmeasured, self._contrast = 0.0, 0.0, 0, 0.0
        self._usual_share: float | None = None
        self._options: tuple[bool, bool, float] | None = None

    def align(self, given: Views, views: Views, stamp: float | None, settings: Settings, scale: float = 1) -> Aligned:
        """`views` is `given`, rectified, and will be matched at `scale`. Raises FrameError to withhold the pair.

        A pair without a `stamp` (seconds) is judged on its own.
        """
        if stamp is None:
            self._forget()
        self._is_slow = (stamp or 0.0) - self._stamp > _SLOW
        self._pair, self._settings, self._stamp = (given, views), settings, stamp or 0.0
        self._limit = settings.max_vertical_error / scale
        options = settings.check_alignment, settings.auto_align, self._limit
        if options != self._options:
            self._options, self._settling = options, max(self._settling, 1)
            self._fault = None
        if settings.check_alignment:
            try:
                if is_same_image(*given):
                    raise FrameError(SAME_IMAGE)
                if stamp is not None:
                    self._stream.check(given)
            except FrameError:
                self._settling = max(self._settling, 1)
                raise
        self._unmeasured += 1
        late = self._unmeasured >= _PAUSE_PAIRS or not 0 <= self._stamp - self._measured_at < _PAUSE
        self._periods += late
        self._visibility.update(views, search=late and self._periods % _BORDER_PERIODS == 0)
        brightened = self._dull_pairs and (self._visibility.contrast > 1.5 * self._contrast or self._unmeasured >= 10)
        if late or brightened or self._settling or self._fault:
            self._measure(thorough=bool(self._settling or self._fault or len(self._pool) < _POOLED))
        return self._result()

    def review(self, left: Image, right: Image, disparity: Floats) -> Aligned | None:
        """A quick look at the pair as matched. If the rig has just moved, raises or returns it corrected anew."""
        is_due = self._is_slow or self._unmeasured % 2 == 0
        if not is_due or not (self._settings.check_alignment or self._settings.auto_align):
            return None
        share, usual = share_out_of_line(left, right, disparity), self._usual_share
        self._usual_share = share if usual is None else min(usual + 0.01, 0.8 * usual + 0.2 * share)
        if usual is None or share < usual + 0.2 or not self._unmeasured:
            return None
        before = self.correction
        self._measure(thorough=True)
        self._usual_share = share
        aligned = self._result()
        if self._candidate is None or self.correction is before:
            return None
        self._usual_share = usual
        return aligned

    def _measure(self, thorough: bool) -> None:
        settings = self._settings
        self._measured_at, self._unmeasured, self._contrast = self._stamp, 0, self._visibility.contrast
        self._settling = max(self._settling - 1, 0)
        if not (settings.check_alignment or settings.auto_align):
            self.correction, self.latest = Drift(self._rig), None
            return
        was_swapped = bool(self.latest and self.latest.swapped)
        found = self._examiner.examine(*self._pair, self._limit, settings.auto_align, thorough, was_swapped)
        if found is None and settings.check_alignment and self._dull_pairs % _DULL_PAIRS == 0:
            found = find_mounting_fault(*self._pair[1], self._rig)
        if found is None:
            self._dull_pairs += 1
            self._suspects.clear()
            # A fault outlasts a dull scene only in proportion to how long it was seen, unless the rig was never sound.
            if self._faulty_pairs < 2 or (self._pool and self._dull_pairs > 10 * (self._faulty_pairs - 1)):
                self._fault, self._faulty_pairs = None, 0
            self._apply(self._estimate)
            return
        self.latest, self._dull_pairs = found, 0
        fault = self._lag(found) or found.fault or self._follow(found)
        self._faulty_pairs = self._faulty_pairs + 1 if fault else 0
        self._fault = fault if settings.check_alignment else None
        if fault:
            self._apply(self._estimate)

    def _lag(self, found: Alignment) -> str | None:
        """Rows that are out of line may fit those of the other camera's earlier image."""
        (left, right), suspects = self._pair[1], self._suspects
        usual = self._estimate if len(self._pool) > LONGEST_LAG else Drift(self._rig)

        def departure(alignment: Alignment) -> float:
            return alignment.drift.distance(usual, alignment.matches.right)

        suspect = found.fault or min(departure(found), found.drift.size) > HARMLESS
        if found.swapped or not suspect or not self._settings.check_alignment:
            suspects.clear()
            return None
        # Only suspect pairs are kept: one from before a knock would fit, too.
        ages = range(1, len(suspects) + 1)
        earlier = [(age, suspects[-age]) for age in (ages if found.fault or self._fault else ages[-1:])]
        suspects.append((left.copy(), right.copy(), departure(found)))
        for age, (old_left, old_right, old) in earlier:
            for lag, views in ((age, (old_left, right)), (-age, (left, old_right))):
                other = measure_alignment(*views, self._rig, self._limit, outlines=math.inf)
                if other and not other.fault and 2.5 * departure(other) < min(departure(found), old):
                    return lag_fault(lag)
        return None

    def _follow(self, found: Alignment) -> str | None:
        """Takes a sound measurement into the correction. A new drift counts at once, but is kept only if seen twice."""
        candidate, self._candidate = self._candidate, None

        def distance(drift: Drift) -> float:
            return found.drift.distance(drift, found.matches.right)

        if self._pool and distance(self._estimate) > _MOVED:
            if candidate is None or distance(candidate.drift) > _MOVED:
                jumped = distance(candidate.drift if candidate else self._estimate) > 2.5 * _MOVED
                self._jumps = self._jumps + 1 if jumped else 0
                self._candidate, self._settling = found, LONGEST_LAG
                self._apply(found.drift)
                return _UNSTEADY if self._jumps > 2 else None
            self._pool.clear()
            self._pool.append(candidate.matches)
        elif not self._pool and found.drift.size > HARMLESS:
            self._settling = LONGEST_LAG
        self._jumps = 0
        settled = len(self._pool) > 2 and distance(self._estimate) < 2 * _STEADY
        self._pool.append(found.matches)
        if not settled:
            self._estimate = fit_drift(Matches.joined(self._pool), self._rig) if len(self._pool) > 1 else found.drift
        self._apply(self._estimate)
        return None

    def _apply(self, drift: Drift) -> None:
        """A correction stays until the drift is well below that which began it, so that it does not flicker."""
        if not self._settings.auto_align or drift.size < HARMLESS * (0.6 if self.correction else 1):
            drift = Drift(self._rig)
        if bool(drift) != bool(self.correction) or drift.distance(self.correction) > _STEADY:
            self.correction = drift

    def _result(self) -> Aligned:
        if self._fault:
            raise FrameError(self._fault)
        left, right = self._pair[1]
        measures, warnings = _describe(self.latest, self.correction, self._settings.auto_align)
        views = left, self.correction.undo(right)
        return Aligned(views, self._seen(), dict(measures), self._visibility.warnings + warnings)

    def _seen(self) -> tuple[Mask | None, Mask | None]:
        sources = (*self._visibility.seen, self.correction if self.correction else None)
        if self._masks is None or any(old is not new for old, new in zip(self._masks[0], sources, strict=True)):
            left, right = map(_both, self._rectifier.seen, self._visibility.seen)
            self._masks = sources, (left, self.correction.undo_mask(right))
        return self._masks[1]


@lru_cache(1)
def _describe(latest: Alignment | None, drift: Drift, auto_align: bool) -> tuple[dict[str, float], list[str]]:
    """The values and the warnings of the diagnostics."""
    measures = {}
    if latest:
        measures[VERTICAL_ERROR] = latest.vertical_error
        measures["vertical error after correction (px)"] = drift.corrected(latest.matches).vertical_error
    if auto_align:
        measures[CORRECTION] = drift.size
        measures["correction: offset (px)"] = drift.offset
        measures["correction: roll (degrees)"] = drift.roll
        measures["correction: scale (%)"] = 100 * drift.scale
    warning = (
        f"The rig has drifted by {drift.size:.0f} px, which auto_align corrects. A sideways part of the drift "
        "cannot be seen, and would make depth wrong: check one known distance, or calibrate again."
    )
    return measures, [warning] if drift.size > LARGE else []


def _both(one: Mask | None, other: Mask | None) -> Mask | None:
    return other if one is None else one if other is None else one & other
