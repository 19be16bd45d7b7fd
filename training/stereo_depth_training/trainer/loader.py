"""The batch of each step, from generated scenes, real pairs or both, and the pairs to validate on."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from stereo_depth_ros.errors import DataError, SettingsError
from stereo_depth_ros.evaluation.datasets import Sample, StereoSample
from stereo_depth_training.batch import NO_LABEL, Batch
from stereo_depth_training.data.checks import check_matches, check_samples
from stereo_depth_training.data.generated import generated_pairs
from stereo_depth_training.data.source import PairSource
from stereo_depth_training.networks.base import StereoNetwork
from stereo_depth_training.recipe import Recipe
from stereo_depth_training.scenes.records import Label
from stereo_depth_training.scenes.source import SceneSource
from stereo_depth_training.trainer.distributed import Processes
from stereo_depth_training.trainer.scheduler import Scheduler


class Loader:
    def __init__(self, recipe: Recipe, network: StereoNetwork, processes: Processes) -> None:
        data = recipe.data
        _check_fit(recipe, network)
        self._recipe, self._processes, self._classes = recipe, processes, network.classes
        self.batch_size = (processes.device.type == "cuda" and data.gpu_batch_size) or data.batch_size
        training = [frames.open("train") for frames in data.datasets]
        validation = [frames.open() for frames in recipe.validation.datasets]
        self._datasets = training + validation
        self.samples = [sample for dataset in training for sample in dataset]
        self._held_out = [sample for dataset in validation for sample in dataset]
        labelled = [sample for sample in self.samples if sample.labels]
        if recipe.schedule.segmentation and self.samples and not labelled:
            raise DataError("no training pair has labels; add a dataset with labels, or set schedule.segmentation to 0")
        pairs = self.batch_size * processes.world_size
        epoch = len(self.samples) / pairs / (1 - data.scene_share)
        self.scheduler = Scheduler(recipe.schedule, len(labelled) / pairs, epoch)
        self._pairs, self._labelled = self._source(self.samples), self._source(labelled)
        self._scenes = None
        if data.scene_share or not self.samples:
            pictures = Path(data.pictures).expanduser() if data.pictures else None
            seed = recipe.seed + (processes.rank << 32)
            self._scenes = SceneSource(
                data.crops,
                self.batch_size,
                seed,
                processes.device,
                pictures,
                data.tiles,
                data.unanswerable,
                data.intruders_from,
                data.extra_traps,
                data.homes,
                data.traffic,
                data.obstacles,
                data.whole_scenes,
            )
        self._generated: list[StereoSample] = []

    @property
    def fingerprint(self) -> str:
        """Changes with whatever, outside the recipe, would change the order of the real pairs."""
        names = [f"{sample.name} {sample.labels is None}" for sample in self.samples]
        return (
            hashlib.sha256(repr((names, self.batch_size * self._processes.world_size)).encode()).hexdigest()
            if names
            else ""
        )

    def check_files(self, training: bool) -> None:
        """Each process reads its share of the training pairs, if asked, and the first one the validation pairs."""
        if training and (share := self.samples[self._processes.rank :: self._processes.world_size]):
            check_samples(share, max(crop.disparity_range for crop in self._recipe.data.crops), self._classes)
        if self._processes.is_primary and self._held_out:
            check_samples(self._held_out, None, self._classes)
        if training and self._processes.is_primary and self._recipe.data.check_matches:
            for dataset in self._datasets:
                check_matches(dataset)

    @property
    def leaked(self) -> int:
        """How many validation pairs are also trained on."""
        return len({sample.left for sample in self.samples} & {sample.left for sample in self._held_out})

    def batch(self, step: int) -> Batch:
        joint = step - self.scheduler.segmentation_steps
        if self.samples and joint < 0:
            return self._labelled.batch(step)
        if self._scenes is None:
            return self._pairs.batch(joint)
        if not self.samples:
            return self._scenes.batch(step)
        before, after = (int(steps * self._recipe.data.scene_share) for steps in (joint, joint + 1))
        if after == before:
            return self._pairs.batch(joint - before)
        # The generator's classes are not the dataset's.
        batch = self._scenes.batch(before)
        return batch._replace(labels=torch.full_like(batch.labels, NO_LABEL))

    @property
    def validates(self) -> bool:
        return bool(self._held_out or self._recipe.validation.scenes)

    def validation_pairs(self) -> Iterator[StereoSample]:
        data = self._recipe.data
        if not self._generated and (count := self._recipe.validation.scenes):
            self._generated = generated_pairs(
                count, max(data.crops, key=lambda c: c.height * c.width), data.whole_scenes
            )
        yield from (sample.load() for sample in self._held_out)
        yield from self._generated

    def _source(self, samples: Sequence[Sample]) -> PairSource:
        data, processes = self._recipe.data, self._processes
        return PairSource(
            samples,
            data.crops,
            self.batch_size,
            self._recipe.seed,
            processes.device,
            data.augment,
            processes.rank,
            processes.world_size,
            data.reflections,
            data.obstacles,
        )


def _check_fit(recipe: Recipe, network: StereoNetwork) -> None:
    name, size, searched = recipe.network.name, network.size_multiple, network.range_multiple
    for crop in recipe.data.crops:
        sides = (crop.height, size), (crop.width, size), (crop.disparity_range, searched)
        if any(value < multiple or value % multiple for value, multiple in sides):
            raise SettingsError(
                f"data.crops has {crop}, but {name} needs a height and a width that are multiples of {size}, "
                f"and a disparity_range that is a multiple of {searched}"
            )
    if recipe.schedule.segmentation and not network.classes:
        raise SettingsError(f"this {name} has no semantic head; set schedule.segmentation to 0")
    if not recipe.data.datasets and 0 < network.classes < len(Label):
        raise SettingsError(f"generated scenes have {len(Label)} classes, but network.classes is {network.classes}")
