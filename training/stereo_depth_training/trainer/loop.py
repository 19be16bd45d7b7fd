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
from stereo_depth_training.trainer.feed import Feed
from stereo_depth_training.trainer.folder import earlier_run, inherit, locked, refuse_changes
from stereo_depth_training.trainer.journal import Journal
from stereo_depth_training.trainer.learner import Learner
from stereo_depth_training.trainer.team import Team, choose_device, joined


class DivergenceError(StereoError, ArithmeticError):
    """A loss or a weight that is no longer finite."""


def train(recipe: Recipe, folder: Path, smoke: bool = False, seconds: float = math.inf, device: str = "auto") -> bool:
    """Whether the run is complete. It stops after `seconds`, and on SIGINT or SIGTERM, with its state saved."""
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        team = stack.enter_context(joined(choose_device(device)))
        torch.backends.cudnn.benchmark = True
        if team.leads:
            stack.enter_context(locked(folder))
        try:
            return _Run(recipe.for_smoke_test() if smoke else recipe, folder, smoke, team).proceed(deadline)
        except torch.OutOfMemoryError as error:
            raise SettingsError(
                "the GPU is out of memory. Lower data.gpu_batch_size, as in --set data.gpu_batch_size=2, "
                "or use smaller data.crops or validation pairs"
            ) from error


class _Run:
    def __init__(self, recipe: Recipe, folder: Path, smoke: bool, team: Team) -> None:
        earlier = earlier_run(folder, smoke)
        initial = load_checkpoint(recipe.initial) if recipe.initial and not earlier else None
        if recipe.initial and (source := earlier or initial):
            recipe = inherit(recipe, source.recipe)
        if earlier:
            refuse_changes(earlier.recipe, recipe, folder)
        self._recipe, self._folder, self._team = recipe, folder, team
        self._step = self._saved = earlier.step if earlier else 0
        if team.any(round(team.mean(torch.tensor(self._step, dtype=torch.float64)).item()) != self._step):
            raise DataError(f"the machines see different checkpoints in {folder}; they must share that folder")

        torch.manual_seed(recipe.seed)
        network = recipe.network.build()
        self._feed = Feed(recipe, network, team)
        self._notes = {"smoke": smoke, "data": self._feed.fingerprint}
        if earlier and earlier.run["data"] != self._feed.fingerprint:
            raise DataError(
                f"the run in {folder} had other pairs, or another number of them a step; "
                "to go on from its weights, name it as `initial` and train in another folder"
            )
        self._feed.check_files(training=not earlier)
        if initial:
            initial.load_into(network)
        elif not earlier:
            network.load_pretrained()
        self._learner = Learner(recipe, network, team)
        if earlier:
            self._learner.resume(earlier)

    def proceed(self, deadline: float) -> bool:
        steps = self._feed.timetable.steps
        if self._step >= steps:
            self._say(f"The run in {self._folder} is complete, at step {self._step}.")
            return True
        self._introduce()
        with ExitStack() as stack:
            journal = None
            if self._team.leads:
                journal = stack.enter_context(closing(Journal(self._folder / "tensorboard", self._step, steps)))
                if self._step == 0 and self._recipe.initial:
                    self._validate(journal)
            interrupted = stack.enter_context(_interruptions())
            self._advance(journal, interrupted, deadline)
        if self._step < steps:
            self._say(f"Stopped at step {self._step} of {steps}. The same command goes on from there.")
            if interrupted.is_set():
                raise KeyboardInterrupt
        else:
            self._say(f"Finished: {self._folder / FILE_NAME}")
        return self._step == steps

    def _advance(self, journal: Journal | None, interrupted: threading.Event, deadline: float) -> None:
        recipe, timetable = self._recipe, self._feed.timetable
        recent: list[dict[str, Tensor]] = []
        last = False
        while not last:
            self._learner.network.segmentation_only = self._step < timetable.segmentation_steps
            rate = recipe.optimizer.rate * timetable.rate_factor(self._step)
            recent.append(self._learner.step(self._feed.batch(self._step), rate))
            self._step += 1
            step, complete = self._step, self._step == timetable.steps
            last = self._team.any(complete or interrupted.is_set() or time.monotonic() > deadline)
            saves = last or step % recipe.checkpoint_every == 0
            validates = complete or step % recipe.validation.every == 0
            if saves or validates or step % recipe.log_every == 0 or step == timetable.segmentation_steps:
                terms, recent = self._finite_means(recent), []
                if journal:
                    journal.losses(step, terms, rate)
            if saves:
                self._save()
            if validates and journal:
                self._validate(journal)

    def _finite_means(self, recent: list[dict[str, Tensor]]) -> dict[str, float]:
        """Losses are looked at only here, so that the host runs ahead of a GPU in between."""
        means = self._team.mean(
            torch.stack([torch.stack([t[name] for t in recent]).float().mean() for name in recent[0]])
        )
        if not means.isfinite().all():
            raise self._diverged("the loss")
        return dict(zip(recent[0], means.tolist(), strict=True))

    def _save(self) -> None:
        checkpoint = self._learner.checkpoint(self._step, self._notes)
        tensors = (*checkpoint.weights.values(), *checkpoint.optimizer.values())
        if self._team.any(not all(tensor.isfinite().all() for tensor in tensors)):
            raise self._diverged("a weight")
        if self._team.leads:
            checkpoint.save(self._folder / FILE_NAME)
        self._saved = self._step

    def _diverged(self, what: str) -> DivergenceError:
        kept = f"{self._folder / FILE_NAME} keeps step {self._saved}" if self._saved else "Nothing was saved"
        return DivergenceError(
            f"{what} is not finite at step {self._step}. {kept}. "
            "Try again with precision fp32 or, in another folder, with a lower optimizer.rate"
        )

    def _validate(self, journal: Journal) -> None:
        if not self._feed.validates:
            return
        network, estimator = self._learner.network.eval(), ESTIMATORS[self._recipe.estimator]
        journal.validation(self._step, measure(network, self._feed.validation_pairs(), estimator))
        pair = next(self._feed.validation_pairs())
        journal.pictures(self._step, pair, predict_pair(network, pair, estimator))
        network.train()

    def _introduce(self) -> None:
        team, samples = self._team, self._feed.samples
        count = sum(weight.numel() for weight in self._learner.network.parameters())
        source = f"{len(samples)} pairs, {samples[0].name} to {samples[-1].name}" if samples else "generated scenes"
        self._say(
            f"{'Resuming at step ' + str(self._step) if self._step else 'Starting'}: {self._recipe.network.name} with "
            f"{count:,} parameters, on {source}; {team.size} × {team.device.type}, {self._learner.precision}, "
            f"{self._feed.batch_size * team.size} crops a step."
        )
        if leaked := self._feed.leaked:
            self._say(f"Warning: training also sees {leaked} of the validation pairs, so their scores will flatter.")

    def _say(self, message: str) -> None:
        if self._team.leads:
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
