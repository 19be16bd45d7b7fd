"""Picks pairs from a recording, and makes of each what the node would match."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from stereo_depth_ros.alignment.aligner import CORRECTION, Aligner
from stereo_depth_ros.alignment.drift import nominal_rig
from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError, DataError, FrameError
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.evaluation.reprojection import resample
from stereo_depth_ros.evaluation.verdict import FEWEST_PAIRS
from stereo_depth_ros.image.pixels import Image, alike, check_same_size, check_size, to_grey
from stereo_depth_ros.inference.runner import shifted
from stereo_depth_ros.pipeline.filters import ViewFilter
from stereo_depth_ros.pipeline.window import Window
from stereo_depth_ros.settings import Settings
from stereo_depth_training.adaptation.recording import Recording, Shot

FEWEST = 2 * FEWEST_PAIRS
"""As many to train on as to compare on."""
_HELD_OUT, _GAP = 0.2, 0.04
"""Shares of the recording: its end, which training never sees, and the part before that, which nothing uses."""
_RUN, _RUNS = 3, 5
_MOST_PLACES = 1000
_PATIENCE = 24
"""Pairs that are tried before a recording is given up."""
_DARK = 16
"""A view is too dark if 95 % of its pixels are below this grey level."""
_ALIKE = 0.98
"""The correlation of two thumbnails, from which they show the same view."""


class PreparedPair(NamedTuple):
    name: str
    sample: StereoSample
    """Rectified, corrected and scaled; grey if the camera is. Without a calibration it has no rig."""
    disparity_range: int
    drop_hidden: ViewFilter


class PairPicker:
    """`varied` and `held_out` come from different parts of the recording, and read only as far as they are asked."""

    def __init__(self, recording: Recording, settings: Settings) -> None:
        count = len(recording)
        if count < FEWEST:
            raise DataError(
                f"The recording is too short: it has {count} pairs, and adapting takes at least {FEWEST}. "
                "Record a few minutes while the camera moves."
            )
        self._recording, self._settings = recording, settings
        self._end = range(count - max(round(_HELD_OUT * count), FEWEST_PAIRS), count)
        self._rest = range(self._end.start - round(_GAP * count))
        self._thumbnails: list[Map] = []
        self._refusals: Counter[str] = Counter()
        self._reasons: dict[str, str] = {}
        self._accepted = 0
        self._correction = 0.0
        self._alike = False

    def varied(self, has_time: Callable[[], bool]) -> Iterator[PreparedPair]:
        """Each lies far from those before it, so that the first few already span the recording."""
        names: set[str] = set()
        for position in _spread(self._rest):
            if len(names) >= FEWEST_PAIRS and not has_time():
                return
            # A bag's images do not come quite evenly, so a span of one may hold none.
            for name, read in self._recording.shots(range(position, min(position + 2, self._rest.stop))):
                if name not in names and (pair := self._prepared(name, read, len(names) >= FEWEST_PAIRS)):
                    names.add(name)
                    yield pair
                break
            if len(names) < FEWEST_PAIRS and self._refusals.total() >= _PATIENCE:
                break
        if len(names) < FEWEST_PAIRS:
            raise self._unusable("The recording", len(names))

    def held_out(self) -> list[PreparedPair]:
        """Runs of consecutive pairs, whose depths can be checked against each other. Call it after `varied`."""
        trained, pairs = np.stack(self._thumbnails), list[PreparedPair]()
        for start in _spread(self._end[::_RUN])[:_PATIENCE]:
            shots = self._recording.shots(range(start, min(start + _RUN, self._end.stop)))
            pairs += filter(None, (self._prepared(name, read, False) for name, read in shots))
            if len(pairs) >= _RUN * _RUNS:
                break
        if not pairs:
            raise self._unusable("The last fifth of the recording, on which the models are compared,", 0)
        self._alike = bool(np.median((np.stack(self._thumbnails[len(trained) :]) @ trained.T).max(1)) > _ALIKE)
        return pairs

    def check(self) -> None:
        """A fault that most pairs show is the recording's, and the others only hide it."""
        for kind, count in self._refusals.items():
            if count > self._accepted and not kind.startswith("It is too dark"):
                raise DataError(f"Most pairs of the recording cannot be used. {self._reasons[kind]}")

    def notes(self) -> Iterator[str]:
        yield from self._recording.notes
        if self._recording.raw:
            yield "The images are raw, so they were rectified."
        if self._correction:
            yield f"The rows were out of line by up to {self._correction:.1f} px, and were corrected."
        for kind, count in self._refusals.most_common(3):
            yield f"{count} pairs were left out. {self._reasons[kind]}"
        if self._alike:
            yield "The camera hardly moved: the models are compared on a view that training saw, which flatters."

    def _unusable(self, part: str, usable: int) -> DataError:
        reasons = [self._reasons[kind] for kind, _ in self._refusals.most_common(1)] or self._recording.notes
        return DataError(" ".join([f"{part} has {'too few' if usable else 'no'} usable pairs.", *reasons]))

    def _prepared(self, name: str, read: Callable[[], Shot], only_new: bool) -> PreparedPair | None:
        try:
            shot = read()
            _check_views(*shot.views)
            thumbnail = _thumbnail(shot.views[0])
            if only_new and (np.stack(self._thumbnails) @ thumbnail).max() > _ALIKE:
                return None
            pair = self._prepare(name, shot)
        except (FrameError, CalibrationError) as error:
            kind = re.sub(r"[-\d.]+", "", str(error))
            self._refusals[kind] += 1
            self._reasons.setdefault(kind, str(error))
            return None
        self._thumbnails.append(thumbnail)
        self._accepted += 1
        return pair

    def _prepare(self, name: str, shot: Shot) -> PreparedPair:
        recording, settings, views = self._recording, self._settings, shot.views
        size, baseline = (views[0].shape[1], views[0].shape[0]), settings.baseline
        if shot.calibration is None and recording.raw:
            raise DataError("Raw images need a calibration. Pass --calibration.")
        calibration = shot.calibration or StereoCalibration.from_rig(nominal_rig(views[0]))
        calibration = calibration.for_images(size, colour=views[0].ndim == 3)
        if recording.raw is None:
            recording.raw = is_raw(*views, calibration, baseline)
        rectifier = Rectifier(calibration, size, recording.raw, baseline)
        window = Window(rectifier.rig, (), settings.scale, settings.disparity_range)
        aligned = Aligner(calibration, rectifier).align(views, rectifier(*views), None, settings, window.scale)
        self._correction = max(self._correction, aligned.measures.get(CORRECTION, 0.0))
        truth = shot.truth(rectifier.rig)
        if truth is not None:
            truth = resample(truth, rectifier.rig, window.rig) if np.isfinite(truth).any() else None
        left, right = alike(*map(window, aligned.views))
        sample = StereoSample(left, right, truth, rig=window.rig if shot.calibration else None)
        return PreparedPair(name, sample, window.disparity_range, ViewFilter(window, *aligned.seen, None))


