"""Finds out which dataset a folder holds, from any level of its tree."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.datasets import cityscapes, euroc, folder, kitti, middlebury, synthetic
from stereo_depth_ros.evaluation.datasets.sample import MapFile, Sample

LAYOUTS = (
    *synthetic.LAYOUTS, *cityscapes.LAYOUTS, *kitti.LAYOUTS, *euroc.LAYOUTS, *folder.LAYOUTS, *middlebury.LAYOUTS
)  # fmt: skip
SPLIT_SPELLINGS = {"training": "train", "validation": "val", "testing": "test"}


@dataclass(frozen=True)
class Dataset(Sequence[Sample]):
    kind: str
    root: Path
    samples: tuple[Sample, ...]

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Dataset: ...
    def __getitem__(self, index: int | slice) -> Sample | Dataset:
        return replace(self, samples=self.samples[index]) if isinstance(index, slice) else self.samples[index]

    def __len__(self) -> int:
        return len(self.samples)


def open_dataset(path: str | os.PathLike[str], split: str | None = None) -> Dataset:
    """The pairs under `path`, in order. No image is read until a sample is loaded, but missing files are named here.

    `split` is train, val or test; a set with no splits is all train. Without it, every split that has truth is taken.
    """
    root = Path(path).expanduser().resolve()
    if not root.is_dir():
        raise DataError(f"{path} is not a folder" if root.exists() else f"{path} does not exist")
    kind, samples = _find(root)
    splits: dict[str, list[Sample]] = {}
    for sample in samples:
        splits.setdefault(sample.split, []).append(sample)
    if split is not None:
        wanted = SPLIT_SPELLINGS.get(split.lower(), split.lower())
        if wanted not in splits:
            raise DataError(f"{root} has no split {split!r}, only {', '.join(sorted(splits))}")
        splits = {wanted: splits[wanted]}
    groups = [_without_absent_maps(group) for group in splits.values()]
    samples = [sample for group in [g for g in groups if g[0].truth] or groups for sample in group]
    for sample in samples:
        if not sample.right.exists():
            raise DataError(f"{sample.right} is missing: it is the right image of {sample.left}")
    return Dataset(kind, root, tuple(_named(samples, root)))


def natural_order(name: str) -> list[str]:
    """A sort key that puts `2` before `10`."""
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _folders(root: Path, above: frozenset[Path] = frozenset()) -> Iterator[tuple[Path, list[str]]]:
    """Each folder and its files. Links are followed, except in a circle; what archivers and desktops add is not."""
    real = root.resolve()
    if real in above:
        return
    try:
        entries = [entry for entry in os.scandir(root) if not entry.name.startswith((".", "__MACOSX", "lost+found"))]
    except OSError as error:
        raise DataError(f"cannot read {root}: {error.strerror}") from error
    yield root, [entry.name for entry in entries if not entry.is_dir()]
    for name in sorted((entry.name for entry in entries if entry.is_dir()), key=natural_order):
        yield from _folders(root / name, above | {real})


def _find(root: Path) -> tuple[str, list[Sample]]:
    patterns = [re.compile(f"(?:{layout.left})$") for layout in LAYOUTS]
    found: dict[str, list[Sample]] = {}
    for directory, names in _folders(root):
        prefix = directory.as_posix()
        for layout, pattern in zip(LAYOUTS, patterns, strict=True):
            lefts = sorted((name for name in names if pattern.search(f"{prefix}/{name}")), key=natural_order)
            if lefts and (samples := layout.samples([directory / name for name in lefts])):
                found.setdefault(layout.kind, []).extend(samples)
                break
    # These have `left` in other names too: Scene Flow's occlusion masks, TartanAir's cameras that look sideways.
    if found.keys() & {"sceneflow", "tartanair"}:
        found.pop("folder", None)
    if not found:
        raise DataError(
            f"{root} holds no stereo pairs in a known layout: {', '.join(sorted({each.kind for each in LAYOUTS}))}. "
            "For your own pairs, make folders `left` and `right` with the same file names"
        )
    if len(found) > 1:
        places = ", ".join(f"{kind} in {_common_folder(samples)}" for kind, samples in found.items())
        raise DataError(f"{root} holds several datasets; name one of their folders: {places}")
    ((kind, samples),) = found.items()
    sizes = {each.left.parents[1] for each in samples if re.fullmatch("training[QHF]", each.left.parent.parent.name)}
    if len(sizes) > 1:
        raise DataError(
            f"{root} holds the same scenes at several sizes; name one: {', '.join(map(str, sorted(sizes)))}"
        )
    return kind, samples


def _common_folder(samples: Sequence[Sample]) -> Path:
    return Path(os.path.commonpath([image.parent for sample in samples for image in (sample.left, sample.right)]))


def _without_absent_maps(samples: list[Sample]) -> list[Sample]:
    """A split has truth for all of its pairs or for none: a gap is a broken download. Labels may have gaps."""
    has_truth = _complete([sample.truth for sample in samples], "truth")
    has_camera = _complete([sample.camera_disparity for sample in samples], "disparity from the camera")
    return [
        replace(
            sample,
            truth=sample.truth if has_truth else None,
            camera_disparity=sample.camera_disparity if has_camera else None,
            labels=sample.labels if sample.labels and sample.labels.path.exists() else None,
            instances=sample.instances if sample.instances and sample.instances.path.exists() else None,
        )
        for sample in samples
    ]


def _complete(files: list[MapFile | None], what: str) -> bool:
    missing = [file.path for file in files if file and not file.path.exists()]
    if 0 < len(missing) < len(files):
        count = f"{len(missing)} of {len(files)} pairs have"
        raise DataError(f"{missing[0]} is missing: {count} no {what}. Add it, or move those pairs away")
    return not missing


def _named(samples: list[Sample], root: Path) -> list[Sample]:
    """The publisher's names where they tell the pairs apart, else the paths of the left images."""
    counts = Counter(sample.name for sample in samples)
    if "" not in counts and len(counts) == len(samples):
        return samples
    return [replace(sample, name=sample.left.relative_to(root).with_suffix("").as_posix()) for sample in samples]
