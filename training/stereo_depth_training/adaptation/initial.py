"""The model to start from, in both of its forms: weights to train, and a file to run."""

from dataclasses import replace
from pathlib import Path

import torch
from onnx import numpy_helper

from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.inference import model_file
from stereo_depth_training.checkpoint import Checkpoint, load_checkpoint
from stereo_depth_training.recipe_file import parse_recipe


def load_initial(name_or_path: str) -> tuple[Checkpoint, Path | None]:
    """A shipped name, a checkpoint, a run's folder or an exported file. The path is of its export, if it has one."""
    exported = name_or_path.lower().endswith(".onnx")
    if not exported and name_or_path not in (path.stem for path in model_file.SHIPPED.glob("*.onnx")):
        return load_checkpoint(name_or_path).weights_only(), None
    model = model_file.load_model(name_or_path)
    checkpoint = _exported_weights(model) if exported else load_checkpoint(name_or_path)
    settled = {"estimator": model.info.estimator, "confidence_threshold": model.info.confidence_threshold}
    return replace(checkpoint, recipe=checkpoint.recipe.model_copy(update=settled)), model.path


def _exported_weights(model: model_file.Model) -> Checkpoint:
    """An export holds its recipe, and its weights under their names, unless it has merged them with others."""
    refusal = f"the weights cannot be taken from {model.path}; name the checkpoint or the run that it was exported from"
    if not model.info.recipe:
        raise ModelError(refusal)
    recipe = parse_recipe(model.info.recipe, str(model.path))
    graph = model.proto.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    # Equal weights are stored once.
    copies = (node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored)
    stored |= {node.output[0]: stored[node.input[0]] for node in copies}
    names = recipe.network.build().state_dict()
    if any(f"network.{name}" not in stored for name in names):
        raise ModelError(refusal)
    weights = {name: torch.tensor(numpy_helper.to_array(stored[f"network.{name}"])) for name in names}
    return Checkpoint(recipe, 0, weights)
