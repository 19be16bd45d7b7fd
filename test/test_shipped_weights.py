"""What the model card promises of the shipped weights, on a real scene that training never saw, and on traps."""

import cv2
import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.evaluation.cloud_metrics import score_cloud
from stereo_depth_ros.evaluation.metrics import score
from test import traps
from test.wall import texture

RANGE = 64
LEFT, RIGHT, TRUTH = (np.ascontiguousarray(part[120:376, 150:662]) for part in stereo_motorcycle())
TRUTH = np.where(np.isfinite(TRUTH), TRUTH, np.nan)


@pytest.fixture(scope="module", params=["default", "fast"])
def matcher(request):
    with StereoMatcher(request.param, RANGE, threads=1, backend="cpu") as matcher:
        yield matcher


def noisy(image, deviation, seed):
    return np.clip(image + np.random.default_rng(seed).normal(0, deviation, LEFT.shape), 0, 255).astype(np.uint8)


def picture(seed, margin=0):
    return texture(LEFT.shape[1] + margin, LEFT.shape[0], seed)


NO_ANSWER = {
    "black": lambda: (noisy(0, 0, 0), noisy(0, 0, 1)),
    "darkness": lambda: (noisy(4, 3, 0), noisy(4, 3, 1)),
    "white": lambda: (noisy(255, 0, 0), noisy(255, 0, 1)),
    "glare": lambda: (noisy(252, 2, 0), noisy(252, 2, 1)),
    "left lens covered": lambda: (noisy(20, 2, 0), RIGHT),
    "right lens covered": lambda: (LEFT, noisy(20, 2, 1)),
    "swapped": lambda: (RIGHT, LEFT),
    "unrelated": lambda: (LEFT, RIGHT[::-1, ::-1].copy()),
    "wall just too near": lambda: (picture(0, 68)[:, :-68].copy(), picture(0, 68)[:, 68:].copy()),
    "wall far too near": lambda: (picture(0, 150)[:, :-150].copy(), picture(0, 150)[:, 150:].copy()),
}


@pytest.mark.parametrize("case", NO_ANSWER)
def test_next_to_nothing_is_published_where_there_is_no_right_answer(matcher, case):
    result = matcher.match(*NO_ANSWER[case]())
    assert result.valid.mean() <= 0.03
    assert np.isfinite(result.disparity).all()


@pytest.mark.parametrize("disparity", [72, 100, 160])
@pytest.mark.parametrize("width", [12, 40, 160])
@pytest.mark.parametrize("plain", [False, True])
def test_an_obstacle_nearer_than_the_range_is_not_reported_as_far(matcher, disparity, width, plain):
    left, right = LEFT.copy(), RIGHT.copy()
    rows, columns = slice(40, 200), slice(260, 260 + width)
    look = (90, 110, 140) if plain else picture(1)[rows, columns]
    left[rows, columns] = right[rows, 260 - disparity : 260 - disparity + width] = look
    assert matcher.match(noisy(left, 1, 0), noisy(right, 1, 1)).valid[rows, columns].mean() <= 0.03


@pytest.mark.parametrize(("across", "down"), [(0, 0), (0.005, 0), (0.03, 0.02), (-0.08, 0), (0, 0.2)])
def test_a_plane_stays_a_plane(matcher, across, down):
    rows, columns = np.indices(TRUTH.shape, np.float32)
    truth = 31.3 + across * (columns - 256) + down * (rows - 128)
    right = picture(2)
    left = cv2.remap(
        right, (columns - truth).astype(np.float32), rows, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT
    )
    result = matcher.match(noisy(left, 1, 0), noisy(right, 1, 1))
    inner = np.s_[8:-8, 72:-8]
    assert result.valid[inner].mean() > 0.99
    assert np.sqrt(np.mean((result.disparity - truth)[inner] ** 2)) < 0.15


def test_grey_is_nearly_as_good_as_colour(matcher):
    colour = score(matcher.match(LEFT, RIGHT).disparity, TRUTH)
    grey = score(matcher.match(*(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in (LEFT, RIGHT))).disparity, TRUTH)
    assert grey["bad2"] < 1.15 * colour["bad2"]


