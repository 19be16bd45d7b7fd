import numpy as np
import pytest
import torch
from stereo_depth_training.analysis.measures import measure
from stereo_depth_training.checkpoint import load_checkpoint
from stereo_depth_training.data.frames import Frames
from stereo_depth_training.estimators import single_modal
from stereo_depth_training.export import export
from stereo_depth_training.losses import Loss
from stereo_depth_training.networks import NETWORKS
from stereo_depth_training.networks.volume import usual_threshold
from stereo_depth_training.trainer import train

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError, ModelError
from stereo_depth_ros.inference.model_file import load_model
from stereo_depth_ros.pipeline import Pipeline
from stereo_depth_ros.settings import Settings
from test.training.pairs import FAR, NEAR, box_pair, write_pairs
from test.training.runs import stereo_train, tiny

FOCAL, BASELINE = 100.0, 0.1


@pytest.fixture(autouse=True)
def own_engine_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("STEREO_DEPTH_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_narrowed_network_overfits_a_pair_exports_builds_and_runs_in_the_pipeline(name, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    width, searched = (128, 64) if name == "pdsnet" else (64, 32)
    pairs = write_pairs(tmp_path / "pairs", 1, 64, width)
    recipe = tiny(
        pairs,
        {"crops": [{"height": 64, "width": width, "disparity_range": searched}], "batch_size": 1, "augment": False},
        network={"name": name, "width": 0.125},
        optimizer={"rate": 0.01},
        schedule={"steps": 100 if name == "sspcvnet" else 60, "decay": 40},
    )
    train(recipe, tmp_path / "run")
    engine = ["--no-int8", "--engine", "--target", "sm89", "--size", f"{width}x64", "--range", searched]
    model, built = stereo_train("export", tmp_path / "run", "--out", tmp_path / "model.onnx", *engine).splitlines()
    assert (tmp_path / built).stat().st_size > 10_000

    left, right, truth, labels = box_pair(64, width)
    rig = StereoRig(width, 64, FOCAL, FOCAL, width / 2, 32, width / 2, BASELINE)
    settings = Settings(model=model, backend="cpu", disparity_range=searched, confidence_threshold=0.0)
    result = Pipeline(settings).process_images(left, right, rig).result
    assert np.abs(result.disparity - truth).mean() < 1
    for surface, disparity in ((0, FAR), (1, NEAR)):
        assert np.nanmedian(result.depth[labels == surface]) == pytest.approx(FOCAL * BASELINE / disparity, rel=0.1)
    if name == "sspcvnet":
        assert (result.labels == labels).mean() > 0.95
        network = load_checkpoint(tmp_path / "run").network()
        assert measure(network, [Frames(str(pairs)).open()[0].load()], single_modal)["mean_iou"] > 85
    else:
        assert result.labels is None


@pytest.fixture(scope="module")
def run(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("run")
    train(tiny(folder, licence="MIT", schedule={"steps": 1}), path)
    return path


def test_the_file_describes_itself_and_names_no_path(run, folder, tmp_path):
    options = ["--no-int8", "--name", "quick", "--estimator", "full-band", "--confidence-threshold", "0.4"]
    stereo_train("export", run, "--out", tmp_path / "m.onnx", *options)
    info = load_model(tmp_path / "m.onnx").info
    assert (info.name, info.licence, info.estimator, info.confidence_threshold) == ("quick", "MIT", "full-band", 0.4)
    assert (info.size_multiple, info.range_multiple) == (32, 16)
    assert info.recipe["data"]["datasets"][0]["path"] == folder.name
    content = (tmp_path / "m.onnx").read_bytes()
    assert str(folder.parent).encode() not in content and b".py" not in content
    left, right, _, _ = box_pair(38, 102)
    assert StereoMatcher(tmp_path / "m.onnx", backend="cpu").match(left, right).disparity.shape == (38, 102)
    with pytest.raises(DataError, match="--overwrite"):
        stereo_train("export", run, "--out", tmp_path / "m.onnx")


def test_an_export_that_differs_from_torch_leaves_the_earlier_file(run, tmp_path):
    checkpoint = load_checkpoint(run)
    network = checkpoint.network()
    predict = network.predict

    def differs_when_traced(*inputs):
        prediction = predict(*inputs)
        return prediction._replace(disparity=prediction.disparity + float(torch.jit.is_tracing()))

    network.predict = differs_when_traced
    (tmp_path / "m.onnx").write_text("earlier")
    with pytest.raises(ModelError, match=r"agrees with torch on only 0\.0%"):
        export(network, checkpoint.recipe, tmp_path / "m.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_broad_target_lowers_the_usual_threshold():
    assert [usual_threshold(Loss(kind)) for kind in ("gaussian", "laplace", "smooth-l1")] == [0.69, 0.35, 0.75]
