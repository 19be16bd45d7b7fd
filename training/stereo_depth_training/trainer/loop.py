"""The steps of a run, and what happens between them."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import torch
from torch import Tensor

from stereo_depth_ros.console import log
from stereo_depth_ros.errors import DataError, SettingsError, StereoError
from stereo_depth_training.analysis.measures import measure, predict_pair
from stereo_depth_training.checkpoint import FILE_NAME, load_checkpoint
from stereo_depth_training.estimators import ESTIMATORS
from stereo_depth_training.recipe import Recipe
from stereo_depth_training.trainer.distributed import Processes, choose_device, process_group
from stereo_depth_training.trainer.loader import Loader
from stereo_depth_training.trainer.logger import Logger
from stereo_depth_training.trainer.run_directory import earlier_run, inherit, locked, refuse_changes
from stereo_depth_training.trainer.step import TrainStep


class DivergenceError(StereoError, ArithmeticError):
    """A loss or a weight that is no longer finite."""


def train(recipe: Recipe, folder: Path, smoke: bool = False, seconds: float = math.inf, device: str = "auto") -> bool:
    """Whether the run is complete. It stops after `seconds`, and on SIGINT or SIGTERM, with its state saved."""
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        processes = stack.enter_context(process_group(choose_device(device)))
        if processes.is_primary:
            stack.enter_context(locked(folder))
        try:
            return _Run(recipe.for_smoke_test() if smoke else recipe, folder, smoke, processes).proceed(deadline)
        except torch.OutOfMemoryError as error:
            raise SettingsError(
                "the GPU is out of memory. Lower data.gpu_batch_size, as in --set data.gpu_batch_size=2, "
                "or use smaller data.crops or validation pairs"
            ) from error


class _Run:
    def __init__(self, recipe: Recipe, folder: Path, smoke: bool, processes: Processes) -> None:
        earlier = earlier_run(folder, smoke)
        initial = load_checkpoint(recipe.initial) if recipe.initial and not earlier else None
        if recipe.initial and (source := earlier or initial):
            recipe = inherit(recipe, source.recipe)
        if earlier:
            refuse_changes(earlier.recipe, recipe, folder)
        self._recipe, self._folder, self._processes = recipe, folder, processes
        self._step = self._saved = earlier.step if earlier else 0
        self._seconds: float = earlier.run.get("seconds", 0.0) if earlier else 0.0
        if processes.any(round(processes.mean(torch.tensor(self._step, dtype=torch.float64)).item()) != self._step):
            raise DataError(f"the machines see different checkpoints in {folder}; they must share that folder")

        torch.manual_seed(recipe.seed)
        network = recipe.network.build()
        self._loader = Loader(recipe, network, processes)
        self._notes = {"smoke": smoke, "data": self._loader.fingerprint}
        if earlier and earlier.run["data"] != self._loader.fingerprint:
            raise DataError(
                f"the run in {folder} had other pairs, or another number of them a step; "
                "to go on from its weights, name it as `initial` and train in another folder"
            )
        self._loader.check_files(training=not earlier)
        if initial:
            initial.load_into(network)
        elif not earlier:
            network.load_pretrained()
        # Trying every algorithm on each of the network's shapes takes up to a minute, which only a long run repays.
        torch.backends.cudnn.benchmark = (recipe.schedule.minutes or self._loader.scheduler.steps / 2000) >= 5
        self._train_step = TrainStep(recipe, network, processes)
        if earlier:
            self._train_step.resume(earlier)

    def proceed(self, deadline: float) -> bool:
        if self._progress >= 1:
            self._say(f"The run in {self._folder} is complete, at step {self._step}.")
            return True
        self._introduce()
        with ExitStack() as stack:
            logger = None
            if self._processes.is_primary:
                logger = stack.enter_context(closing(Logger(self._folder / "tensorboard", self._step, self._progress)))
                if self._step == 0 and self._recipe.initial:
                    self._validate(logger)
            interrupted = stack.enter_context(_interruptions())
            self._advance(logger, interrupted, deadline)
        if self._progress < 1:
            self._say(f"Stopped at step {self._step}, {self._progress:.0%} of the run. The same command resumes it.")
            if interrupted.is_set():
                raise KeyboardInterrupt
        else:
            self._say(f"Finished: {self._folder / FILE_NAME}")
        return self._progress >= 1

    @property
    def _progress(self) -> float:
        return self._loader.scheduler.progress(self._step, self._seconds)

    def _advance(self, logger: Logger | None, interrupted: threading.Event, deadline: float) -> None:
        recipe, scheduler = self._recipe, self._loader.scheduler
        recent: list[dict[str, Tensor]] = []
        last = False
        while not last:
            self._train_step.network.segmentation_only = self._step < scheduler.segmentation_steps
            rate = recipe.optimizer.rate * scheduler.lr_factor(self._step, self._seconds)
            start = time.monotonic()
            recent.append(self._train_step(self._loader.batch(self._step), rate))
            self._step += 1
            if recipe.schedule.minutes and not self._train_step.warming_up:
                self._seconds += self._processes.mean(torch.tensor(time.monotonic() - start)).item()
            step, complete = self._step, self._progress >= 1
            last = self._processes.any(complete or interrupted.is_set() or time.monotonic() > deadline)
            saves = last or step % recipe.checkpoint_every == 0
            validates = complete or step % recipe.validation.every == 0
            if saves or validates or step % recipe.log_every == 0 or step == scheduler.segmentation_steps:
                terms, recent = self._finite_means(recent), []
                if logger:
                    logger.losses(step, self._progress, terms, rate)
            if saves:
                self._save()
            if validates and logger:
                self._validate(logger)

    def _finite_means(self, recent: list[dict[str, Tensor]]) -> dict[str, float]:
        """Losses are looked at only here, so that the host runs ahead of a GPU in between."""
        means = self._processes.mean(
            torch.stack([torch.stack([t[name] for t in recent]).float().mean() for name in recent[0]])
        )
        if not means.isfinite().all():
            raise self._diverged("the loss")
        return dict(zip(recent[0], means.tolist(), strict=True))

    def _save(self) -> None:
        checkpoint = self._train_step.checkpoint(self._step, self._notes | {"seconds": self._seconds})
        tensors = (*checkpoint.weights.values(), *checkpoint.optimizer.values())
        if self._processes.any(not all(tensor.isfinite().all() for tensor in tensors)):
            raise self._diverged("a weight")
        if self._processes.is_primary:
            checkpoint.save(self._folder / FILE_NAME)
        self._saved = self._step

    def _diverged(self, what: str) -> DivergenceError:
        kept = f"{self._folder / FILE_NAME} keeps step {self._saved}" if self._saved else "Nothing was saved"
        return DivergenceError(
            f"{what} is not finite at step {self._step}. {kept}. "
            "Try again with precision fp32 or, in another folder, with a lower optimizer.rate"
        )

    def _validate(self, logger: Logger) -> None:
        if not self._loader.validates:
            return
        network, estimator = self._train_step.network.eval(), ESTIMATORS[self._recipe.estimator]
        limits = self._recipe.threshold, self._recipe.validation.score_depth
        with self._train_step.average.applied():
            logger.validation(self._step, measure(network, self._loader.validation_pairs(), estimator, False, *limits))
            pair = next(self._loader.validation_pairs())
            logger.pictures(self._step, pair, predict_pair(network, pair, estimator))
        network.train()

    def _introduce(self) -> None:
        processes, samples = self._processes, self._loader.samples
        count = sum(weight.numel() for weight in self._train_step.network.parameters())
        source = f"{len(samples)} pairs, {samples[0].name} to {samples[-1].name}" if samples else "generated scenes"
        self._say(
            f"{'Resuming at step ' + str(self._step) if self._step else 'Starting'}: {self._recipe.network.name} with "
            f"{count:,} parameters, on {source}; {processes.world_size} × {processes.device.type}, "
            f"{self._train_step.precision}, {self._loader.batch_size * processes.world_size} crops a step."
        )
        if leaked := self._loader.leaked:
            self._say(f"Warning: training also sees {leaked} of the validation pairs, so their scores will flatter.")

    def _say(self, message: str) -> None:
        if self._processes.is_primary:
            log(message)


@contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """An event that SIGINT and SIGTERM set, so that the step in hand is finished and saved."""
    event = threading.Event()
    before = {number: signal.signal(number, lambda *_: event.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield event
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
