"""A run's state in one safetensors file: tensors and JSON, never pickled code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.result_files import replacing_file
from stereo_depth_training.networks.base import StereoNetwork
from stereo_depth_training.recipe import Recipe
from stereo_depth_training.recipe_file import parse_recipe

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.safetensors"
SHIPPED = Path(__file__).parent / "checkpoints"
_METADATA_KEY = "stereo_depth"


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    step: int
    weights: dict[str, Tensor]
    optimizer: dict[str, Tensor] = field(default_factory=dict)
    """By `<parameter's name>.<moment's name>`. Empty in a file of weights only."""
    run: dict[str, Any] = field(default_factory=dict)
    """What else the trainer needs to resume."""

    def network(self) -> StereoNetwork:
        network = self.recipe.network.build()
        self.load_into(network)
        return network.eval()

    def load_into(self, network: StereoNetwork) -> None:
        try:
            network.load_state_dict(network.upgraded(self.weights))
        except RuntimeError as error:
            stored = self.recipe.network.model_dump()
            raise ModelError(f"the checkpoint's weights, of the network {stored}, do not fit this network") from error

    def weights_only(self) -> "Checkpoint":
        """What to hand to others: enough to export and to fine-tune, and no path of this machine."""
        return Checkpoint(self.recipe.without_paths(), self.step, self.weights)

    def save(self, path: Path) -> None:
        groups = {"network": self.weights, "optimizer": self.optimizer}
        tensors = {f"{group}.{name}": t.cpu().contiguous() for group in groups for name, t in groups[group].items()}
        notes = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe.model_dump(),
            "step": self.step,
            "run": self.run,
        }
        with replacing_file(path) as draft:
            draft.write_bytes(save(tensors, {_METADATA_KEY: json.dumps(notes)}))


def load_checkpoint(name_or_path: str | Path) -> Checkpoint:
    """A shipped checkpoint's name, a file, or a run's folder."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    if name_or_path in shipped and (Path(name_or_path) / FILE_NAME).exists():
        raise ModelError(
            f"{name_or_path} is both a run's folder here and a shipped checkpoint; "
            f"write ./{name_or_path} or {shipped[str(name_or_path)]}"
        )
    path = shipped.get(name_or_path) if isinstance(name_or_path, str) else None
    path = path or Path(name_or_path).expanduser()
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise ModelError(f"there is no checkpoint {path}; name a run's folder, a file, or one of {list(shipped)}")
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads(file.metadata()[_METADATA_KEY])
            names = file.keys()
            weights, optimizer = (
                {name.removeprefix(group): file.get_tensor(name).clone() for name in names if name.startswith(group)}
                for group in ("network.", "optimizer.")
            )
        if notes["format_version"] != FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {notes['format_version']}, and this release reads {FORMAT_VERSION}; "
                "upgrade stereo-depth-training"
            )
        return Checkpoint(parse_recipe(notes["recipe"], str(path)), notes["step"], weights, optimizer, notes["run"])
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged, or is no checkpoint of stereo-train") from error
