"""A run's folder: one trainer at a time, and only the run that is in it."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from stereo_depth_ros import result_files
from stereo_depth_ros.errors import DataError
from stereo_depth_training.checkpoint import FILE_NAME, Checkpoint, load_checkpoint
from stereo_depth_training.recipe import Network, Recipe

MAY_CHANGE = (
    *("schedule.steps", "schedule.epochs", "schedule.minutes", "schedule.decay", "schedule.decay_share"),
    *(
        "validation",
        "precision",
        "compile",
        "log_every",
        "checkpoint_every",
        "name",
        "licence",
        "estimator",
        "confidence_threshold",
    ),
)
_INHERITED = ("network", "estimator", "confidence_threshold")


def locked(folder: Path) -> AbstractContextManager[None]:
    return result_files.locked(folder / ".lock", f"another run is training in {folder}")


def earlier_run(folder: Path, smoke: bool) -> Checkpoint | None:
    """What there is to resume. A real run takes the place of a smoke test."""
    if not (folder / FILE_NAME).exists():
        return None
    checkpoint = load_checkpoint(folder / FILE_NAME)
    if not checkpoint.run:
        raise DataError(f"{folder / FILE_NAME} holds only weights; name it as `initial`, and train in another folder")
    if smoke and not checkpoint.run["smoke"]:
        raise DataError(f"{folder} holds a real run; give the smoke test another folder")
    return checkpoint if checkpoint.run["smoke"] == smoke else None


def inherit(recipe: Recipe, source: Recipe) -> Recipe:
    """What a recipe with `initial` leaves out of the network's description is as it was."""
    kept = {key: getattr(source, key) for key in _INHERITED if key not in recipe.model_fields_set}
    if recipe.network.name == source.network.name:
        # A switch such as `dilation` changes no weight's shape, so losing it would go unnoticed.
        kept["network"] = Network.model_validate(source.network.model_dump() | recipe.network.model_dump())
    return recipe.model_copy(update=kept)


def refuse_changes(stored: Recipe, recipe: Recipe, folder: Path) -> None:
    before, after = _flat(stored.model_dump()), _flat(recipe.model_dump())
    changes = [
        f"{key} was {before.get(key)} and is {after.get(key)}"
        for key in before | after
        if before.get(key) != after.get(key) and key not in MAY_CHANGE and key.partition(".")[0] not in MAY_CHANGE
    ]
    if changes:
        raise DataError(f"{folder} holds a run of another recipe ({'; '.join(changes)}); choose another folder")


def _flat(entries: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in entries.items():
        flat.update(
            {f"{key}.{inner}": entry for inner, entry in value.items()} if isinstance(value, dict) else {key: value}
        )
    return flat
