"""The light that comes back along a ray.

Nothing here is random. Each of a pixel's samples takes its own point of the lamp, its own reach for the ambient
occlusion and its own tilt of a reflection, the same in every pixel. So shadows are soft, and alike in both views.
"""

import math
from typing import Any

import numpy as np

from stereo_depth_training.scenes.atlas import LEVELS, lookup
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
    mapped_back,
    row,
    scaled,
    times,
    unit,
    vector,
)
from stereo_depth_training.scenes.raycast import crowding, to_unit, trace
from stereo_depth_training.scenes.records import Label
from stereo_depth_training.scenes.textures import TILE

SAMPLES = 5
_SKY = int(Label.SKY)
_WHITE = (ONE, ONE, ONE)


@jit
def radiance(
    scene: Record, instances: Record, materials: Record, parts: Record, planes: Any, view: int, sample: int, ray: Vector
) -> Any:
    """Linear RGB, the depth and the label. `ray` is in the scene's axes, and 1 m deep."""
    origin = along(load(scene.origin), row(scene.axes, 0), (view - 0.5) * scene.baseline)
    stray = vector(math.cos(2.4 * sample), 0.5 * sample - 1, math.sin(2.4 * sample))
    total, share, depth, label = (ZERO, ZERO, ZERO), ONE, FAR, _SKY
    for bounce in range(2):
        distance, number, index = trace(instances, parts, planes, origin, ray, FAR)
        if number < 0:
            return along(total, _sky(scene, planes, unit(ray)), share), depth, label
        instance, part = instances[number], parts[index]
        if bounce == 0:
            depth, label = distance, instance.label
        material, point, ray = materials[number, part.slot], along(origin, ray, distance), unit(ray)
        normal, smooth, u, v = _surface(instance, part, point, ray, material.softness)
        facing = max(-dot(normal, ray), np.float32(0.02))
        footprint = (depth + bounce * distance) / (scene.focal * math.sqrt(facing))
        albedo = _albedo(material, planes, u, v, footprint * 2 ** (sample / SAMPLES - 0.4))
        origin, ray = along(point, normal, 3e-4 * depth), along(ray, smooth, -2 * dot(ray, smooth))

        lamp = along(along(load(scene.lamp), stray, scene.lamp_size), origin, -ONE)
        power = scene.lamp_power / (1 + dot(lamp, lamp) / scene.lamp_reach**2)
        ambient = scene.ambient * (1 + dot(smooth, load(scene.daylight)))
        slant = max(dot(smooth, unit(lamp)), ZERO)
        if bounce == 0 and scene.shadow * slant > 0 and trace(instances, parts, planes, origin, lamp, ONE)[1] >= 0:
            power *= 1 - scene.shadow
        if bounce == 0 and scene.occlusion > 0:
            reach = np.float32(0.03 * 2.1**sample)
            ambient *= 1 - scene.occlusion * crowding(instances, parts, along(point, normal, reach), reach)
        # In a few scenes the right view sees other light, as under a flickering lamp.
        light = (ambient + power * slant * (1 + view * scene.relit)) * _mottle(scene, planes, point)
        light += material.glow + _dots(scene, planes, point) * math.sqrt(facing)
        highlight = material.gloss * power * max(dot(ray, unit(lamp)), np.float32(1e-6)) ** material.shininess
        total = along(along(total, times(albedo, albedo), share * light), _WHITE, share * highlight)

        if material.mirror == 0:
            break
        share = np.float32(material.mirror * (1 + 5 * (1 - facing) ** 4))
        ray = along(ray, stray, material.roughness)
    return total, depth, label


