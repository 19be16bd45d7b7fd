"""The geometry of a rectified pair."""

import math
from dataclasses import asdict, dataclass

from stereo_depth_ros.errors import CalibrationError

MIN_BASELINE = 0.002  # metres; an endoscope has twice that, and any rig stated in kilometres has less
MAX_BASELINE = 2.0  # metres; a longer one is nearly always in other units
FAR_DISPARITY = 2.0  # px; the default depth limit lies where disparity falls to this

Size = tuple[int, int]  # width, height


def baseline_fault(baseline: float) -> str | None:
    """Why no rig can have this baseline, or None if one can."""
    if not math.isfinite(baseline):
        return "it must be a finite number"
    if baseline == 0:
        return "the cameras were not calibrated as a stereo pair"
    if baseline < 0:
        return "left and right are swapped, or the sign is wrong"
    if baseline < MIN_BASELINE:
        return f"below {MIN_BASELINE * 1000:g} mm it is taken to be in other units (kilometres, or a P[3] without fx)"
    if baseline > MAX_BASELINE:
        return f"above {MAX_BASELINE:g} m it is taken to be in other units (millimetres, or chessboard squares)"
    return None


@dataclass(frozen=True)
class StereoRig:
    """Two rectified pinhole cameras. All entries are in pixels of the images as matched; the baseline is in metres."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    cx_right: float
    baseline: float

    def __post_init__(self) -> None:
        if fault := baseline_fault(self.baseline):
            raise CalibrationError(f"The baseline is {self.baseline:g} m: {fault}.")
        for name, value in asdict(self).items():
            if not math.isfinite(value):
                raise CalibrationError(f"The rig's {name} is {value}; it must be a finite number.")
            if value <= 0 and name in ("width", "height", "fx", "fy"):
                raise CalibrationError(f"The rig's {name} is {value:g}; it must be positive.")
        if abs(self.offset) >= self.width:
            raise CalibrationError(
                f"The principal points (cx {self.cx:g} and {self.cx_right:g}) lie more than the image's width apart."
            )

    @property
    def offset(self) -> float:
        """x_left - x_right of a point at infinity."""
        return self.cx - self.cx_right

    @property
    def field_of_view(self) -> tuple[float, float]:
        """The left camera's horizontal and vertical angles, in degrees."""

        def angle(centre: float, length: int, focal: float) -> float:
            return math.degrees(math.atan((centre + 0.5) / focal) + math.atan((length - 0.5 - centre) / focal))

        return angle(self.cx, self.width, self.fx), angle(self.cy, self.height, self.fy)

    def depth_at(self, disparity: float) -> float:
        """Metres, for a disparity that is counted from infinity."""
        return self.fx * self.baseline / disparity

    def depth_range(self, disparity_range: int) -> tuple[float, float]:
        """The nearest depth that the search reaches, and the default limit on the farthest."""
        return self.depth_at(max(disparity_range - 1, 1)), self.depth_at(FAR_DISPARITY)

    def depth_error(self, depth: float, disparity_error: float) -> float:
        """Metres of depth that a small error in disparity costs at this depth."""
        return depth**2 * disparity_error / (self.fx * self.baseline)
