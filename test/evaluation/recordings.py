"""Bags of the textured wall, written with rosbags alone, and the commands run in this process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from stereo_depth_ros.bags.messages import (
    CAMERA_INFO,
    CLOUD,
    COMPRESSED_IMAGE,
    IMAGE,
    TF,
    build,
    typestore,
)
from stereo_depth_ros.cli.main import app
from test import wall

START = 100.0
NOETIC = get_typestore(Stores.ROS1_NOETIC)
NOETIC.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
ON_THE_CPU = ("--backend", "cpu", "--threads", "1")


def run(*arguments):
    """The exit status. A StereoError is raised."""
    return app([str(argument) for argument in arguments], standalone_mode=False) or 0


def replay(bag, out, model, *arguments, status=0):
    assert run("replay", bag, "--out", out, "--model", model, *ON_THE_CPU, *arguments) == status
    return json.loads((out / "metrics.json").read_text())


def start_replay(bag, out, model, *arguments):
    """In a process of its own, which prints its peak memory last. `ru_maxrss` would count its parent's too."""
    code = (
        "import atexit, pathlib; from stereo_depth_ros.cli.main import main; "
        "atexit.register(lambda: print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])); "
        "main()"
    )
    command = [sys.executable, "-c", code, "replay", bag, "--out", out, "--model", model, *ON_THE_CPU, *arguments]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.PIPE, text=True)


def plain(value, name=""):
    if isinstance(value, SimpleNamespace):
        return {key: plain(each, key) for key, each in vars(value).items()}
    if name == "data":
        return np.frombuffer(value, np.uint8)
    return np.array(value, float) if name in ("d", "k", "r", "p") else value


def stereo(count=3, left="/left/image_rect", right="/right/image_rect", *, lag=0.0, images=None, infos=({}, {})):
    """Rows of topic, type, seconds and fields, at 10 Hz. Each CameraInfo comes once, beside its image topic."""
    images = images or (lambda index: wall.wall(seed=index))
    height, width = images(0)[0].shape[:2]
    for topic, side, changes in zip((left, right), ("left", "right"), infos, strict=False):
        namespace = topic.removesuffix("/compressed").rpartition("/")[0]
        yield f"{namespace}/camera_info", CAMERA_INFO, START, plain(wall.camera_info(side, width, height, **changes))
    for index in range(count):
        time = START + index / 10
        for topic, image, stamp in zip((left, right), images(index), (time, time + lag), strict=True):
            if topic.endswith("compressed"):
                yield topic, COMPRESSED_IMAGE, time, plain(wall.compressed_message(image, stamp=stamp))
            else:
                yield topic, IMAGE, time, plain(wall.image_message(image, stamp=stamp))


def link(parent, child, time=START, shift=(0, 0, 0), turn=(0, 0, 0, 1), topic="/tf"):
    step = {"translation": dict(zip("xyz", shift, strict=True)), "rotation": dict(zip("xyzw", turn, strict=True))}
    stamped = {"header": plain(wall.header(time, parent)), "child_frame_id": child, "transform": step}
    return topic, TF, time, {"transforms": [stamped]}


def lidar(topic, points, time=START, frame="lidar"):
    """With an intensity before the coordinates."""
    fields = [{"name": name, "offset": 4 * at, "datatype": 7, "count": 1} for at, name in enumerate("ixyz")]
    data = np.column_stack([np.ones(len(points)), points]).astype("<f4").view(np.uint8).ravel()
    layout = {"height": 1, "width": len(points), "point_step": 16, "row_step": len(data), "is_bigendian": False}
    header = plain(wall.header(time, frame))
    return topic, CLOUD, time, {"header": header, "fields": fields, "data": data, "is_dense": True, **layout}


def record(path, rows, storage="mcap", compression=None):
    """`storage` is mcap, sqlite3 or ros1. Returns the folder or, for ROS 1, the file."""
    ros1 = storage == "ros1"
    if ros1:
        path = Path(f"{path}.bag")
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 200_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for order, (topic, type, time, fields) in enumerate(sorted(rows, key=lambda row: row[2])):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type, typestore=NOETIC if ros1 else typestore())
            data = typestore().serialize_cdr(build(type, fields), type)
            data = typestore().cdr_to_ros1(data, type) if ros1 else data
            writer.write(connections[topic], round(time * 1e9) + order, data)
    return path


def messages(bag, topic):
    with AnyReader([bag]) as reader:
        rows = reader.messages(reader.topics[topic].connections)
        return [reader.deserialize(data, connection.msgtype) for connection, _, data in rows]


def floats(message):
    """An Image as [H,W,1], or a cloud as [H,W,4]."""
    return np.frombuffer(message.data, np.float32).reshape(message.height, message.width, -1)


def read_ply(path):
    header, _, body = path.read_bytes().partition(b"end_header\n")
    points = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert b"element vertex %d\n" % len(points) in header
    return points["xyz"]


def write_pfm(path, values, scale="-1.0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = values[::-1].astype("<f4" if scale.startswith("-") else ">f4").tobytes()
    path.write_bytes(f"Pf\n{values.shape[1]} {values.shape[0]}\n{scale}\n".encode() + data)
