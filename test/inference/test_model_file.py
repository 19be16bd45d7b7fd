import json
from dataclasses import replace

import onnx
import pytest

from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.inference.model_file import load_model, write_info
from stereo_depth_ros.inference.trivial import write_trivial_model


@pytest.fixture
def path(tmp_path):
    return write_trivial_model(tmp_path / "my model é.onnx")


def test_a_description_replaces_the_earlier_one(path):
    first = load_model(path)
    onnx.checker.check_model(first.proto, full_check=True)
    info = replace(first.info, name="tuned", recipe={"steps": [1, 2]})
    write_info(first.proto, info)
    onnx.save(first.proto, path)
    second = load_model(str(path))
    assert second.info == info
    assert len(second.proto.metadata_props) == 1


def test_a_path_may_start_at_home(path, monkeypatch):
    monkeypatch.setenv("HOME", str(path.parent))
    assert load_model(f"~/{path.name}").path == path


@pytest.mark.parametrize("name", ["defualt", "", "/", "~nobody-at-all/model.onnx"])
def test_an_unknown_model_lists_the_shipped_ones(name):
    with pytest.raises(ModelError, match=r"shipped model \(default, fast\)"):
        load_model(name)


@pytest.mark.parametrize("share", [0, 0.3, 0.99])
def test_a_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ModelError, match="stereo-train export"):
        load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda info: {"format_version": 2}, "format version is 2.*upgrade"),
        (lambda info: info | {"size_multiple": 0}, "size_multiple"),
        (lambda info: info | {"confidence_threshold": "high"}, "confidence_threshold"),
        (lambda info: {"format_version": 1}, "lacks 'name'"),
        (lambda info: [], "not a JSON object"),
    ],
)
def test_faulty_metadata_is_named(path, change, message):
    proto = onnx.load(path)
    proto.metadata_props[0].value = json.dumps(change(json.loads(proto.metadata_props[0].value)))
    onnx.save(proto, path)
    with pytest.raises(ModelError, match=message):
        load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda proto: proto.graph.output.pop(), "lacks the output confidence"),
        (lambda proto: proto.graph.input.pop(0), "its inputs are"),
        (lambda proto: setattr(proto.opset_import[0], "version", 13), "opset 13"),
        (lambda proto: proto.graph.initializer[0].external_data.add(key="location", value="w.bin"), "one file"),
    ],
)
def test_a_foreign_graph_is_named(path, change, message):
    proto = onnx.load(path)
    change(proto)
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(ModelError, match=message):
        load_model(path)
