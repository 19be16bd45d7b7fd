"""The Middlebury 2014 Motorcycle scene (Scharstein et al.) at quarter size, which installs with scikit-image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError

RIG = StereoRig(
    width=741, height=500, fx=994.978, fy=994.978, cx=311.193, cy=254.877, cx_right=342.279, baseline=0.193001
)


@dataclass(frozen=True, eq=False)
class Scene:
    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    depth: NDArray[np.float32]
    """The truth in metres; NaN where unknown."""

    def median_error(self, depth: NDArray[np.float32]) -> float:
        """As a share of the true depth, over the pixels that both have."""
        error = np.abs(depth / self.depth - 1)
        known = np.isfinite(error)
        return float(np.median(error[known])) if known.any() else np.nan


def load_scene() -> Scene:
    try:
        from skimage.data import stereo_motorcycle

        left, right, disparity = stereo_motorcycle()
    except (ImportError, OSError) as error:
        raise DataError(
            f"The demo's images come with scikit-image, which does not give them ({error}). "
            "Install it: apt install python3-skimage, or pip install scikit-image."
        ) from error
    depth = np.where(np.isfinite(disparity), RIG.fx * RIG.baseline / (disparity - RIG.offset), np.nan)
    return Scene(left, right, depth.astype(np.float32))
