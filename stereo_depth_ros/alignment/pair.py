"""Corrects one rectified pair that has nothing to do with any other."""

from stereo_depth_ros.alignment.aligner import Aligned, Aligner
from stereo_depth_ros.alignment.drift import nominal_rig
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.image.pixels import Image, Views, checked_pair
from stereo_depth_ros.settings import Settings


def align_pair(left: Image, right: Image, rig: StereoRig | None = None) -> Image:
    """The right view with its drift undone; the same array if there is none, or if the scene cannot tell.

    Raises FrameError for a pair that the node would withhold.
    """
    return align_views(checked_pair(left, right), rig, Settings()).views[1]


def align_views(views: Views, rig: StereoRig | None, settings: Settings) -> Aligned:
    """All that the align stage gives."""
    calibration = StereoCalibration.from_rig(rig or nominal_rig(views[0]))
    rectifier = Rectifier(calibration, (views[0].shape[1], views[0].shape[0]), False)
    return Aligner(calibration, rectifier).align(views, views, None, settings)
