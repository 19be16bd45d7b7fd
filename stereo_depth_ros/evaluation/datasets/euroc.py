"""EuRoC's ASL layout, which TUM VI shares: raw images named by their stamps."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from stereo_depth_ros.bags.poses import Track
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.datasets.maps import read_bytes, read_table
from stereo_depth_ros.evaluation.datasets.sample import Layout, Sample, existing


def _body_from_camera(path: Path) -> NDArray[np.float64]:
    try:
        sensor = yaml.safe_load(read_bytes(path).replace(b"%YAML:1.0", b""))
        return np.array(sensor["T_BS"]["data"], float).reshape(4, 4)
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"{path} has no 4x4 T_BS: {error}") from error


def _samples(lefts: Sequence[Path]) -> list[Sample]:
    root = lefts[0].parents[2]
    sensors = root / "cam0/sensor.yaml", root / "cam1/sensor.yaml"
    states = root / "state_groundtruth_estimate0/data.csv"
    track, mount = Track(), np.eye(4)
    if states.exists():
        mount = _body_from_camera(sensors[0])
        for row in read_table(states, 17, ","):
            track.add(int(row[0]), row[1:4], row[[5, 6, 7, 4]])
    # Each camera of a published sequence has lost a few frames.
    paired = [left for left in lefts if (root / "cam1/data" / left.name).exists()] or lefts
    samples = []
    for left in paired:
        body = track.at(int(left.stem))
        samples.append(
            Sample(
                left,
                root / "cam1/data" / left.name,
                name=left.stem,
                calibration_files=existing(*sensors),
                raw=True,
                stamp=int(left.stem),
                pose=None if body is None else body @ mount,
            )
        )
    return samples


LAYOUTS = (Layout("euroc", r"/cam0/data/\d+\.png", _samples),)
