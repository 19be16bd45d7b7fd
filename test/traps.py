"""Pairs that mislead a matcher. Each gives both views, the true disparity, and which pixels are the trap."""

import cv2
import numpy as np

from test.wall import texture

WIDTH, HEIGHT = 512, 256
X, Y = np.arange(WIDTH), np.arange(HEIGHT)[:, None]
ALL = np.ones((HEIGHT, WIDTH), bool)


def before(background, behind, solid, look, disparity, noise=1.0):
    """`solid(x)` and `look(x)` describe a flat thing by the left view's columns. `background` is wider than a view."""
    rng = np.random.default_rng(0)
    views = []
    for view in (0, 1):
        x = X + view * disparity
        wall = background[:, view * behind : view * behind + WIDTH]
        ideal = np.where((solid(x) & ALL)[..., None], look(x), wall).astype(np.float32)
        seen = cv2.GaussianBlur(ideal, (0, 0), 0.5) + rng.normal(0, noise, ideal.shape)
        views.append(seen.round().clip(0, 255).astype(np.uint8))
    trap = solid(X) & ALL
    return *views, np.where(trap, disparity, behind), trap


def wall(seed, contrast=1.0):
    return 128 + contrast * (texture(WIDTH + 128, HEIGHT, seed).astype(np.float32) - 128)


def fence(period=32, slat=13, tone=200, disparity=40, behind=5, contrast=1.0, rows=(0, HEIGHT)):
    tall = (rows[0] <= Y) & (rows[1] > Y)
    return before(wall(period, contrast), behind, lambda x: (x % period < slat) & tall, lambda x: tone, disparity)


def ribs(period=24, disparity=40, depth=50):
    return before(
        wall(0), 0, lambda x: x >= 0, lambda x: 120 + depth * np.sin(2 * np.pi * x / period)[:, None], disparity
    )


def tiles(period=32, disparity=40, tone=190):
    def look(x):
        return np.where((x % period < 3) | (Y % period < 3), 0.4 * tone, tone)[..., None]

    return before(wall(0), 0, lambda x: x >= 0, look, disparity)


def wallpaper(period=29, disparity=40):
    motif = wall(period)
    return before(wall(0), 0, lambda x: x >= 0, lambda x: motif[Y % period, x % period], disparity)


def rail(thickness=8, tone=200, disparity=40, behind=8, contrast=1.0):
    return before(wall(thickness, contrast), behind, lambda x: thickness > (Y - 37) % 75, lambda x: tone, disparity)


def poles(width=6, tone=200, disparity=24, behind=6, contrast=1.0):
    places = np.array([101, 190, 307, 428])[:, None]
    solid = lambda x: ((x >= places) & (x < places + width)).any(0)  # noqa: E731
    return before(wall(width, contrast), behind, solid, lambda x: tone, disparity)


def sky(tone=255, fade=0, disparity=20):
    """Above a skyline of blocks."""
    heights = np.random.default_rng(0).integers(100, 200, 20).repeat(45)
    above = np.broadcast_to(np.asarray(tone) - fade * (1 - Y / HEIGHT)[..., None], (HEIGHT, WIDTH + 128, 3))
    left, right, truth, town = before(above, 0, lambda x: heights[x] < Y, lambda x: wall(1)[:, x], disparity)
    return left, right, truth, ~town


def border(width=40, black=True, both=True, disparity=20):
    """On the right and at the top."""
    left, right, truth, _ = before(wall(2), disparity, lambda x: x < 0, lambda x: 0, 0)
    for view in (left, right)[: 1 + both]:
        view[:, -width:] = 0 if black else view[:, -width - 1 : -width]
        view[: width // 2] = 0 if black else view[width // 2]
    return left, right, np.full_like(truth, -100), (WIDTH - width <= X) | (width // 2 > Y)


def wrong_share(result, truth, trap):
    """Of the trap's pixels, those published over 10 % from their depth. Under 0.8 px counts as infinitely far."""
    wrong = np.abs(result.disparity - truth) > np.maximum(0.1 * truth, 0.8)
    return (result.valid & wrong)[trap].mean()
