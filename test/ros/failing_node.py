"""The node, with the exception that the variable FAILURE names in place of each inference or report."""

import os
from unittest.mock import Mock

from stereo_depth_ros import StereoMatcher, errors
from stereo_depth_ros.pipeline import supervisor
from stereo_depth_ros.ros import node, statistics

if __name__ == "__main__":
    supervisor.PAUSES = (0.0,)
    if kind := getattr(errors, os.environ["FAILURE"], None):
        StereoMatcher.reconstruct = Mock(side_effect=kind("the device is lost"))
    else:
        statistics.Statistics.values = Mock(side_effect=KeyError("a bug"))
    node.main()
