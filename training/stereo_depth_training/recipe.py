"""Everything that decides a run. See docs/training.md."""

import inspect
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from stereo_depth_ros.errors import SettingsError
from stereo_depth_training.batch import Crop
from stereo_depth_training.data.frames import Frames
from stereo_depth_training.losses import Loss
from stereo_depth_training.networks import NETWORKS, build_network
from stereo_depth_training.networks.base import StereoNetwork
from stereo_depth_training.networks.volume import usual_threshold


def _as_typed(value: Any) -> Any:
    """`2e4` is a whole number. `20.000` is twenty to some and twenty thousand to others."""
    if isinstance(value, str) and re.fullmatch(r"\d+\.000", value):
        raise SettingsError(f"{value} is ambiguous; write it without the point")
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", value) else value


Whole = Annotated[int, BeforeValidator(_as_typed), Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Network(_Section):
    """A name, and whatever options that network's constructor takes."""

    model_config = ConfigDict(extra="allow")
    name: str = "compact"

    @model_validator(mode="before")
    @classmethod
    def _typed_options(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(name := given.get("name", "compact"), str):
            return given
        if name not in NETWORKS:
            raise SettingsError(f"there is no network {name!r}; choose from {', '.join(NETWORKS)}")
        parameters = inspect.signature(NETWORKS[name], eval_str=True).parameters.values()
        fields: dict[str, Any] = {option.name: (option.annotation, option.default) for option in parameters}
        options = create_model(name, __base__=_Section, name=(str, name), **fields)
        return options.model_validate(given).model_dump(exclude_unset=True)

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def build(self) -> StereoNetwork:
        return build_network(self.name, **self.options)


class Data(_Section):
    crops: list[Crop] = Field(default=[Crop(256, 512, 192)], min_length=1)
    batch_size: Count = 4
    gpu_batch_size: Count | None = None
    datasets: list[Frames] = []
    check_matches: bool = True
    augment: bool = True
    reflections: Share = 0.0
    obstacles: Share = 0.0
    scene_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    pictures: str | None = None
    tiles: Annotated[Whole, Field(ge=8, le=4096)] = 384
    unanswerable: Share = 0.05
    intruders_from: Whole = 0
    extra_traps: Share = 0.0
    homes: Share = 0.0
    traffic: Share = 0.0
    whole_scenes: bool = False


class Optimizer(_Section):
    kind: Literal["adam", "rmsprop", "muon"] = "adam"
    rate: Positive = 0.001
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip: Positive | None = None
    average: Whole = 0


class Schedule(_Section):
    """The length is in `steps`, `epochs` or `minutes`; `segmentation` and `drops` are in steps or epochs like it."""

    steps: Count | None = None
    epochs: Count | None = None
    minutes: Positive | None = None
    segmentation: Whole = 0
    drops: list[Count] = []
    drop_factor: Annotated[float, Field(gt=0, le=1)] = 0.5
    warmup: Whole = 0
    decay: Whole = 0
    decay_share: Annotated[float, Field(gt=0, le=1)] = 0.8

    @model_validator(mode="after")
    def _one_length(self) -> "Schedule":
        if (self.steps, self.epochs, self.minutes).count(None) != 2:
            raise SettingsError("give either steps or epochs or minutes, and set the others to null")
        if self.minutes and (self.segmentation or self.drops or self.decay):
            raise SettingsError("a schedule in minutes has a decay_share, and no decay, drops or segmentation")
        return self


class Validation(_Section):
    datasets: list[Frames] = []
    scenes: Whole = 0
    score_depth: Positive = 5.0
    every: Count = 1000


class Recipe(_Section):
    name: str = "custom"
    licence: str = "unspecified"
    estimator: Literal["single-modal", "full-band"] = "single-modal"
    confidence_threshold: Share | None = None
    seed: Annotated[Whole, Field(lt=2**32)] = 0
    initial: str | None = None
    network: Network = Network()
    loss: Loss = Loss()
    data: Data = Data()
    optimizer: Optimizer = Optimizer()
    schedule: Schedule
    validation: Validation = Validation()
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    compile: bool = False
    log_every: Count = 50
    checkpoint_every: Count = 500

    @model_validator(mode="after")
    def _consistent(self) -> "Recipe":
        if self.schedule.epochs and not self.data.datasets:
            raise SettingsError("generated scenes have no epochs; give schedule.steps, or data.datasets")
        return self

    @property
    def threshold(self) -> float:
        """The confidence from which the exported model publishes a pixel."""
        return usual_threshold(self.loss) if self.confidence_threshold is None else self.confidence_threshold

    def without_paths(self) -> "Recipe":
        """For files that leave this machine: of each folder, only its last name."""

        def hidden(value: Any, key: str = "") -> Any:
            if isinstance(value, dict):
                return {name: hidden(entry, name) for name, entry in value.items()}
            if isinstance(value, list):
                return [hidden(entry) for entry in value]
            is_path = key in ("path", "pictures", "initial", "pretrained") and value
            return value.rstrip("/").rpartition("/")[2] if is_path else value

        return Recipe.model_validate(hidden(self.model_dump()))

    def for_smoke_test(self) -> "Recipe":
        """Two steps of the narrowed network on generated scenes, with nothing read or downloaded."""
        options = {key: value for key, value in self.network.options.items() if key not in ("pretrained", "classes")}
        first = min(self.schedule.segmentation, 1)
        return self.model_copy(
            update={
                "initial": None,
                "network": Network.model_validate({**options, "name": self.network.name, "width": 0.125}),
                "data": Data(crops=[Crop(64, 128, 64)], batch_size=2, tiles=8, unanswerable=0),
                "schedule": Schedule(steps=2 - first, segmentation=first),
                "validation": Validation(scenes=1),
            }
        )
