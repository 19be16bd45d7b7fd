"""What stands in the scenes. Each function draws one random variant."""

import itertools
import math
from collections.abc import Callable

from stereo_depth_training.scenes.parts import BALL, BOX, CYLINDER, Builder

_CORNERS = tuple(itertools.product((-1, 1), repeat=2))


def _legs(b: Builder, x: float, z: float, height: float, thickest: float) -> None:
    rng = b.rng
    radius, splay = rng.log_uniform(0.005, thickest), 1 + rng.sometimes(0.5, rng.uniform(0, 0.5))
    if rng.chance(0.15):
        b.rod((0, 0, 0), (0, height, 0), 2 * radius)
        for i, k in _CORNERS:
            b.rod((0, 0.1, 0), (i * x, 0, k * z), radius)
        return
    form, brace, crossed = rng.choice([BOX, CYLINDER, b.tapered()]), rng.sometimes(0.5, rng.random()), rng.chance(0.5)
    for i, k in _CORNERS:
        b.rod((i * x, 0, k * z), (i * x / splay, height, k * z / splay), radius, form)
        if brace:
            other = 1 - brace if crossed else brace
            b.rod((i * x, brace * height, k * z), (-k * x / splay, other * height, i * z / splay), 0.6 * radius)


def table(b: Builder) -> None:
    rng = b.rng
    x, z, height, top = rng.uniform(0.25, 1), rng.uniform(0.2, 0.5), rng.uniform(0.35, 0.9), rng.uniform(0.008, 0.03)
    b.add((0, height, 0), (x, top, z), rng.choice([BOX, BOX, CYLINDER]))
    if rng.chance(0.5):
        b.add((0, height - 0.06, 0), (0.8 * x, 0.05, 0.8 * z), slot=1)
    _legs(b, 0.85 * x, 0.85 * z, height, 0.045)


def chair(b: Builder) -> None:
    rng = b.rng
    x, seat, back, lean = rng.uniform(0.18, 0.28), rng.uniform(0.4, 0.5), rng.uniform(0.15, 0.32), rng.uniform(0, 0.25)
    b.add((0, seat, 0), (x, rng.uniform(0.01, 0.05), x), b.rounded())
    _legs(b, x, x, seat, 0.022)
    if rng.chance(0.55):
        outline = b.outline() if rng.chance(0.15) else 0
        b.add((0, seat + back, x), (x, back, rng.uniform(0.01, 0.05)), b.rounded(), (0, lean, 0), outline=outline)
    else:
        bars, radius = rng.randint(2, 7), rng.uniform(0.006, 0.02)
        for bar in range(bars):
            across = x * (2 * bar / (bars - 1) - 1)
            b.rod((across, seat, x), (across, seat + 2 * back, x + lean * back), radius)
        for height in (2, 1.2)[: rng.randint(1, 2)]:
            b.add((0, seat + height * back, x + lean * back), (x, rng.uniform(0.015, 0.06), 0.012))
    if rng.chance(0.25):
        for side in (-x, x):
            b.rod((side, seat + 0.2, -x), (side, seat + 0.2, x), 0.018)
            b.rod((side, seat, -x), (side, seat + 0.2, -x), 0.012)


def sofa(b: Builder) -> None:
    rng = b.rng
    seats, width, z, foot = rng.randint(1, 3), rng.uniform(0.25, 0.4), rng.uniform(0.35, 0.6), rng.uniform(0.02, 0.2)
    x, back, arm, form = seats * width, rng.uniform(0.25, 0.4), rng.uniform(0.15, 0.3), b.rounded()
    _legs(b, x, 0.9 * z, foot, 0.03)
    b.add((0, foot + 0.1, 0), (x, 0.1, z))
    b.add((0, foot + back, z), (x, back, 0.09), b.rounded(), (0, rng.uniform(0, 0.2), 0))
    for side in (-x, x):
        b.add((side, foot + arm, 0), (0.09, arm, z), form)
    for seat in range(seats):
        across = (2 * seat + 1) * width - x
        b.add((across, foot + 0.27, -0.03), (0.98 * width, 0.07, z), form)
        if rng.chance(0.5):
            b.add((across, foot + 0.5, 0.5 * z), (0.2, 0.2, 0.07), (0.55, 0.55, 1, 0), b.tumbled(0.5), 2)


