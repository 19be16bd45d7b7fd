from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from stereo_depth_training.batch import Crop
from stereo_depth_training.scenes.atlas import make_atlas
from stereo_depth_training.scenes.camera import add_borders
from stereo_depth_training.scenes.chance import Rng
from stereo_depth_training.scenes.layout import Scene
from stereo_depth_training.scenes.mixture import Mixture
from stereo_depth_training.scenes.parts import make_stock
from stereo_depth_training.scenes.records import Label
from stereo_depth_training.scenes.render import Renderer
from stereo_depth_training.scenes.shapes import SHAPES
from stereo_depth_training.scenes.source import SceneSource
from stereo_depth_training.scenes.textures import PHOTOGRAPHS, make_textures

from stereo_depth_ros.errors import DataError

CPU = torch.device("cpu")
CROPS = [Crop(32, 96, 32), Crop(64, 64, 16)]
SIZE = Crop(48, 160, 32)


@pytest.fixture(scope="module")
def tools():
    atlas, planes = make_atlas(16, None, 0)
    stock, parts = make_stock(SHAPES, 4, atlas.outlines, 0)
    return Mixture(0, atlas, stock), Renderer(parts, planes, CPU)


def level(layouts):
    for layout in layouts:
        layout.scene["drift"] = 0
    return layouts


@pytest.fixture(scope="module")
def scenes(tools):
    mixture, render = tools
    return render(level(mixture.lay_out(SIZE, range(24), 0)), SIZE.height, SIZE.width)


def test_a_post_before_a_wall_has_the_disparities_and_the_width_of_its_geometry(tools):
    mixture, render = tools
    scene = Scene(Rng(0), mixture.stock, mixture.atlas, SIZE)
    scene.focal, scene.cx, scene.cy, scene.baseline = 400, 80, 24, 0.1
    scene.hang_lamp((0, 1, 0), 2)
    scene.put(scene.shape("box"), (0, 0, 5.1), (9, 9, 0.1), label=Label.WALL)
    scene.put(scene.shape("cylinder"), (0.05, 0, 2.1), (0.1, 9, 0.1))
    views = render(level([scene.finish()]), SIZE.height, SIZE.width)
    left, right = views.disparity[0, :, 0, 24]
    assert (left[0], left[80], right[61]) == pytest.approx((8, 20, 20), abs=0.01)
    assert (views.labels[0, 0, 0, 24] == Label.THING).nonzero().flatten().tolist() == list(range(61, 100))


def thumbnails(mixture, render, count):
    """Of 512×256 scenes with a range of 128, at 1/32 of that."""
    layouts = mixture.lay_out(Crop(256, 512, 128), range(count), 0)
    for layout in layouts:
        for name in ("focal", "cx", "cy"):
            layout.scene[name] /= 32
    return render(level(layouts), 8, 16)


def test_every_layout_is_finite_and_few_are_nearer_than_the_range(tools):
    views = thumbnails(*tools, 300)
    assert views.images.isfinite().all() and (views.disparity >= 0).all()
    assert views.labels.unique().tolist() == list(Label)
    assert (32 * views.disparity > 128).float().mean() < 0.03
    assert 0.25 < (32 * views.disparity < 30).float().mean() < 0.7


def test_homes_show_floor_wall_and_furniture_together_and_have_a_small_cameras_disparities(tools):
    mixture, render = tools
    usual, homes = (thumbnails(replace(mixture, homes=share), render, 200) for share in (0, 1))

    def whole_rooms(views):
        seen = [(views.labels == label).flatten(1).float().mean(1) for label in range(Label.FURNITURE + 1)]
        return ((seen[Label.GROUND] > 0.1) & (seen[Label.WALL] > 0.1) & (seen[Label.FURNITURE] > 0.1)).float().mean()

    assert homes.images.isfinite().all() and (32 * homes.disparity > 128).float().mean() < 0.03
    assert whole_rooms(homes) > 1.5 * whole_rooms(usual)
    assert homes.disparity.median() < 0.75 * usual.disparity.median()


def test_in_traffic_near_cars_show_what_they_mirror_and_keep_their_own_depth(tools):
    mixture, render = tools

    def without_mirrors(layouts, *size):
        for layout in layouts:
            layout.materials["mirror"] = 0
        return render(layouts, *size)

    shiny, matte = (thumbnails(replace(mixture, traffic=1), renderer, 100) for renderer in (render, without_mirrors))
    cars, mirrored = shiny.labels == Label.THING, (shiny.images - matte.images).mean(2, keepdim=True)
    assert torch.equal(shiny.disparity, matte.disparity) and (32 * shiny.disparity > 128).float().mean() < 0.03
    assert cars.float().mean() > 0.2 and mirrored[cars].mean() > max(0.05, 3 * mirrored[~cars].mean())


