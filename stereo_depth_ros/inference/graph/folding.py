"""Work out all that does not depend on the images, so that every tensor has a known type and shape.

An exported network computes its own shapes, with integer operators that old TensorRT parsers handle worst. None of
them is left afterwards.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, helper, inliner, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.inference.graph.writer import GraphWriter, describe
from stereo_depth_ros.inference.model_file import OPSET

_LARGEST_CONSTANT = 1 << 22
"""Elements. Anything larger is cheaper to compute on the device than to store and read."""
_LARGEST_SHAPE = 64


@dataclass
class StaticGraph:
    inputs: list[str]
    outputs: list[str]
    nodes: list[NodeProto] = field(default_factory=list)
    constants: dict[str, NDArray[Any]] = field(default_factory=dict)
    tensors: dict[str, tuple[np.dtype[Any], tuple[int, ...]]] = field(default_factory=dict)
    """The type and shape of every tensor, constants included."""

    def dtype(self, name: str) -> np.dtype[Any]:
        return self.tensors[name][0]

    def shape(self, name: str) -> tuple[int, ...]:
        return self.tensors[name][1]

    def size(self, name: str) -> int:
        return math.prod(self.shape(name))

    def add_constant(self, name: str, value: NDArray[Any]) -> None:
        self.constants[name] = value
        self.tensors[name] = value.dtype, value.shape

    def without_nodes(self) -> StaticGraph:
        """The start of a changed copy."""
        return replace(self, nodes=[], constants=dict(self.constants), tensors=dict(self.tensors))

    def prune(self) -> None:
        """Drop the nodes that no output needs."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        self.nodes = kept[::-1]

    def to_onnx(self) -> ModelProto:
        op = GraphWriter("static")
        op.graph.node.extend(self.nodes)
        for name in self.inputs:
            op.input(name, *self.tensors[name])
        for name in self.outputs:
            op.output(name, *self.tensors[name])
        for name in sorted({name for node in self.nodes for name in node.input} & self.constants.keys()):
            op.constant(self.constants[name], self.dtype(name), name)
        return op.model


def fold(model: ModelProto) -> StaticGraph:
    """`model` must have inputs of fixed shapes."""
    source = (inliner.inline_local_functions(model) if model.functions else model).graph
    graph = StaticGraph([value.name for value in source.input], [value.name for value in source.output])
    graph.tensors.update({value.name: _static(value.name, value.type) for value in source.input})
    _add_graph(graph, source)
    graph.prune()
    return graph


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _add_graph(graph: StaticGraph, source: GraphProto) -> None:
    for weight in source.initializer:
        graph.add_constant(weight.name, numpy_helper.to_array(weight))
    for node in source.node:
        add_node(graph, node)


def add_node(graph: StaticGraph, node: NodeProto) -> None:
    """As constants if its inputs are, or else as a node whose outputs have known types and shapes."""
    inputs, outputs = [name for name in node.input if name], [name for name in node.output if name]
    attributes = attributes_of(node)
    if node.op_type == "Shape":
        shape = graph.shape(inputs[0])[attributes.get("start") : attributes.get("end")]
        graph.add_constant(outputs[0], np.array(shape, np.int64))
    elif node.op_type == "Constant" and "value" in attributes:  # half of all nodes, so worth a short cut
        graph.add_constant(outputs[0], numpy_helper.to_array(attributes["value"]))
    elif node.op_type == "Size":
        graph.add_constant(outputs[0], np.array(graph.size(inputs[0]), np.int64))
    elif node.op_type == "CastLike":
        to = helper.np_dtype_to_tensor_dtype(graph.dtype(inputs[1]))
        add_node(graph, helper.make_node("Cast", inputs[:1], outputs, node.name, to=to))
    elif node.op_type == "Cast" and helper.tensor_dtype_to_np_dtype(attributes["to"]) == graph.dtype(inputs[0]):
        add_node(graph, helper.make_node("Identity", inputs, outputs, node.name))
    elif node.op_type == "If":
        branch = attributes["then_branch" if _fixed(graph, inputs[0]).item() else "else_branch"]
        _add_graph(graph, branch)
        for result, name in zip(branch.output, outputs, strict=True):
            add_node(graph, helper.make_node("Identity", [result.name], [name], name))
    else:
        graph.tensors.update(_infer(graph, node, inputs))
        known = all(name in graph.constants for name in inputs) and node.op_type != "DequantizeLinear"
        if known and all(graph.size(name) <= _LARGEST_CONSTANT and name not in graph.outputs for name in outputs):
            for name, value in zip(outputs, _evaluate(graph, node, inputs, outputs), strict=True):
                graph.add_constant(name, np.asarray(value, graph.dtype(name)).reshape(graph.shape(name)))
        elif node.op_type == "Pad" and _fixed(graph, inputs[1]).min() < 0:
            _add_cropping_pad(graph, node)
        else:
            graph.nodes.append(node)


