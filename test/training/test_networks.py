from typing import get_args

import pytest
import torch
from safetensors.torch import save_file
from stereo_depth_training.batch import NO_LABEL, Batch
from stereo_depth_training.estimators import ESTIMATORS
from stereo_depth_training.losses import Kind, Loss
from stereo_depth_training.networks import NETWORKS, build_network
from stereo_depth_training.networks.layers import PyramidPooling
from stereo_depth_training.networks.sspcvnet import FeatureFusion
from stereo_depth_training.networks.volume import concatenation_volume, upsample_volume
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from stereo_depth_ros.errors import ModelError, SettingsError
from test.training.pairs import box_batch

NARROW = 0.125


def parameters(network):
    return sum(weight.numel() for weight in network.parameters())


@pytest.mark.parametrize(
    ("name", "count"),
    [("psmnet-basic", 3_672_896), ("psmnet-hourglass", 5_224_768), ("gcnet", 2_845_408), ("pdsnet", 2_217_717)],
)
def test_the_published_sizes(name, count):
    with torch.device("meta"):
        assert parameters(build_network(name)) == count
        assert parameters(build_network(name, width=0.5)) == pytest.approx(count / 4, rel=0.02)


def test_sspcvnet_has_a_whole_resnet50():
    with torch.device("meta"):
        network = build_network("sspcvnet")
    assert parameters(network.backbone) == 25_557_032 - (2048 * 1000 + 1000)
    assert parameters(network) == 31_136_275


def test_the_small_backbone_is_three_stages_of_resnet18_at_any_width(tmp_path):
    source, target = (build_network("sspcvnet", width=width, backbone="resnet18").backbone for width in (NARROW, 0.25))
    last_stage, classifier = 8_393_728, 512 * 1000 + 1000
    assert parameters(target) == 11_689_512 - last_stage - classifier
    save_file({**source.state_dict(), "layer4.0.bn1.bias": torch.zeros(512)}, tmp_path / "model.safetensors")
    target.load_imagenet(str(tmp_path))
    assert torch.equal(target.layer3[0].downsample[0].weight, source.layer3[0].downsample[0].weight)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_takes_every_loss_and_estimator(name):
    network, batch = build_network(name, width=NARROW), box_batch()
    for kind in get_args(Kind):
        network.zero_grad()
        sum(network(batch, Loss(kind)).values()).backward()
        assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())
    for estimator in ESTIMATORS.values():
        prediction = network.eval().predict(batch.left, batch.right, torch.arange(64.0), estimator)
        assert prediction.disparity.shape == prediction.confidence.shape == batch.truth.shape
        assert 0 <= prediction.confidence.min() <= prediction.confidence.max() <= 1
        assert torch.allclose(prediction.probability.sum(1), torch.ones(()))
        assert prediction.probability.shape[1] == len(prediction.bins)


def test_the_volume_pairs_each_left_pixel_with_the_right_one_at_its_disparity():
    features = torch.randn(4, 3, 2, 7)
    expected = torch.zeros(2, 6, 9, 2, 7)
    for shift in range(9):
        for x in range(shift, 7):
            expected[:, :, shift, :, x] = torch.cat([features[:2, :, :, x], features[2:, :, :, x - shift]], 1)
    assert torch.equal(concatenation_volume(features, torch.arange(36.0), 4), expected)


@pytest.mark.parametrize("factor", [2, 4])
def test_upsampling_is_trilinear(factor):
    volume = torch.randn(2, 3, 4, 5, 6)
    expected = functional.interpolate(volume, scale_factor=factor, mode="trilinear")
    assert torch.allclose(upsample_volume(volume, factor), expected, atol=1e-5)


def test_pooling_windows_that_overhang_the_image_see_only_the_image():
    pooling = PyramidPooling(1, 1)
    pooling.branches = torch.nn.ModuleList(torch.nn.Identity() for _ in pooling.WINDOWS)
    features = torch.rand(1, 1, 13, 21)
    assert torch.allclose(pooling(features)[0, -1], features.mean())
    assert torch.allclose(pooling(features)[0, 0, -1, -1], features[..., 8:, 16:].mean())


def test_fusion_scales_one_volume_by_the_pooled_sum_and_adds_the_other():
    fusion, upsampled, other = FeatureFusion(4, True), torch.randn(1, 4, 2, 3, 3), torch.randn(1, 4, 2, 3, 3)
    first, _, second, _ = fusion.attention
    weights = second(first((upsampled + other).flatten(2).mean(2)).relu()).sigmoid()
    assert torch.allclose(fusion(upsampled, other), upsampled * weights.view(1, 4, 1, 1, 1) + other, atol=1e-6)


