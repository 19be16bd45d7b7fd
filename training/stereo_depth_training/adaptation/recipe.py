"""How an adaptation trains: the `fine-tune` recipe, changed for labels that come from agreement."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stereo_depth_ros.inference.size import round_up
from stereo_depth_training.checkpoint import load_checkpoint
from stereo_depth_training.recipe import Recipe
from stereo_depth_training.recipe_file import load_recipe

_CROP_PIXELS = 128 * 384
_ALWAYS = {
    "name": "adapted",
    # The labels lie where matching is easy. Reflections, obstacles and traps bring the hard cases.
    "data.reflections": 0.7,
    "data.obstacles": 0.8,
    "data.scene_share": 0.35,
    "data.extra_traps": 0.25,
    # That check looks at the strongest slopes, which in a strange camera may be its faults.
    "data.check_matches": False,
    "validation": {},
    "checkpoint_every": 100,
}


def make_recipe(weights: Path, pairs: Path, largest_disparity: float, seconds: float, changes: Sequence[str]) -> Recipe:
    """The user's `changes` have the last word."""
    initial = load_checkpoint(weights)
    network = initial.network()
    searched = round_up(max(round(largest_disparity) + 4, 64), max(network.range_multiple, 32))
    width = round_up(max(2 * searched, 384), network.size_multiple)
    height = round_up(max(_CROP_PIXELS // width, 96), network.size_multiple)
    entries = _ALWAYS | {
        "initial": str(weights.resolve()),
        "loss": asdict(initial.recipe.loss),
        "data.datasets": [{"path": str(pairs.resolve())}],
        "data.pictures": str(pairs.resolve() / "left"),
        "data.crops": [{"height": height, "width": width, "disparity_range": searched}],
    }
    return _changed(entries, seconds, changes)


def check_changes(changes: Sequence[str]) -> None:
    """Raises what `make_recipe` would, before the labelling."""
    _changed(_ALWAYS, 60, changes)


def _changed(entries: dict[str, Any], seconds: float, changes: Sequence[str]) -> Recipe:
    entries = entries | {"schedule": {"minutes": round(seconds / 60, 4), "warmup": 20}}
    own = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in entries.items()]
    return load_recipe("fine-tune", [*own, *changes])