def seen_from_the_left(right, disparity):
    rows, columns = np.indices(disparity.shape, np.float32)
    return cv2.remap(right, columns - disparity, rows, cv2.INTER_LINEAR, borderValue=np.nan)


def test_both_cameras_see_a_point_at_one_disparity_unless_something_nearer_hides_it(scenes):
    for left, right in scenes.disparity[:, :, 0].numpy():
        nearer = seen_from_the_left(right, left) - left
        nearer = nearer[np.isfinite(nearer)]
        assert np.median(np.abs(nearer)) < 0.01
        # Only at outlines, where the interpolation mixes two surfaces, can the right camera seem to see through one.
        assert np.mean(nearer < -0.5) < 0.08


def test_the_views_match_best_at_the_true_disparity(scenes):
    def unlikeness(offset):
        errors = []
        for (left, right), (truth, other) in zip(
            scenes.images[:, :, 1].float().numpy(), scenes.disparity[:, :, 0].numpy(), strict=True
        ):
            visible = np.abs(seen_from_the_left(other, truth) - truth) < 0.05
            errors.append(np.nanmean(np.abs(seen_from_the_left(right, truth + offset) - left)[visible]))
        return np.mean(errors)

    assert unlikeness(0) < min(unlikeness(-0.25), unlikeness(0.25))


def test_scenes_have_depth_edges(scenes):
    assert 0.002 < (scenes.disparity.diff().abs() > 2).float().mean() < 0.1


def test_a_whole_scene_is_a_room_or_a_street_with_a_wide_view(tools):
    mixture, render = tools
    layouts = replace(mixture, whole_scenes=True).lay_out(Crop(48, 80, 32), range(12), 0)
    assert all(layout.scene["cx"] == 40 and 40 <= layout.scene["focal"] <= 76 for layout in layouts)
    assert (render(layouts, 48, 80).labels == Label.GROUND).flatten(1).any(1).sum() >= 10


def test_a_batch_depends_on_the_seed_and_the_step_alone():
    running, resumed, other = (SceneSource(CROPS, 2, seed, CPU, tiles=8) for seed in (0, 0, 1))
    batch = [running.batch(step) for step in range(6)][-1]
    torch.testing.assert_close(batch[:4], resumed.batch(5)[:4], rtol=0, atol=0, equal_nan=True)
    assert not torch.equal(batch.left, other.batch(5).left)
    assert (batch.left.shape, batch.disparity_range) == ((2, 3, 64, 64), 16)


def test_crops_keep_their_truth_through_mirroring():
    batch = SceneSource([Crop(64, 160, 32)], 24, 0, CPU, tiles=8, unanswerable=0).batch(0)
    assert batch.left.min() >= 0 and batch.left.max() <= 255 and torch.equal(batch.left, batch.left.round())

    def detail(images):
        return [image - cv2.blur(image, (7, 7)) for image in images.mean(1).numpy()]

    def unlikeness(offset):
        pairs = zip(detail(batch.left), detail(batch.right), batch.truth[:, 0].clamp(max=500).numpy(), strict=True)
        return np.array([np.nanmedian(np.abs(seen_from_the_left(r, t + offset) - left)) for left, r, t in pairs])

    assert np.mean(unlikeness(0) < np.minimum(unlikeness(-2), unlikeness(2))) > 0.8


def test_unanswerable_pairs_are_marked():
    def marked(share):
        return SceneSource(CROPS[:1], 24, 0, CPU, tiles=8, unanswerable=share).batch(0).truth.isinf().float().mean()

    assert marked(0) < 0.1 and marked(1) > 0.5


def test_no_benchmark_image_is_a_texture():
    assert not [name for name in PHOTOGRAPHS if "motorcycle" in name]


def test_a_folder_of_pictures_becomes_textures(tmp_path):
    with pytest.raises(DataError, match="holds no pictures"):
        make_atlas(8, tmp_path, 0)
    green = np.zeros((400, 400, 3), np.uint8)
    green[..., 1] = np.random.default_rng(0).integers(0, 255, (400, 400))
    for number in range(12):
        cv2.imwrite(str(tmp_path / f"{number}.PNG"), green)
    spread = np.std(make_textures(16, tmp_path, np.random.default_rng(0)), (1, 2))
    assert ((spread[:, 0] == 0) & (spread[:, 1] > 10)).any()


def test_a_border_is_black_or_smeared_and_nothing_else_changes():
    pairs = torch.rand(16, 2, 3, 64, 96) + 1
    bordered, outside = add_borders(np.random.default_rng(0), pairs, 1)
    assert torch.equal((bordered != pairs)[:, 0].any(1, keepdim=True), outside)
    assert 0.02 < outside.float().mean() < 0.4 and 0 < (bordered == 0).flatten(1).any(1).sum() < 16
