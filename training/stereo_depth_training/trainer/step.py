"""The network, its optimizer and their precision: one step, and the state that a checkpoint holds."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from stereo_depth_training.batch import Batch
from stereo_depth_training.checkpoint import Checkpoint
from stereo_depth_training.muon import Muon
from stereo_depth_training.networks.base import StereoNetwork
from stereo_depth_training.recipe import Recipe
from stereo_depth_training.trainer.averaging import MOMENT, WeightAverage
from stereo_depth_training.trainer.cuda_graphs import StepGraphs
from stereo_depth_training.trainer.distributed import Processes
from stereo_depth_training.trainer.precision import PRECISIONS, fastest_precision, prepare_convolutions

_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": torch.optim.AdamW,
    "rmsprop": torch.optim.RMSprop,
    "muon": Muon,
}


class TrainStep:
    def __init__(self, recipe: Recipe, network: StereoNetwork, processes: Processes) -> None:
        self._recipe, self._device = recipe, processes.device
        self.network = network.to(processes.device).train()
        prepare_convolutions(network)
        self._parameters = dict(network.named_parameters())
        self.average = WeightAverage(self._parameters, recipe.optimizer.average)
        self._model: Callable[..., dict[str, Tensor]] = network
        if processes.world_size > 1:
            self._model = DistributedDataParallel(network, find_unused_parameters=recipe.schedule.segmentation > 0)
        self._optimizer = _OPTIMIZERS[recipe.optimizer.kind](
            self._parameters.values(), lr=recipe.optimizer.rate, weight_decay=recipe.optimizer.weight_decay
        )
        self.precision = fastest_precision(processes.device) if recipe.precision == "auto" else recipe.precision
        self._scaler = torch.amp.GradScaler(processes.device.type, enabled=self.precision == "fp16")
        self._graphs = None
        if self._device.type == "cuda":
            if recipe.compile:
                self._model = torch.compile(self._model, dynamic=False)
            simple = processes.world_size == 1 and self.precision != "fp16" and recipe.optimizer.kind == "muon"
            if simple and network.capturable:
                self._graphs = StepGraphs(self._compute)
        self._rate = torch.zeros((), device=self._device)

    @property
    def warming_up(self) -> bool:
        """Whether the last step also compiled or captured something, and so took far longer than the others."""
        return self._graphs is not None and self._graphs.warming_up

    def __call__(self, batch: Batch, rate: float) -> dict[str, Tensor]:
        """Gives the loss's terms. Nothing here waits for the device, except FP16's check for overflow."""
        self._optimizer.param_groups[0]["lr"] = self._rate.fill_(rate) if self._graphs else rate
        terms = (self._graphs or self._compute)(batch)
        self.average.update()
        return terms

    def _compute(self, batch: Batch) -> dict[str, Tensor]:
        self._optimizer.zero_grad()
        mixed = self.precision != "fp32"
        with torch.autocast(self._device.type, PRECISIONS[self.precision], mixed, cache_enabled=not self._graphs):
            terms: dict[str, Tensor] = self._model(batch, self._recipe.loss)
        torch.autograd.backward(self._scaler.scale(torch.stack([term.float() for term in terms.values()]).sum()))
        if self._recipe.optimizer.clip:
            self._scaler.unscale_(self._optimizer)
            nn.utils.clip_grad_norm_(self._parameters.values(), self._recipe.optimizer.clip, foreach=True)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return {name: term.detach() for name, term in terms.items()}

    def checkpoint(self, step: int, run: dict[str, Any]) -> Checkpoint:
        moments = {
            f"{name}.{moment}": value.clone()
            for name, weight in self._parameters.items()
            for moment, value in self._optimizer.state.get(weight, {}).items()
        }
        run = run | {"scaler": self._scaler.state_dict()}
        with self.average.applied() as latest:
            weights = {name: weight.clone() for name, weight in self.network.state_dict().items()}
        return Checkpoint(self._recipe, step, weights, moments | latest, run)

    def resume(self, checkpoint: Checkpoint) -> None:
        checkpoint.load_into(self.network)
        self.average.resume(checkpoint.step, checkpoint.optimizer)
        for key, value in checkpoint.optimizer.items():
            name, _, moment = key.rpartition(".")
            weight = self._parameters[name]
            if moment != MOMENT:
                placed = value if moment == "step" else torch.empty_like(weight).copy_(value)
                self._optimizer.state[weight][moment] = placed
        if checkpoint.run["scaler"]:
            self._scaler.load_state_dict(checkpoint.run["scaler"])
