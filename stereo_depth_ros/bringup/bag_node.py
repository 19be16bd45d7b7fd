"""The `stereo_depth_for_bag` executable: the node, which matches a bag's first pair before it says that it is ready.

The first pair compiles the model. With TensorRT that may build an engine, which takes longer than most bags.
"""

import json
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.errors import BackendError, CalibrationError, FatalBackendError, FrameError
from stereo_depth_ros.pipeline import Pipeline
from stereo_depth_ros.replay.source import Source
from stereo_depth_ros.replay.topics import StereoTopics
from stereo_depth_ros.ros.node import run
from stereo_depth_ros.ros.process import run_executable

_IMAGES_TO_TRY = 100


def _warm_up(pipeline: Pipeline, path: str, topics: list[str | None]) -> None:
    if not pipeline.settings.enabled:
        return
    with Bag(path) as bag:
        source = Source(bag, StereoTopics(*topics), pipeline.settings, bag.start, bag.end)
        try:
            for pair in filter(None, islice(source.pairs([], lambda _: None), _IMAGES_TO_TRY)):
                with suppress(CalibrationError, FrameError):  # the node reports these when the bag plays
                    pipeline.process(pair)
                    return
        except FatalBackendError as error:
            raise BackendError(str(error)) from error  # at the start, a restart would not help


def _create_node(camera: str) -> Any:
    from stereo_depth_ros.ros.stereo_node import StereoDepthNode

    return StereoDepthNode(warm_up=partial(_warm_up, **json.loads(camera)))


def main() -> None:
    """The first argument is `camera` of bag_camera.survey, as JSON."""
    run_executable(lambda arguments: run(arguments, partial(_create_node, arguments[1])))
