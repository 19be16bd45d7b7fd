"""A pair and its calibration in; disparity, depth and cloud out."""

from stereo_depth_ros.pipeline.pipeline import Frame, Pipeline, Prepared, matcher_for

__all__ = ["Frame", "Pipeline", "Prepared", "matcher_for"]
