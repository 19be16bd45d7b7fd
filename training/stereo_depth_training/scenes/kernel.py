"""What the ray tracer's code is made of. All of it compiles for both a CPU and CUDA, and so allocates nothing."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])
Vector = tuple[Any, Any, Any]
Record = Any
"""A NumPy record, or an array of them."""

# A plain number would turn the arithmetic around it into float64, which most GPUs are slow at.
ZERO, ONE, FAR = np.float32(0), np.float32(1), np.float32(1e9)


def jit(function: Function) -> Function:
    options: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, njit(**options)(function))


@jit
def vector(x: Any, y: Any, z: Any) -> Vector:
    return np.float32(x), np.float32(y), np.float32(z)


@jit
def load(array: Any) -> Vector:
    return array[0], array[1], array[2]


@jit
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@jit
def scaled(a: Vector, factor: Any) -> Vector:
    return times(a, vector(factor, factor, factor))


@jit
def along(start: Vector, direction: Vector, distance: Any) -> Vector:
    step = scaled(direction, distance)
    return start[0] + step[0], start[1] + step[1], start[2] + step[2]


@jit
def unit(a: Vector) -> Vector:
    return scaled(a, ONE / math.sqrt(dot(a, a)))


@jit
def row(matrix: Any, number: int) -> Vector:
    return matrix[number, 0], matrix[number, 1], matrix[number, 2]


@jit
def mapped(matrix: Any, a: Vector) -> Vector:
    return dot(row(matrix, 0), a), dot(row(matrix, 1), a), dot(row(matrix, 2), a)


@jit
def mapped_back(matrix: Any, a: Vector) -> Vector:
    """By the transpose, as normals are."""
    return along(along(scaled(row(matrix, 0), a[0]), row(matrix, 1), a[1]), row(matrix, 2), a[2])


@jit
def fraction(value: Any) -> Any:
    return value - np.float32(math.floor(value))
