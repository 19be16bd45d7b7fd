"""Generated pairs in the form of a dataset's, to validate on and to check an export with."""

import numpy as np
import torch

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_training.batch import Crop
from stereo_depth_training.scenes.source import SceneSource

_SEED = 2**62
"""Beyond any run's seed, so that no run trains on these scenes."""
_FOCAL, _BASELINE = 450.0, 0.075
"""A small camera's, which turn the disparities into metres."""


def generated_pairs(count: int, crop: Crop, whole_scenes: bool = False) -> list[StereoSample]:
    """The same pairs on every call."""
    source = SceneSource(
        [crop], 1, _SEED, torch.device("cpu"), tiles=min(8 * count, 64), unanswerable=0, whole_scenes=whole_scenes
    )
    centre = (crop.width - 1) / 2, (crop.height - 1) / 2
    rig = StereoRig(crop.width, crop.height, _FOCAL, _FOCAL, *centre, centre[0], _BASELINE)
    pairs = []
    for number in range(count):
        # Steps that lie far apart share no scene.
        batch = source.batch(10_000 * number)
        left, right = (view[0].permute(1, 2, 0).byte().contiguous().numpy() for view in (batch.left, batch.right))
        truth = batch.truth[0, 0].numpy()
        truth = np.where(truth < crop.disparity_range, truth, np.nan).astype(np.float32)
        pairs.append(StereoSample(left, right, truth, batch.labels[0, 0].byte().numpy(), rig=rig))
    return pairs
