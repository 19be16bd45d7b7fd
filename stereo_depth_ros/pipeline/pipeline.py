"""A pair and its calibration in; disparity, depth and cloud out. The node, replay and `match` all run this."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.alignment.rows import AlignmentWatch, alignment_of
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration, load_calibration
from stereo_depth_ros.camera.rectification import Image, Rectifier
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.cloud.thinning import thin
from stereo_depth_ros.errors import CalibrationError, FrameError, SettingsError
from stereo_depth_ros.image.encodings import decode_pixels
from stereo_depth_ros.image.pixels import BitDepth, Pixels, check_same_size, check_size, checked_pair, split_views
from stereo_depth_ros.matcher import Limits, Reconstruction, StereoMatcher
from stereo_depth_ros.pipeline.supervisor import Supervisor
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.pairing import Side, stamp_of


@dataclass(frozen=True, eq=False)
class Frame:
    """One pair's result."""

    left: Image
    right: Image
    """Both rectified: RGB [H, W, 3] or grey [H, W]."""
    rig: StereoRig
    result: Reconstruction
    vertical_error: float | None
    """In pixels, as last measured; None until a scene has shown enough detail."""
    timings: dict[str, float]
    """Seconds by stage."""
    voxel_size: float = 0.0

    def depth_millimetres(self) -> NDArray[np.uint16]:
        """0 where invalid, and beyond the 65.535 m that 16 bits hold."""
        millimetres = np.rint(self.result.depth * np.float32(1000))
        return np.where(millimetres <= 65535, millimetres, 0).astype(np.uint16)

    def thinned(self) -> NDArray[np.float32]:
        """[N, 4]: one real point of each voxel."""
        return thin(self.result.points, self.voxel_size)


class _Geometry(NamedTuple):
    source: tuple[Any, ...]  # all that the other two depend on
    rectifier: Rectifier
    watch: AlignmentWatch


@dataclass(frozen=True, eq=False)
class Prepared:
    """A decoded pair."""

    left: Image
    right: Image
    stamp: float | None
    timings: dict[str, float]
    rectified: tuple[Rectifier, tuple[Image, Image]] | None = None
    """It counts only if that rectifier is still the right one at the pair's turn."""


