"""One pair's result, as the messages and files are made from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.cloud.thinning import thin
from stereo_depth_ros.image.pixels import Image
from stereo_depth_ros.result import Reconstruction
from stereo_depth_ros.settings import Settings


@dataclass(frozen=True, eq=False)
class Frame:
    left: Image
    right: Image
    """Both rectified, cropped and scaled: RGB [H, W, 3] or grey [H, W]."""
    result: Reconstruction
    full_rig: StereoRig
    """Of the rectified images before `roi` and `scale`."""
    settings: Settings
    """Those that it was made with."""
    measures: dict[str, float]
    """What the stages measured, under the names that the diagnostics give."""
    warnings: list[str]

    @property
    def rig(self) -> StereoRig:
        return self.result.rig

    def depth_millimetres(self) -> NDArray[np.uint16]:
        """0 where invalid, and beyond the 65.535 m that 16 bits hold."""
        millimetres = np.rint(self.result.depth * np.float32(1000))
        return np.where(millimetres <= 65535, millimetres, 0).astype(np.uint16)

    def thinned(self) -> NDArray[np.float32]:
        """[N, 4]: one real point of each voxel."""
        return thin(self.result.points, self.settings.voxel_size)
