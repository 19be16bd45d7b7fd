"""A pair and its calibration in; disparity, depth and cloud out. The node, replay and `match` all run `_run`."""

import logging
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from stereo_depth_ros.alignment.aligner import Aligned, Aligner
from stereo_depth_ros.alignment.drift import nominal_rig
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration, load_calibration
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import CalibrationError, SettingsError
from stereo_depth_ros.image.bit_depth import BitDepth
from stereo_depth_ros.image.encodings import decode_pair
from stereo_depth_ros.image.pixels import Image, Mask, Views, check_same_size, check_size, checked_pair
from stereo_depth_ros.matcher import Limits
from stereo_depth_ros.pipeline.filters import MaskFile, ViewFilter, drop_speckles
from stereo_depth_ros.pipeline.frame import Frame
from stereo_depth_ros.pipeline.supervisor import Supervisor
from stereo_depth_ros.pipeline.window import Window
from stereo_depth_ros.result import Reconstruction
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import SIDES
from stereo_depth_ros.sync.synchroniser import Pair


class _Geometry(NamedTuple):
    source: tuple[Any, ...]  # all that the others depend on
    rectifier: Rectifier
    aligner: Aligner


class Pipeline:
    """One thread processes. Any may call `update`, which counts from the next pair on. A StereoError means no cloud."""

    def __init__(self, settings: Settings, log: Callable[[str], None] | None = None) -> None:
        self.settings = settings
        self._log = log or logging.getLogger("stereo_depth_ros").info
        self._from_file = load_calibration(settings.calibration_paths) if settings.calibration_paths else None
        self._mask = MaskFile(Path(settings.mask_file).expanduser()) if settings.mask_file else None
        self._bit_depth = BitDepth()
        self._geometry: _Geometry | None = None
        self._window_for = lru_cache(1)(Window)
        self._view_filter: ViewFilter | None = None
        self._announcement = ""
        self._supervisor = Supervisor(settings, self._log)
        self.backend = self._supervisor.backend

    def process(self, pair: Pair, confidence: bool = True) -> Frame:
        """Of the synchroniser's messages. With `confidence` false, the result lacks that plane."""
        return self._announced(self._run(self._decode(pair), self._calibration(pair), pair.stamp() / 1e9, confidence))

    def process_images(
        self, left: Image, right: Image, calibration: StereoCalibration | StereoRig | None, stamp: float | None = None
    ) -> Frame:
        """Of two uint8 images, RGB or grey. With a `stamp` in seconds they continue a stream; else they stand alone.

        With no calibration they are taken as rectified, and the result's depth and points mean nothing.
        """
        left, right = checked_pair(left, right)
        check_size(left.shape[1], left.shape[0])
        chosen = calibration or nominal_rig(left)
        if isinstance(chosen, StereoRig):
            chosen = StereoCalibration.from_rig(chosen)
        # The points take their colours when first read, by when the caller may have refilled the image.
        frame = self._run((left.copy(), right), chosen, stamp, True)
        return self._announced(frame) if calibration else frame

    def _run(self, views: Views, calibration: StereoCalibration, stamp: float | None, confidence: bool) -> Frame:
        settings = self.settings
        _, rectifier, aligner = self._geometry_for(views, calibration, settings)
        window = self._window_for(rectifier.rig, settings.roi, settings.scale, settings.disparity_range)
        # rectify and align
        aligned: Aligned | None = aligner.align(views, rectifier(*views), stamp, settings, window.scale)
        while aligned:
            measures, warnings = aligned.measures, aligned.warnings
            # crop and scale
            drop_hidden = self._view_filter_for(window, *aligned.seen)
            left, right = map(window, aligned.views)
            # match; once more if that shows that the rig has just been knocked
            result = self._match(left, right, window, settings, confidence)
            aligned = aligner.review(left, right, result.disparity)
        # filter
        result = drop_hidden(result)
        result = drop_speckles(result, settings.speckle_size)
        result = window.trim_result(result)
        return Frame(result.image, window.trim(right), result, rectifier.rig, settings, measures, warnings)

    def inspect(self, pair: Pair) -> None:
        """Raises what `process` would raise before it matches, and starts no inference."""
        settings, views = self.settings, self._decode(pair)
        _, rectifier, aligner = self._geometry_for(views, self._calibration(pair), settings)
        window = self._window_for(rectifier.rig, settings.roi, settings.scale, settings.disparity_range)
        aligned = aligner.align(views, rectifier(*views), pair.stamp() / 1e9, settings, window.scale)
        self._view_filter_for(window, *aligned.seen)

    def update(self, settings: Settings) -> None:
        """Raises SettingsError, and changes nothing, if a parameter differs that is fixed at the start."""
        if fixed := self.settings.fixed_differences(settings):
            raise SettingsError(f"{', '.join(fixed)} cannot change while running.")
        self.settings = settings

    def close(self) -> None:
        self._supervisor.close()

    def _decode(self, pair: Pair) -> Views:
        return decode_pair(pair.left, pair.right, self._bit_depth, self.settings.bit_depth)

    def _calibration(self, pair: Pair) -> StereoCalibration:
        if self._from_file:
            return self._from_file
        if missing := [side for side in SIDES if side not in pair.infos]:
            raise CalibrationError(f"The pair has no CameraInfo of the {' or the '.join(missing)} camera.")
        left, right = (CameraCalibration.from_message(pair.infos[side]) for side in SIDES)
        return StereoCalibration(left, right)

    def _geometry_for(self, views: Views, calibration: StereoCalibration, settings: Settings) -> _Geometry:
        check_same_size(*views)
        shape = views[0].shape
        # As text, since a NaN in an entry that is not used would never equal itself.
        source = (repr(calibration), calibration.variant, shape, settings.baseline)
        if self._geometry is None or self._geometry.source != source:
            size = shape[1], shape[0]
            chosen = calibration.for_images(size, colour=len(shape) == 3)
            rectifier = Rectifier(chosen, size, settings.rectify, settings.baseline)
            self._geometry = _Geometry(source, rectifier, Aligner(chosen, rectifier))
        return self._geometry

    def _view_filter_for(self, window: Window, left: Mask | None, right: Mask | None) -> ViewFilter:
        if self._view_filter is None or not self._view_filter.is_for(window, left, right):
            self._view_filter = ViewFilter(window, left, right, self._mask)
        return self._view_filter

    def _match(self, left: Image, right: Image, window: Window, settings: Settings, confidence: bool) -> Reconstruction:
        limits = Limits(settings.min_depth, settings.max_depth or None, settings.threshold)
        return self._supervisor.run(
            lambda matcher: matcher.reconstruct(left, right, window.rig, limits, confidence, window.disparity_range)
        )

    def _announced(self, frame: Frame) -> Frame:
        """Logs the depths that it covers, whenever those change."""
        result, rig, settings = frame.result, frame.rig, frame.settings
        nearest, farthest = rig.depth_range(result.disparity_range)
        nearest, farthest = max(nearest, settings.min_depth), settings.max_depth or farthest
        text = (
            f"{rig.width}x{rig.height}, fx {rig.fx:.1f} px, baseline {rig.baseline:.4g} m, disparity range "
            f"{result.disparity_range}: the nearest depth is {nearest:.2f} m and the farthest {farthest:.2f} m."
        )
        if rig.fx < frame.full_rig.fx and not settings.scale:
            text += f" The images are scaled down, because {frame.full_rig.width}x{frame.full_rig.height} is too large."
        if nearest >= farthest:
            text += " That leaves no points: change min_depth, max_depth or disparity_range."
        if text != self._announcement:
            self._announcement = text
            self._log(text)
        return frame
