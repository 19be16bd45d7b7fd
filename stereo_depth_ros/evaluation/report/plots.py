"""Scores over time, as inline SVG."""

from __future__ import annotations

import math
from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple

from stereo_depth_ros.evaluation.comparison import ALL, CLOUD, CONSISTENCY, OURS, PUBLISHED
from stereo_depth_ros.evaluation.tables import HIGHER_IS_BETTER

MOST_POINTS = 400
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 420, 190, 44, 14, 10, 36
PLOTS = {
    "Covered (%)": (CLOUD, "covered"),
    "Wrong points (%)": (CLOUD, "wrong"),
    "Veil (%)": (CLOUD, "veil"),
    "Phantom voxels": (CLOUD, "phantoms"),
    "Confirmed (%)": (CONSISTENCY, "confirmed"),
    "Contradicted points (%)": (CONSISTENCY, "contradicted"),
    "Bad-2, all pixels (%)": (ALL, "bad2"),
    "Bad-2, published pixels (%)": (PUBLISHED, "bad2"),
    "Flying pixels, published (%)": (PUBLISHED, "flying"),
    "Density (%)": (PUBLISHED, "density"),
    "Time (ms)": ("milliseconds",),
}
VERTICAL = "Vertical misalignment (px)"


class Point(NamedTuple):
    x: float
    y: float
    name: str


def plots(rows: Iterable[dict[str, Any]], count: int, methods: Iterable[str]) -> str:
    """In a long run each point stands for several frames, and shows the worst of them."""
    paths = {(title, method): (method, *path) for title, path in PLOTS.items() for method in methods}
    paths[VERTICAL, OURS] = ("vertical_error",)
    frames_a_point = math.ceil(count / MOST_POINTS)
    curves: dict[str, dict[str, dict[int, Point]]] = {title: {} for title, _ in paths}
    timed = False
    for index, row in enumerate(rows):
        timed = row["time"] is not None
        for (title, method), path in paths.items():
            value: Any = row
            for key in path:
                value = (value or {}).get(key)
            if value is not None:
                point = Point(row["time"] if timed else index + 1, value, row["name"])
                curve = curves[title].setdefault(method, {})
                worst = min if path[-1] in HIGHER_IS_BETTER else max
                slot = index // frames_a_point
                curve[slot] = worst(curve.get(slot, point), point, key=lambda each: each.y)
    axis = "seconds into the bag" if timed else "pair"
    return "".join(
        _plot(title, axis, {method: list(curve.values()) for method, curve in lines.items()})
        for title, lines in curves.items()
        if lines
    )


def _ticks(low: float, high: float, least_step: float = 0.0) -> list[float]:
    """Round numbers from at most `low` to at least `high`."""
    rough = max((high - low) / 5, least_step) or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _plot(title: str, axis: str, lines: dict[str, list[Point]]) -> str:
    points = [point for line in lines.values() for point in line]
    xs = _ticks(min(p.x for p in points), max(p.x for p in points), 1 if axis == "pair" else 0)
    ys = _ticks(0, max(p.y for p in points))

    def across(x: float) -> str:
        return f"{LEFT + (x - xs[0]) / (xs[-1] - xs[0]) * (WIDTH - LEFT - RIGHT):.1f}"

    def down(y: float) -> str:
        return f"{HEIGHT - BOTTOM - y / ys[-1] * (HEIGHT - TOP - BOTTOM):.1f}"

    parts = [f'<text x="{(WIDTH + LEFT) / 2}" y="{HEIGHT - 3}">{axis}</text>']
    parts += [f'<text x="{across(x)}" y="{HEIGHT - BOTTOM + 16}">{x:g}</text>' for x in xs]
    for y in ys:
        parts.append(f'<path class="grid" d="M{LEFT} {down(y)}H{WIDTH - RIGHT}"/>')
        parts.append(f'<text class="y" x="{LEFT - 6}" y="{down(y)}">{y:g}</text>')
    for method, line in reversed(lines.items()):
        path = " ".join(f"{across(p.x)},{down(p.y)}" for p in line)
        dots = "".join(
            f'<circle cx="{across(p.x)}" cy="{down(p.y)}" r="{3 if len(line) < 60 else 1.5}">'
            f"<title>{escape(p.name[-80:])}: {p.y:.2f}</title></circle>"
            for p in line
        )
        parts.append(f'<g class="{method}"><polyline points="{path}"/>{dots}</g>')
    svg = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{"".join(parts)}</svg>'
    return f'<figure class="card"><figcaption>{title}</figcaption>{svg}</figure>'