def shelf(b: Builder) -> None:
    rng = b.rng
    x, z, boards, step = rng.uniform(0.25, 0.8), rng.uniform(0.12, 0.25), rng.randint(3, 6), rng.uniform(0.22, 0.42)
    middle = (boards - 1) * step / 2
    if rng.chance(0.6):
        b.add((0, middle, z), (x, middle, 0.005))
        for side in (-x, x):
            b.add((side, middle, 0), (0.012, middle, z))
    else:
        _legs(b, x, z, 2 * middle, 0.02)
    for board in range(boards):
        b.add((0, board * step, 0), (x, 0.012, z))
        for _ in range(rng.randint(0, 4)):
            height, form = step * rng.uniform(0.15, 0.42), rng.choice([BOX, BOX, CYLINDER, BALL])
            half = rng.log_uniform(0.015, 0.12), height, z * rng.uniform(0.3, 0.9)
            b.add((rng.around(0.85 * x), board * step + height, 0), half, form, slot=rng.randint(1, 2))


def cabinet(b: Builder) -> None:
    rng = b.rng
    x, y, z = rng.uniform(0.2, 0.8), rng.uniform(0.25, 1), rng.uniform(0.15, 0.35)
    b.add((0, y, 0), (x, y, z))
    b.add((0, 2 * y, 0), (x + 0.02, 0.015, z + 0.02), slot=rng.randint(0, 1))
    columns, rows, handle = rng.randint(1, 2), rng.randint(1, 4), rng.log_uniform(0.012, 0.1)
    for column, line in itertools.product(range(columns), range(rows)):
        across, up = x * ((2 * column + 1) / columns - 1), y * (2 * line + 1) / rows
        b.add((across, up, -z), (x / columns - 0.01, y / rows - 0.01, 0.012))
        b.add((across, up, -z - 0.025), (handle, 0.01, 0.01), slot=1)


def lamp(b: Builder) -> None:
    rng = b.rng
    height, shade, reach = rng.uniform(0.4, 1.7), rng.uniform(0.08, 0.22), rng.sometimes(0.4, rng.uniform(0.1, 0.5))
    radius = rng.uniform(0.004, 0.02)
    b.add((0, 0.015, 0), (0.12, 0.015, 0.12), CYLINDER, slot=1)
    b.rod((0, 0, 0), (0, 0.8 * height, 0), radius)
    b.rod((0, 0.8 * height, 0), (reach, height, 0), radius)
    b.add((reach, height, 0), (shade, shade * rng.uniform(0.5, 1), shade), b.tapered())


def _crown(b: Builder, base: float, radius: float) -> None:
    rng = b.rng
    for _ in range(rng.randint(2, 7)):
        centre = rng.around(radius), base + radius * rng.uniform(0.5, 2), rng.around(radius)
        size, round_ = radius * rng.uniform(0.6, 1.2), rng.chance(0.5)
        half, form = (size, size, size * (0.6 if round_ else 0.002)), BALL if round_ else BOX
        b.add(centre, half, form, (rng.around(math.pi), rng.around(0.6), 0), outline=b.outline(foliage=True))
        b.rod((0, 0.7 * base, 0), centre, radius * rng.uniform(0.01, 0.04))


def plant(b: Builder) -> None:
    pot = b.rng.uniform(0.07, 0.2)
    b.add((0, pot, 0), (pot, pot, pot), b.tapered(), slot=2)
    _crown(b, 2 * pot, b.rng.uniform(0.12, 0.4))


def tree(b: Builder) -> None:
    trunk = b.rng.uniform(0.3, 3.5)
    b.rod((0, 0, 0), (0, trunk, 0), b.rng.uniform(0.05, 0.25))
    _crown(b, trunk, b.rng.uniform(0.6, 2))


def _balustrade(b: Builder, bars: int, step: float, rise: float, z: float) -> None:
    rng = b.rng
    radius, form, height = rng.uniform(0.006, 0.028), rng.choice([BOX, CYLINDER]), rng.uniform(0.7, 1.1)
    for bar in range(bars + 1):
        b.rod((bar * step, bar * rise, z), (bar * step, bar * rise + height, z), radius, form)
    for up in (height, 0.1)[: rng.randint(1, 2)]:
        b.rod((0, up, z), (bars * step, bars * rise + up, z), 0.03, form, 0)