@pytest.mark.parametrize("switch", ["semantic", "pyramid", "fusion"])
def test_an_ablation_switch_removes_its_part(switch):
    full, without = (build_network("sspcvnet", width=NARROW, **{switch: on}) for on in (True, False))
    assert parameters(without) < parameters(full)
    terms = without(box_batch(), Loss())
    assert ("segmentation" in terms) == ("boundary" in terms) == (switch != "semantic")


@pytest.mark.parametrize(
    ("backbone", "dilation", "stride"),
    [("resnet50", True, 8), ("resnet50", False, 32), ("resnet18", True, 8), ("resnet18", False, 16)],
)
def test_dilation_keeps_the_deep_features_at_an_eighth(backbone, dilation, stride):
    network = build_network("sspcvnet", width=NARROW, dilation=dilation, backbone=backbone)
    _, deep = network.backbone(torch.rand(2, 3, 64, 128))
    assert deep.shape[2:] == (64 // stride, 128 // stride)


@pytest.mark.parametrize(("count", "images"), [(1, 2), (3, 3)])
def test_the_first_phase_runs_the_right_view_only_for_a_batch_of_one(count, images):
    network, one, seen = build_network("sspcvnet", width=NARROW), box_batch(), []
    batch = Batch(*(part[:1].repeat(count, 1, 1, 1) for part in one[:4]), one.disparity_range)
    network.backbone.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    network.segmentation_only = True
    terms = network(batch, Loss())
    assert (list(terms), seen) == (["segmentation"], [images]) and terms["segmentation"] > 0


@pytest.mark.parametrize("name", ["psmnet-basic", "psmnet-hourglass", "gcnet", "pdsnet", "sspcvnet"])
def test_a_published_network_neither_uploads_nor_reads_back_during_a_step(name):
    """Either makes the host wait for a GPU."""
    network, batch, operations = build_network(name, width=NARROW), box_batch(), set()

    class Recorded(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            operations.add(operation.__name__.partition(".")[0])
            return operation(*arguments, **options or {})

    with Recorded():
        sum(network(batch, Loss("mixture", class_balance=0.5)).values()).backward()
    assert "convolution_backward" in operations
    assert not {"lift_fresh", "_local_scalar_dense", "nonzero", "masked_select", "equal"} & operations


@pytest.mark.parametrize("joint", [True, False])
def test_only_joint_training_lets_disparity_train_the_semantic_head(joint):
    network = build_network("sspcvnet", width=NARROW, joint=joint)
    network(box_batch(), Loss())["disparity"].backward()
    assert (network.head.features[0].weight.grad is not None) == joint


def test_alpha_shares_the_loss_with_the_boundary_only_where_there_are_labels():
    network, batch = build_network("sspcvnet", width=NARROW), box_batch()
    labelled = network(batch, Loss())
    unlabelled = network(batch._replace(labels=torch.full_like(batch.labels, NO_LABEL)), Loss())
    assert labelled["disparity"].item() == pytest.approx(0.9 * unlabelled["disparity"].item())
    assert labelled["boundary"] > 0 == unlabelled["boundary"] == unlabelled["segmentation"]
    assert "boundary" not in build_network("sspcvnet", width=NARROW, alpha=1)(batch, Loss())


def test_imagenet_weights_load_from_a_folder(tmp_path):
    source, target = (build_network("sspcvnet", width=NARROW).backbone for _ in range(2))
    save_file({**source.state_dict(), "fc.bias": torch.zeros(1000)}, tmp_path / "model.safetensors")
    target.load_imagenet(str(tmp_path))
    assert torch.equal(target.layer4[2].conv3.weight, source.layer4[2].conv3.weight)
    with pytest.raises(ModelError, match="do not fit the network's backbone"):
        build_network("sspcvnet", width=0.25).backbone.load_imagenet(str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(ModelError, match="cannot be read"):
        target.load_imagenet(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("psmnet", {}, "psmnet-basic"),
        ("gcnet", {"pyramid": False}, "no option 'pyramid'"),
        ("gcnet", {"width": 0}, "width"),
        ("sspcvnet", {"width": 0.5, "pretrained": "timm/resnet50.a1_in1k"}, "only width 1"),
    ],
)
def test_a_network_that_cannot_be_built_says_why(name, options, cause):
    with pytest.raises(SettingsError, match=cause):
        build_network(name, **options)