class Pipeline:
    """One thread processes. Any may `prepare`, and call `set_info` and `update`, which count from the next pair on."""

    def __init__(self, settings: Settings, log: Callable[[str], None] | None = None) -> None:
        self.settings = settings
        self._log = log or logging.getLogger("stereo_depth_ros").info
        self._from_file = load_calibration(settings.calibration_paths) if settings.calibration_paths else None
        self._infos: dict[str, CameraCalibration] = {}
        self._bit_depth = BitDepth()
        self._geometry: _Geometry | None = None
        self._announced = ""
        self._matched = replace(settings, confidence_threshold=-1.0)  # the threshold comes with each pair
        self._supervisor = Supervisor(lambda: matcher_for(self._matched, self._log))

    @property
    def backend(self) -> str:
        return self._supervisor.backend

    def set_info(self, side: Side, message: Any) -> None:
        """Keeps a CameraInfo, whatever its stamp. It is judged when a pair needs it."""
        self._infos[side] = CameraCalibration.from_message(message)

    def update(self, settings: Settings) -> None:
        """Raises SettingsError, and changes nothing, if a parameter differs that is fixed at the start."""
        if fixed := self.settings.fixed_differences(settings):
            raise SettingsError(f"{', '.join(fixed)} cannot change while running.")
        self.settings = settings

    def process(self, left_message: Any, right_message: Any | None = None) -> Frame:
        """Of two Image or CompressedImage messages, or one that holds both views. A StereoError means no cloud."""
        calibration = self._calibration()
        return self._process(self._decode(left_message, right_message), calibration)

    def prepare(self, left_message: Any, right_message: Any | None = None) -> Prepared:
        """Decodes, rectifies and uploads a pair while the one before it is processed. `finish` does the rest."""
        pair, geometry = self._decode(left_message, right_message), self._geometry
        if geometry is None:
            return pair
        start = time.perf_counter()
        views = geometry.rectifier(pair.left, pair.right)
        timings = pair.timings | {"ahead": time.perf_counter() - start}
        return replace(pair, timings=timings, rectified=(geometry.rectifier, views))

    def finish(self, pair: Prepared) -> Frame:
        """What `process` would give now."""
        return self._process(pair, self._calibration())

    def inspect(self, left_message: Any, right_message: Any | None = None) -> None:
        """Raises what `process` would raise before it matches, and starts no inference."""
        calibration = self._calibration()
        self._check(self._decode(left_message, right_message), calibration, self.settings)

    def process_images(self, left: Image, right: Image, calibration: StereoCalibration | StereoRig) -> Frame:
        """Of two uint8 images, RGB or grey, which need have nothing to do with the pair before."""
        left, right = checked_pair(left, right)
        check_size(left.shape[1], left.shape[0])
        if isinstance(calibration, StereoRig):
            calibration = StereoCalibration.from_rig(calibration)
        return self._process(Prepared(left, right, None, {}), calibration)

    def close(self) -> None:
        self._supervisor.restart()

    def _calibration(self) -> StereoCalibration:
        if self._from_file:
            return self._from_file
        if missing := [side for side in ("left", "right") if side not in self._infos]:
            raise CalibrationError(
                f"No CameraInfo has come from the {' or the '.join(missing)} camera. "
                "Check the camera_info topics, or set calibration_file."
            )
        return StereoCalibration(self._infos["left"], self._infos["right"])

    def _decode(self, left_message: Any, right_message: Any | None) -> Prepared:
        start = time.perf_counter()
        if right_message is None:
            views = split_views(_decoded(left_message, "side-by-side"))
        else:
            views = _decoded(left_message, "left"), _decoded(right_message, "right")
        left, right = self._bit_depth.to_bytes(*views, bits=self.settings.bit_depth)
        return Prepared(left, right, stamp_of(left_message) / 1e9, {"decode": time.perf_counter() - start})

    def _check(
        self, pair: Prepared, calibration: StereoCalibration, settings: Settings
    ) -> tuple[_Geometry, float | None]:
        """The pair's geometry and vertical error."""
        geometry = self._geometry_for(pair.left, pair.right, calibration, settings)
        return geometry, geometry.watch.check(pair.left, pair.right, pair.stamp) if settings.check_alignment else None

    def _process(self, pair: Prepared, calibration: StereoCalibration) -> Frame:
        settings, start = self.settings, time.perf_counter()
        (_, rectifier, watch), vertical_error = self._check(pair, calibration, settings)
        checked = time.perf_counter()
        ahead = pair.rectified
        views = ahead[1] if ahead and ahead[0] is rectifier else rectifier(pair.left, pair.right)
        timings = pair.timings | {"check": checked - start, "rectify": time.perf_counter() - checked}

        if settings.disparity_range != self._matched.disparity_range:
            self._matched = replace(self._matched, disparity_range=settings.disparity_range)
            self._supervisor.restart()
        limits = Limits(settings.min_depth, settings.max_depth or None, _threshold(settings))
        result = self._supervisor.run(lambda matcher: matcher.reconstruct(*views, rectifier.rig, limits))
        result = result.without(rectifier.unseen(result.disparity))
        if settings.check_alignment:
            watch.review(pair.left, pair.right, float(np.mean(result.valid[::8, ::8])))
        self._announce(rectifier.rig, result.disparity_range, settings)
        return Frame(*views, rectifier.rig, result, vertical_error, timings | result.timings, settings.voxel_size)

    def _geometry_for(self, left: Image, right: Image, calibration: StereoCalibration, settings: Settings) -> _Geometry:
        size = left.shape[1], left.shape[0]
        check_same_size(left, right)
        # As text, since a NaN in an entry that is not used would never equal itself.
        source = (repr(calibration), calibration.variant, left.shape, settings.baseline, settings.max_vertical_error)
        if self._geometry is None or self._geometry.source != source:
            chosen = calibration.for_images(size, colour=left.ndim == 3)
            rectifier = Rectifier(chosen, size, settings.rectify, settings.baseline)
            watch = AlignmentWatch(partial(alignment_of, rectifier=rectifier, limit=settings.max_vertical_error))
            self._geometry = _Geometry(source, rectifier, watch)
        return self._geometry

    def _announce(self, rig: StereoRig, disparity_range: int, settings: Settings) -> None:
        nearest, farthest = rig.depth_range(disparity_range)
        nearest, farthest = max(nearest, settings.min_depth), settings.max_depth or farthest
        text = (
            f"{rig.width}x{rig.height}, fx {rig.fx:.1f} px, baseline {rig.baseline:.4g} m, disparity range "
            f"{disparity_range}: the nearest depth is {nearest:.2f} m and the farthest {farthest:.2f} m."
        )
        if nearest >= farthest:
            text += " That leaves no points: change min_depth, max_depth or disparity_range."
        if text != self._announced:
            self._announced = text
            self._log(text)


def matcher_for(settings: Settings, log: Callable[[str], None]) -> StereoMatcher:
    disparity_range, threads = settings.disparity_range or None, settings.threads or None
    return StereoMatcher(settings.model, disparity_range, threads, settings.backend, _threshold(settings), log)


def _threshold(settings: Settings) -> float | None:
    return settings.confidence_threshold if settings.confidence_threshold >= 0 else None


def _decoded(message: Any, name: str) -> Pixels:
    try:
        return decode_pixels(message)
    except FrameError as error:
        raise FrameError(f"The {name} image is refused. {error}") from error