def railing(b: Builder) -> None:
    _balustrade(b, b.rng.randint(4, 24), b.rng.uniform(0.07, 0.2), 0, 0)


def stairs(b: Builder) -> None:
    rng = b.rng
    steps, rise, z, closed = rng.randint(4, 10), rng.uniform(0.15, 0.21), rng.uniform(0.35, 0.6), rng.chance(0.7)
    for step in range(1, steps + 1):
        b.add((0.26 * step - 0.02, rise * step, 0), (0.15, 0.018, z + 0.02))
        if closed:
            b.add((0.26 * step, rise * step / 2, 0), (0.13, rise * step / 2, z), slot=2)
    _balustrade(b, 2 * steps, 0.13, rise / 2, rng.choice([-z, z]))


def vessel(b: Builder) -> None:
    rng = b.rng
    top = 0.0
    for _ in range(rng.randint(1, 3)):
        radius, height = rng.log_uniform(0.015, 0.1), rng.uniform(0.02, 0.09)
        form = rng.choice([CYLINDER, (1, 0.6, 1, 0), b.tapered(), b.rounded()])
        b.add((0, top + height, 0), (radius, height, radius), form, slot=rng.randint(0, 1))
        top += 1.9 * height
    if rng.chance(0.4):
        b.rod((0, top / 2, 0), (0.12, top * rng.uniform(0.5, 1.8), 0), rng.uniform(0.003, 0.01))


def heap(b: Builder) -> None:
    """Cloth, a bag, a person or a rock."""
    rng = b.rng
    tall, long = rng.log_uniform(0.1, 0.7), rng.uniform(1, 4)
    for _ in range(rng.randint(3, 16)):
        size = rng.uniform(0.04, 0.16)
        centre = rng.around(0.2), tall * rng.uniform(0, 2), rng.around(0.15)
        b.add(
            centre, (size, size * long, size * rng.uniform(0.5, 1)), BALL, b.tumbled(2 / long), rng.randint(0, 3) // 3
        )


def machine(b: Builder) -> None:
    """Blocks, wheels and struts, like a bicycle or a tool."""
    rng = b.rng
    for _ in range(rng.randint(4, 18)):
        start, end = ((rng.around(0.5), rng.uniform(0, 0.8), rng.around(0.2)) for _ in range(2))
        slot, size = rng.randint(0, 2), rng.log_uniform(0.03, 0.3)
        if rng.chance(0.5):
            b.rod(start, end, rng.log_uniform(0.004, 0.035), slot=slot)
        elif rng.chance(0.3):
            b.add(start, (size, size, 0.002), angles=b.tumbled(0.5), slot=slot, outline=b.outline())
        else:
            half = [size * rng.uniform(0.2, 0.8) for _ in range(3)]
            b.add(start, half, rng.choice([BOX, CYLINDER, BALL, b.rounded()]), b.tumbled(), slot)


def cable(b: Builder) -> None:
    rng = b.rng
    radius, point, heading = rng.log_uniform(0.003, 0.02), [0.0, 0.0, 0.0], b.tumbled(0.12)
    for _ in range(rng.randint(4, 14)):
        heading = [step + turn for step, turn in zip(heading, b.tumbled(0.05), strict=True)]
        start, point = point, [place + step for place, step in zip(point, heading, strict=True)]
        b.rod(start, point, radius, slot=0)


def panel(b: Builder) -> None:
    """A picture, a door or a window."""
    rng = b.rng
    x, y, bar = rng.log_uniform(0.12, 0.8), rng.log_uniform(0.15, 1), rng.log_uniform(0.008, 0.05)
    depth = rng.uniform(0.01, 0.04)
    b.add((0, 0, 0), (x, y, 0.005))
    columns, rows = rng.choice([1, 1, 2, 3]), rng.choice([1, 1, 2, 3])
    for column in range(columns + 1):
        b.add((x * (2 * column / columns - 1), 0, 0), (bar, y + bar, depth), slot=1)
    for line in range(rows + 1):
        b.add((0, y * (2 * line / rows - 1), 0), (x, bar, 0.9 * depth), slot=1)


