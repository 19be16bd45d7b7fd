import cv2
import numpy as np
import pytest

from stereo_depth_ros.image.borders import find_borders
from stereo_depth_ros.image.files import read_image
from test.wall import texture

WIDTH, HEIGHT = 400, 300
SCENE = texture(WIDTH, HEIGHT)
Y, X = np.indices((HEIGHT, WIDTH), np.float32)
U, V = X - WIDTH / 2, Y - HEIGHT / 2
SQUARE = (U**2 + V**2) / WIDTH**2
MAPS = {
    "straight": (X + 25, Y - 12),
    "wedge": (X - 0.08 * V, Y + 0.08 * U),
    "barrel": (X + 0.5 * SQUARE * U, Y + 0.5 * SQUARE * V),
    "pincushion": (X + (0.24 - 0.6 * SQUARE) * U, Y + (0.24 - 0.6 * SQUARE) * V),
}


@pytest.mark.parametrize("fill", [cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE], ids=["black", "smeared"])
@pytest.mark.parametrize("shape", MAPS)
@pytest.mark.parametrize("dimming", [1, 5])
def test_a_border_is_found_and_little_else(shape, fill, dimming):
    x, y = np.float32(MAPS[shape])
    border = (x < -1) | (x > WIDTH) | (y < -1) | (y > HEIGHT)
    found = find_borders(cv2.remap(SCENE // dimming, x, y, cv2.INTER_LINEAR, borderMode=fill))
    assert found[border].mean() > 0.97
    assert found[cv2.dilate(border.view(np.uint8), np.ones((11, 11))) == 0].mean() < 0.01


def test_walls_and_things_at_the_edge_are_no_border():
    rng = np.random.default_rng(0)
    grey = SCENE[..., 0]
    slats = 120 + 80 * np.sin(Y / 3)
    for level, noise in ((1, 1.5), (8, 0), (128, 0), (255, 0), (128, 2), (slats * (V < -60) + grey * (V >= -60), 2)):
        scene = cv2.GaussianBlur(np.where(X < 60, level, grey).astype(np.float32), (0, 0), 0.8)
        assert find_borders(rng.normal(scene, noise).clip(0, 255).astype(np.uint8)) is None
    assert find_borders(grey * ~((X < 40) & (np.abs(V) < 50))) is None


def test_real_cameras(data):
    for path in data.glob("oak_d/left/*.png"):
        found = find_borders(read_image(path))
        assert found[:18].all()
        assert found[:, -26:].all()
        assert not found[26:, :-36].any()
    paths = [*data.glob("rooms/left/*.png"), *data.glob("realsense_faro/right/*.png")]
    assert len(paths) == 30
    assert not [path for path in paths if find_borders(read_image(path)) is not None]