TRAPS = {
    "thin bright rail": lambda: traps.rail(6, 200),
    "thick rail of the wall's tone": lambda: traps.rail(12, 130),
    "rail before a faint wall": lambda: traps.rail(8, 110, contrast=0.3),
    "bright poles": lambda: traps.poles(6, 200),
    "dark poles": lambda: traps.poles(8, 40),
    "plain fence": traps.fence,
    "wide fence": lambda: traps.fence(48, 20),
    "thin dark slats": lambda: traps.fence(32, 6, 50),
    "low fence": lambda: traps.fence(33, 6, 103, 49, 9, 0.6, rows=(60, 110)),
    "fine fence": lambda: traps.fence(12, 6, 128, 30),
    "fence before a faint wall": lambda: traps.fence(32, 5, 230, 45, contrast=0.3),
    "piece of fence": lambda: traps.before(
        traps.wall(3), 5, lambda x: (x % 32 < 13) & (x // 192 == 1), lambda x: 200, 40
    ),
    "poles of a faint wall's tone": lambda: traps.poles(6, 125, contrast=0.3),
    "corrugated wall": traps.ribs,
    "finely corrugated wall": lambda: traps.ribs(10, depth=15),
    "small tiles": lambda: traps.tiles(12),
    "large tiles": lambda: traps.tiles(50),
    "white sky": traps.sky,
    "blue sky": lambda: traps.sky((140, 180, 240), 40),
    "black borders": traps.border,
}


@pytest.mark.parametrize("case", TRAPS)
def test_at_most_a_tenth_of_a_trap_is_published_at_a_wrong_depth(matcher, case):
    left, right, truth, trap = TRAPS[case]()
    assert traps.wrong_share(matcher.match(left, right), truth, trap) <= 0.1


def fence(period, duty, *setting):
    return traps.fence(period, round(period * duty), *setting)


def painted_on(period, duty, tone, before, behind, contrast):
    """One period too far, the slats lie just `before` the wall, where both images show nothing against it."""
    return fence(period, duty, tone, period + behind + before, behind, contrast)


SETTING = (20, 240), (16, 60), (2, 10), (0.15, 1.0)
"""The limits of a thing's tone and disparity, and of its background's disparity and contrast."""
VARIED = {
    "fence": (fence, (10, 60), (0.2, 0.7), *SETTING),
    "fence that looks painted on": (painted_on, (30, 50), (0.1, 0.4), SETTING[0], (0, 6), *SETTING[2:]),
    "rail": (traps.rail, (6, 24), *SETTING),
    "poles": (traps.poles, (6, 13), *SETTING),
    "tiles": (traps.tiles, (8, 64), (12, 60), (60, 240)),
    "ribs": (traps.ribs, (8, 60), (12, 60), (8, 70)),
    "wallpaper": (traps.wallpaper, (10, 60), (12, 60)),
    "sky": (traps.sky, (150, 256), (0, 50), (8, 50)),
}


@pytest.mark.parametrize("kind", VARIED)
def test_that_also_holds_for_twelve_random_variants(matcher, kind):
    trap, *limits = VARIED[kind]
    rng = np.random.default_rng(7)
    for _ in range(12):
        drawn = [(rng.uniform if isinstance(low, float) else rng.integers)(low, high) for low, high in limits]
        left, right, truth, pixels = trap(*drawn)
        assert traps.wrong_share(matcher.match(left, right), truth, pixels) <= 0.1, drawn


@pytest.mark.parametrize(("behind", "disparity"), [(11, 14), (8, 10), (20, 23)])
def test_an_edge_two_or_three_pixels_deep_has_no_veil(matcher, behind, disparity):
    def boards(x):
        return (x % 150 > 80) & (traps.Y % 128 > 50)

    left, right, truth, _ = traps.before(traps.wall(3), behind, boards, lambda x: traps.wall(4)[:, x], disparity)
    result = matcher.match(left, right)
    rig = StereoRig(traps.WIDTH, traps.HEIGHT, 450, 450, 256, 128, 256, 0.075)
    depths = (np.where(valid, 33.75 / d, np.nan) for d, valid in ((result.disparity, result.valid), (truth, True)))
    scores = score_cloud(*(depth.astype(np.float32) for depth in depths), rig)
    assert scores["covered"] > 80 and scores["wrong"] < 0.3 and scores["veil"] < 5, scores