def from_infinity(sample: StereoSample) -> tuple[StereoSample, int]:
    """The right view moved as the matcher moves it, so that no disparity is negative; and by how many columns."""
    shift = int(np.floor(sample.rig.offset + 1e-4)) if sample.rig else 0
    right = shifted(sample.right, shift)
    truth = None if sample.truth is None else sample.truth - np.float32(shift)
    return replace(sample, right=right, truth=truth, rig=None), shift


def _check_views(left: Image, right: Image) -> None:
    check_same_size(left, right)
    check_size(left.shape[1], left.shape[0])
    level = min(np.percentile(to_grey(view)[::4, ::4], 95) for view in (left, right))
    if level < _DARK:
        raise FrameError(
            f"It is too dark: 95 % of a view's pixels are at most {level:.0f} of 255. "
            "Record with more light or a longer exposure, and check that no lens is covered."
        )


def _thumbnail(image: Image) -> Map:
    """Of unit length and without its mean, so that a product of two is their correlation."""
    values = cv2.resize(to_grey(image), (64, 40), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
    values -= values.mean()
    return values / max(np.linalg.norm(values), np.float32(1))


def _spread(positions: range) -> list[int]:
    """In the order of their reversed binary digits: the first, the middle one, the quarters, and so on."""
    positions = positions[:: -(-len(positions) // _MOST_PLACES)]
    return [positions[at] for at in sorted(range(len(positions)), key=lambda at: f"{at:b}"[::-1])]
