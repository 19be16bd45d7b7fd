"""A short way to write ONNX graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import ModelProto, ValueInfoProto, helper, numpy_helper

from stereo_depth_ros.inference.model_file import OPSET

IR_VERSION = 8
"""That of opset 18. Every supported parser reads it, whichever `onnx` release wrote the file."""


class GraphWriter:
    """Appends to `model`. Tensors are known by name; those that it names itself begin with the graph's name."""

    def __init__(self, name: str) -> None:
        graph = helper.make_graph([], name, [], [])
        self.model: ModelProto = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        self.graph = self.model.graph

    def __call__(self, operator: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        """Add a node and give the name of its output."""
        name = name or f"{self.graph.name}/{operator}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], name=name, **attributes))
        return name

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32, name: str | None = None) -> str:
        name = name or f"{self.graph.name}/constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, *values: int) -> str:
        """A shape or a list of axes."""
        return self.constant(values, np.int64)

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        self.graph.input.append(describe(name, dtype, shape))
        return name

    def output(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> None:
        self.graph.output.append(describe(name, dtype, shape))


def describe(name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