@jit
def _surface(instance: Record, part: Record, point: Vector, ray: Vector, softness: Any) -> Any:
    """The normal, the normal that shading takes, whose edges are rounded, and the texture's coordinates in metres."""
    inside = to_unit(part, to_unit(instance, point))
    x, y, z = inside
    axes = (
        mapped_back(instance.to_unit, row(part.to_unit, 0)),
        mapped_back(instance.to_unit, row(part.to_unit, 1)),
        mapped_back(instance.to_unit, row(part.to_unit, 2)),
    )
    half = vector(dot(axes[0], axes[0]) ** -0.5, dot(axes[1], axes[1]) ** -0.5, dot(axes[2], axes[2]) ** -0.5)
    gaps = times(vector(1 - abs(x), 1 - abs(y), 1 - abs(z)), half)
    sides = vector(math.copysign(ONE, x), math.copysign(ONE, y), math.copysign(ONE, z))
    least = min(gaps[0], gaps[1], gaps[2])
    face = times(sides, vector(gaps[0] == least, gaps[1] == least, gaps[2] == least))
    radius = softness * min(half[0], half[1], half[2], 0.15) + 1e-6
    bent = times(sides, vector(max(radius - gaps[0], 0), max(radius - gaps[1], 0), max(radius - gaps[2], 0)))
    bent = along(times(bent, half), times(face, half), 0.01 * radius)
    pull = times(load(part.quadric), inside)
    if dot(pull, inside) + part.taper * y > 0.995:
        face = bent = vector(pull[0], pull[1] + 0.5 * part.taper, pull[2])
    normal = unit(mapped_back(instance.to_unit, mapped_back(part.to_unit, face)))
    smooth = unit(mapped_back(instance.to_unit, mapped_back(part.to_unit, bent)))
    if dot(normal, ray) > 0:
        normal, smooth = scaled(normal, -ONE), scaled(smooth, -ONE)
    x, y, z = along(times(inside, half), load(part.centre), ONE)
    most = max(abs(face[0]), abs(face[1]), abs(face[2]))
    return normal, smooth, z if abs(face[0]) == most else x, z if abs(face[1]) == most else y


@jit
def _albedo(material: Record, planes: Any, u: Any, v: Any, footprint: Any) -> Vector:
    """As a picture would show it, which is the square root of the reflectance."""
    size, tone, offset = material.grain_size, ONE, material.offset
    level = _level(footprint / size)
    grain = lookup(planes, material.noise, (u + 0.3 * v) / size + offset, (v - 0.3 * u) / size, level)
    u, v = material.cosine * u + material.sine * v, material.cosine * v - material.sine * u
    width, height = material.cell[0], material.cell[1]
    if width > 0:
        course = math.floor(v / height)
        place = u / width + material.stagger * course
        luck = fraction(4375.85 * math.sin(12.99 * math.floor(place) + 78.23 * course))
        u, v = fraction(place) * width, v - course * height
        tone = np.float32(material.grout_tone if min(u, v) < material.grout else 1 + material.tone * (luck - 0.5))
        offset = np.float32(offset + material.shuffle * luck)
    level = _level(footprint / math.sqrt(material.texel[0] * material.texel[1]))
    u, v = u / material.texel[0] + offset, v / material.texel[1] + 3 * offset
    texture = vector(
        lookup(planes, material.texture, u, v, level),
        lookup(planes, material.texture + 1, u, v, level),
        lookup(planes, material.texture + 2, u, v, level),
    )
    base = load(material.colour)
    red, green, blue = along(base, times(texture, along(base, _WHITE, 0.4)), 0.5 * material.contrast)
    return scaled(vector(max(red, 0.02), max(green, 0.02), max(blue, 0.02)), tone * (1 + 4 * material.grain * grain))


@jit
def _level(texels: Any) -> int:
    return min(int(math.log2(max(np.float32(texels), ONE))), LEVELS - 1)


@jit
def _mottle(scene: Record, planes: Any, point: Vector) -> Any:
    """Patches of light and shade that cross surfaces, as from a window or a tree."""
    x, y, z = scaled(point, TILE / scene.mottle_size)
    field = 4 * lookup(planes, scene.smooth, x + 0.6 * y + 0.3 * z, z - 0.7 * y, 0)
    return 1 - scene.mottle / (1 + math.exp(np.float32(min(scene.mottle_edge * (0.4 - field), 30))))


@jit
def _dots(scene: Record, planes: Any, point: Vector) -> Any:
    """The light of a projector that sits between the cameras."""
    if scene.dot_power == 0:
        return 0.0
    x, y, z = mapped(scene.axes, along(point, load(scene.origin), -ONE))
    z = max(z, np.float32(0.01))
    x, y = (x - scene.dot_place * scene.baseline) / z, y / z
    zoom = scene.focal / scene.dot_scale * (1 + scene.dot_warp * min(x * x + y * y, ONE))
    cosine, sine = zoom * math.cos(scene.dot_angle), zoom * math.sin(scene.dot_angle)
    return scene.dot_power / z**1.5 * lookup(planes, scene.dots, cosine * x + sine * y, cosine * y - sine * x, 0)


@jit
def _sky(scene: Record, planes: Any, ray: Vector) -> Vector:
    height = min(2.5 * abs(ray[1]), 1.0)
    colour = along(scaled(load(scene.horizon), 1 - height), load(scene.sky), height)
    cloud = lookup(planes, scene.smooth, 150 * ray[0] + 90 * ray[2], 500 * ray[1], 0)
    return along(colour, _WHITE, scene.clouds * max(cloud, ZERO))
