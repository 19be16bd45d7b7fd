import struct
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.encodings import decode_pixels
from stereo_depth_ros.image.files import read_image, read_pair, write_png
from test.wall import compressed_message, image_message, texture

RGB = texture(48, 24)


def changed(message, **changes):
    return SimpleNamespace(**vars(message) | changes)


@pytest.mark.parametrize("container", [bytes, list, np.array])
def test_data_in_any_container(container):
    message = image_message(RGB, "bgra8", padding=3)
    assert np.array_equal(decode_pixels(changed(message, data=container(message.data))), RGB)


@pytest.mark.parametrize("changes", [{"height": 36}, {"step": 72}])
def test_nv12_with_the_colour_plane_counted_in_height_or_step(changes):
    message = image_message(RGB, "nv12")
    assert np.array_equal(decode_pixels(changed(message, **changes)), decode_pixels(message))


@pytest.mark.parametrize(
    ("encoding", "changes", "cause"),
    [
        ("rgb8", {"step": 48}, "step is 48"),
        ("rgb8", {"width": 0}, "empty"),
        ("rgba16", {"encoding": "mono8", "step": 48}, "too long"),
        ("yuv422", {"width": 47}, "in twos"),
        ("mono8", {"width": 40_000, "height": 1}, "a side"),
    ],
)
def test_impossible_layouts(encoding, changes, cause):
    with pytest.raises(FrameError, match=cause):
        decode_pixels(changed(image_message(RGB, encoding), **changes))


@pytest.mark.parametrize("codec", ["png", "jpeg"])
def test_a_header_that_claims_too_many_pixels_is_never_decoded(codec, monkeypatch):
    message = compressed_message(RGB, codec)
    data = bytearray(message.data)
    if codec == "png":
        struct.pack_into(">II", data, 16, 30_000, 20_000)
    else:
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 20_000, 30_000)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(FrameError, match="30000x20000 pixels"):
        decode_pixels(changed(message, data=data))


@pytest.mark.parametrize("codec", ["png", "jpeg"])
def test_compressed_data_cut_anywhere_is_refused(codec):
    message = compressed_message(RGB, codec)
    for length in range(0, len(message.data) - 12, 7):
        with pytest.raises(FrameError):
            decode_pixels(changed(message, data=message.data[:length]))


@pytest.mark.parametrize("codec", ["png", "jpeg"])
def test_damaged_bytes_give_an_image_or_a_frame_error(codec):
    rng, message = np.random.default_rng(0), compressed_message(RGB, codec)
    for _ in range(100):
        data = np.array(message.data)
        data[rng.integers(0, 300, 2)] = rng.integers(0, 256, 2)
        with suppress(FrameError):
            assert decode_pixels(changed(message, data=data)).dtype == np.uint8


def test_a_compressed_bayer_mosaic_gets_its_colours():
    raw = image_message(RGB, "bayer_grbg8")
    data = cv2.imencode(".png", np.reshape(raw.data, (24, 48)))[1]
    assert np.array_equal(
        decode_pixels(SimpleNamespace(format="bayer_grbg8; png compressed ", data=data)), decode_pixels(raw)
    )


def flat(value):
    return np.full((90, 90), value, np.uint16)


def test_files(tmp_path):
    write_png(tmp_path / "größe.png", RGB)
    assert np.array_equal(read_image(tmp_path / "größe.png"), RGB)
    write_png(tmp_path / "l.png", flat(800))
    write_png(tmp_path / "r.png", flat(4000))
    assert [view[0, 0] for view in read_pair(tmp_path / "l.png", tmp_path / "r.png")] == [50, 250]
    with pytest.raises(FrameError, match="both the left and the right"):
        read_pair(tmp_path / "l.png", tmp_path / "l.png")
    (tmp_path / "empty.png").touch()
    for name, cause in (("empty.png", "not an image"), ("absent.png", "No such file")):
        with pytest.raises(FrameError, match=f"{name}.*{cause}"):
            read_image(tmp_path / name)