def curtain(b: Builder) -> None:
    rng = b.rng
    fold, y = rng.uniform(0.03, 0.08), rng.uniform(0.5, 1.2)
    for number in range(rng.randint(4, 14)):
        b.add((1.6 * fold * number, y, rng.around(0.02)), (fold, y, 0.7 * fold), CYLINDER, b.tumbled(0.02))


def car(b: Builder) -> None:
    rng = b.rng
    x, z, body, cabin = rng.uniform(0.8, 1), rng.uniform(1.8, 2.6), rng.uniform(0.3, 0.5), rng.uniform(0.45, 0.7)
    b.add((0, 0.25 + body, 0), (x, body, z), (0.42, 0.42, 0.42, 0))
    b.add((0, 0.2 + 2 * body, 0.2), (0.88 * x, cabin, 0.7 * z), (0.35, 0.7, 0.9, 0), slot=2)
    b.add((0, 0.18 + 2 * body + cabin, 0.2), (0.75 * x, 0.04, 0.38 * z), b.rounded())
    for i, k in _CORNERS:
        b.add((0.9 * i * x, 0.32, 0.62 * k * z), (0.11, 0.32, 0.32), (0, 1, 1, 0), slot=1)
        b.add((0.65 * i * x, 0.3 + body, 0.96 * k * z), (0.18, 0.07, 0.07), slot=1)


def sleek_car(b: Builder) -> None:
    """Every panel is curved, and so bends what it mirrors."""
    rng = b.rng
    x, z, body, cabin = rng.uniform(0.8, 1), rng.uniform(1.9, 2.5), rng.uniform(0.35, 0.5), rng.uniform(0.5, 1)
    b.add((0, 0.2 + body, 0), (x, body, z), (rng.uniform(0.5, 0.95), rng.uniform(0.3, 0.7), rng.uniform(0.4, 0.8), 0))
    middle, length = (0, 0.1 + 2 * body, rng.around(0.3)), z * rng.uniform(0.6, 0.85)
    b.add(middle, (0.85 * x, cabin, length), (rng.uniform(0.5, 0.9), rng.uniform(0.6, 0.95), 0.95, 0), slot=2)
    for i, k in _CORNERS:
        b.add((0.85 * i * x, 0.32, 0.6 * k * z), (0.11, 0.32, 0.32), (0, 1, 1, 0), slot=1)
        b.add((0.55 * i * x, 0.3 + body, 0.93 * k * z), (0.18, 0.07, 0.1), BALL, slot=1)


def sign(b: Builder) -> None:
    rng = b.rng
    height, size = rng.uniform(0.8, 6), rng.uniform(0.1, 0.5)
    b.rod((0, 0, 0), (0, height, 0), rng.uniform(0.025, 0.12))
    b.add((0, height, -0.1), (size, size * rng.uniform(0.4, 1.5), 0.02), rng.choice([BOX, (1, 1, 0, 0)]))


def solid(b: Builder) -> None:
    half = [b.rng.uniform(0.08, 0.35) for _ in range(3)]
    b.add((0, 0, 0), half, b.rng.choice([BOX, BOX, CYLINDER, BALL, b.rounded(), b.tapered()]))


def cut_out(b: Builder) -> None:
    depth, form = (0.001, BOX) if b.rng.chance(0.7) else (0.2, b.rng.choice([CYLINDER, BALL]))
    b.add((0, 0, 0), (0.35, b.rng.uniform(0.2, 0.5), depth), form, outline=b.outline())


def box(b: Builder) -> None:
    b.add((0, 0, 0), (1, 1, 1))


def cylinder(b: Builder) -> None:
    b.add((0, 0, 0), (1, 1, 1), CYLINDER)


SHAPES: dict[str, Callable[[Builder], None]] = {
    maker.__name__: maker
    for maker in (
        *(table, chair, sofa, shelf, cabinet, lamp, plant, tree, railing, stairs, vessel, heap, machine, cable),
        *(panel, curtain, car, sign, solid, cut_out, box, cylinder, sleek_car),
    )
}
