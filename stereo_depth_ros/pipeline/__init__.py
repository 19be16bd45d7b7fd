"""A pair and its calibration in; disparity, depth and cloud out."""

from stereo_depth_ros.pipeline.frame import Frame
from stereo_depth_ros.pipeline.pipeline import Pipeline
from stereo_depth_ros.pipeline.supervisor import matcher_for

__all__ = ["Frame", "Pipeline", "matcher_for"]
