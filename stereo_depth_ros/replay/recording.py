"""Pairs of one camera, spread evenly over a bag or a folder, as they came from it."""

import math
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.bags.reader import ENDINGS, NEVER, Bag
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import DataError, SettingsError
from stereo_depth_ros.evaluation.datasets import open_dataset
from stereo_depth_ros.image.bit_depth import BitDepth
from stereo_depth_ros.image.encodings import decode_pair
from stereo_depth_ros.image.pixels import Views
from stereo_depth_ros.replay.source import Source
from stereo_depth_ros.replay.topics import StereoTopics, find_topics
from stereo_depth_ros.settings import Settings


class Recording(NamedTuple):
    pairs: list[Views]
    calibration: StereoCalibration
    """Settled on these images."""
    raw: bool


def is_folder_of_pairs(path: Path) -> bool:
    """Anything else is taken for a bag."""
    return path.is_dir() and not any(file.name.endswith(ENDINGS) for file in path.iterdir())


def read_recording(
    path: Path, settings: Settings, rectify: bool | None, count: int, topics: StereoTopics, start: float = 0.0
) -> Recording:
    """At most `count` pairs. `rectify` None finds out. `topics` and `start`, in seconds, are for a bag."""
    if is_folder_of_pairs(path):
        if any(topics) or start:
            raise SettingsError(f"Topics and --start are for a bag, but {path} is a folder of images.")
        found = _read_folder(path, settings, rectify, count)
    else:
        with Bag(path) as bag:
            found = _read_bag(bag, settings, rectify, count, topics, bag.start + round(start * 1e9))
    if len({view.shape[:2] for pair in found.pairs for view in pair}) > 1:
        raise DataError(f"The images of {path} differ in size. Give those of one camera, in one mode.")
    return found


def _read_folder(path: Path, settings: Settings, rectify: bool | None, count: int) -> Recording:
    dataset = open_dataset(path)
    samples = list(dataset[:: math.ceil(len(dataset) / count)])
    if settings.calibration_file:
        files = tuple(settings.calibration_paths)
        samples = [replace(sample, calibration_files=files, make_rig=None) for sample in samples]
    pairs = [sample.images() for sample in samples]
    calibration, *others = (sample.calibration(pair[0]) for sample, pair in zip(samples, pairs, strict=True))
    if calibration is None:
        raise DataError(f"No calibration was found for {samples[0].left}. Pass --calibration.")
    if any(other is None or (other.left, other.right) != (calibration.left, calibration.right) for other in others):
        raise DataError(f"The pairs in {path} have different calibrations. Give those of one camera.")
    if rectify is None:
        rectify = bool(samples[0].raw) or is_raw(*pairs[0], calibration, settings.baseline)
    return Recording(pairs, calibration, rectify)


def _read_bag(
    bag: Bag, settings: Settings, rectify: bool | None, count: int, given: StereoTopics, start: int
) -> Recording:
    settings = replace(settings, rectify=bool(rectify))
    topics = find_topics(bag, given, settings)
    source = Source(bag, topics, settings, start, NEVER)
    share = (bag.end - start) / max(bag.end - bag.start, 1)
    stride = max(math.ceil(bag.counts[topics.left or ""] * share / count), 1)
    depth = BitDepth()
    chosen = islice(filter(None, source.pairs([], lambda _: None)), 0, stride * count, stride)
    pairs = [decode_pair(pair.left, pair.right, depth) for pair in chosen]
    if not pairs:
        raise DataError(source.problem or f"{bag.path} holds no left and right image of one instant after --start.")
    left = pairs[0][0]
    calibration = source.calibration(settings).for_images((left.shape[1], left.shape[0]), colour=left.ndim == 3)
    return Recording(pairs, calibration, source.settled(settings).rectify if rectify is None else rectify)
