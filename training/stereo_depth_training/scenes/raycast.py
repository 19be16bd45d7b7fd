"""Where a ray meets the scene, and how near other surfaces are to a point."""

import math
from typing import Any

import numpy as np

from stereo_depth_training.scenes.atlas import lookup
from stereo_depth_training.scenes.kernel import (
    FAR,
    ONE,
    ZERO,
    Record,
    Vector,
    along,
    dot,
    fraction,
    jit,
    load,
    mapped,
    row,
    times,
)
from stereo_depth_training.scenes.textures import TILE

_TINY, _HALF, _RADIUS = np.float32(1e-12), np.float32(0.5), np.float32(TILE / 2 - 1)


@jit
def to_unit(cube: Record, point: Vector) -> Vector:
    """A point in the coordinates of an instance's or a part's unit cube."""
    return mapped(cube.to_unit, along(point, load(cube.centre), -ONE))


@jit
def trace(instances: Record, parts: Record, planes: Any, origin: Vector, ray: Vector, limit: Any) -> Any:
    """How many times `ray` it is to the first surface before `limit`, and its instance and part, or else -1."""
    nearest, hit_instance, hit_part = np.float32(limit), -1, -1
    for number in range(len(instances)):
        instance = instances[number]
        if not _passes(instance, origin, ray):
            continue
        start, direction = to_unit(instance, origin), mapped(instance.to_unit, ray)
        entry, leave = _through_cube(start, direction)
        if entry > leave or leave < ZERO or entry > nearest:
            continue
        for index in range(instance.first, instance.last):
            part = parts[index]
            if _passes(part, start, direction):
                distance = _meet(part, instance, planes, to_unit(part, start), mapped(part.to_unit, direction))
                if distance < nearest:
                    nearest, hit_instance, hit_part = distance, number, index
    return nearest, hit_instance, hit_part


@jit
def _passes(cube: Record, origin: Vector, ray: Vector) -> Any:
    """Whether the line goes through the bounding sphere."""
    x, y, z = along(origin, load(cube.centre), -ONE)
    cross = y * ray[2] - z * ray[1], z * ray[0] - x * ray[2], x * ray[1] - y * ray[0]
    return dot(cross, cross) <= cube.radius * cube.radius * dot(ray, ray)


@jit
def _through_cube(origin: Vector, ray: Vector) -> tuple[Any, Any]:
    entry, leave = _through_slab(origin[0], ray[0], -FAR, FAR)
    entry, leave = _through_slab(origin[1], ray[1], entry, leave)
    return _through_slab(origin[2], ray[2], entry, leave)


@jit
def _through_slab(start: Any, step: Any, entry: Any, leave: Any) -> tuple[Any, Any]:
    inverse = ONE / (step if abs(step) > _TINY else _TINY)
    first, second = (-ONE - start) * inverse, (ONE - start) * inverse
    return max(entry, min(first, second)), min(leave, max(first, second))


@jit
def _meet(part: Record, instance: Record, planes: Any, origin: Vector, ray: Vector) -> Any:
    entry, leave = _through_cube(origin, ray)
    if entry > leave or leave < ZERO:
        return FAR
    quadric = load(part.quadric)
    a = dot(times(quadric, ray), ray)
    if a > _TINY:
        # Counted from the cube's face, where float32 is precise enough for a thin rod far away.
        start = along(origin, ray, entry)
        b = dot(times(quadric, ray), start) + _HALF * part.taper * ray[1]
        square = b * b - a * (dot(times(quadric, start), start) + part.taper * start[1] - ONE)
        if square < ZERO:
            return FAR
        root = math.sqrt(square)
        entry, leave = entry + max(ZERO, (-b - root) / a), min(leave, entry + (root - b) / a)
    if entry > leave or entry < ZERO:
        return FAR
    if _is_solid(part, instance, planes, along(origin, ray, entry)):
        return entry
    return leave if _is_solid(part, instance, planes, along(origin, ray, leave)) else FAR


@jit
def _is_solid(part: Record, instance: Record, planes: Any, point: Vector) -> Any:
    if part.outline:
        return lookup(planes, part.outline, (point[0] + ONE) * _RADIUS + ONE, (point[1] + ONE) * _RADIUS + ONE, 0) > 0
    if instance.duty == ZERO:
        return True
    across, down = instance.slats[0], instance.slats[1]
    upright = across > ZERO and fraction(_HALF * point[0] * across) < instance.duty
    return upright or (down > ZERO and fraction(_HALF * point[1] * down) < instance.duty)


@jit
def crowding(instances: Record, parts: Record, point: Vector, reach: Any) -> Any:
    """0 where nothing is within `reach` of the point, up to 1 where a wide surface touches it."""
    most = ZERO
    for number in range(len(instances)):
        instance = instances[number]
        offset = along(point, load(instance.centre), -ONE)
        if dot(offset, offset) > (instance.radius + reach) * (instance.radius + reach) or instance.duty > ZERO:
            continue
        inside, half = mapped(instance.to_unit, offset), load(instance.half)
        if _gap(inside, half) > reach:
            continue
        shrink = ONE / half[0], ONE / half[1], ONE / half[2]
        for index in range(instance.first, instance.last):
            part = parts[index]
            if part.outline:
                continue
            size = _size(part, 0, shrink), _size(part, 1, shrink), _size(part, 2, shrink)
            width = size[0] + size[1] + size[2] - max(size[0], size[1], size[2])
            most = max(most, min(ONE, width / reach) * (ONE - _gap(to_unit(part, inside), size) / reach))
    return most


@jit
def _size(part: Record, axis: int, shrink: Vector) -> Any:
    gradient = times(row(part.to_unit, axis), shrink)
    return ONE / math.sqrt(dot(gradient, gradient))


@jit
def _gap(point: Vector, half: Vector) -> Any:
    """Metres from a point, in the coordinates of a unit cube of this size, to the cube."""
    beyond = max(abs(point[0]) - ONE, ZERO), max(abs(point[1]) - ONE, ZERO), max(abs(point[2]) - ONE, ZERO)
    return math.sqrt(dot(times(beyond, half), times(beyond, half)))