def _fixed(graph: StaticGraph, name: str) -> NDArray[Any]:
    if name not in graph.constants:
        raise ModelError(f"the model's tensor '{name}' decides a shape, but depends on the images' content")
    return graph.constants[name]


@contextmanager
def _blaming(node: NodeProto) -> Iterator[None]:
    """Only around onnx's inference and evaluator, which raise many kinds of error for a node that is wrong."""
    try:
        yield
    except Exception as error:
        raise ModelError(f"the model's {node.op_type} node '{node.name}' fails at this size: {error}") from error


def _add_cropping_pad(graph: StaticGraph, node: NodeProto) -> None:
    """TensorRT 10.3 refuses negative padding, so it becomes a slice."""
    source, pads, *rest = node.input
    name, shape = node.output[0], np.array(graph.shape(source), np.int64)
    axes = graph.constants[rest[1]] if rest[1:] and rest[1] else np.arange(len(shape), dtype=np.int64)
    before, after = np.maximum(-graph.constants[pads], 0).reshape(2, -1)
    bounds = {f"{name}/starts": before, f"{name}/ends": shape[axes] - after, f"{name}/axes": axes.astype(np.int64)}
    for key, value in {**bounds, f"{name}/pads": np.maximum(graph.constants[pads], 0)}.items():
        graph.add_constant(key, value)
    add_node(graph, helper.make_node("Slice", [source, *bounds], [f"{name}/crop"], f"{name}/crop"))
    padding = helper.make_node("Pad", [f"{name}/crop", f"{name}/pads", *rest], [name], node.name)
    padding.attribute.extend(node.attribute)
    add_node(graph, padding)


def _infer(graph: StaticGraph, node: NodeProto, inputs: Iterable[str]) -> dict[str, Any]:
    """As a model of one node: `infer_node_outputs` of onnx 1.16 skips the operators that are defined as functions."""
    op = GraphWriter("node")
    op.graph.node.append(node)
    for name in set(inputs):
        if name in graph.constants and graph.size(name) <= _LARGEST_SHAPE:
            op.constant(graph.constants[name], graph.dtype(name), name)
        else:
            op.input(name, *graph.tensors[name])
    with _blaming(node):
        inferred = shape_inference.infer_shapes(op.model, strict_mode=True)
    found = defaultdict(TypeProto, {value.name: value.type for value in inferred.graph.value_info})
    return {name: _static(name, found[name]) for name in node.output if name}


def _evaluate(graph: StaticGraph, node: NodeProto, inputs: list[str], outputs: list[str]) -> Any:
    values = {name: graph.constants[name] for name in inputs}
    given, wanted = ([describe(name, *graph.tensors[name]) for name in names] for names in (values, outputs))
    alone = helper.make_graph([node], "node", given, wanted)
    with _blaming(node):
        return ReferenceEvaluator(alone, opsets={"": OPSET}).run(None, values)


def _static(name: str, kind: TypeProto) -> tuple[np.dtype[Any], tuple[int, ...]]:
    tensor = kind.tensor_type
    if not tensor.HasField("shape") or not all(axis.HasField("dim_value") for axis in tensor.shape.dim):
        raise ModelError(f"the shape of the model's tensor '{name}' depends on the images' content")
    return helper.tensor_dtype_to_np_dtype(tensor.elem_type), tuple(axis.dim_value for axis in tensor.shape.dim)
