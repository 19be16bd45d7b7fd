"""A camera and a subscriber around the real node. Every wait is for a condition, with a generous limit."""

import json
import threading
import time
from collections import defaultdict

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from stereo_depth_ros.messages.outputs import POINTS, TOPICS
from stereo_depth_ros.ros.child import NODE, child
from stereo_depth_ros.ros.messages import message_class, points_of
from stereo_depth_ros.ros.stereo_node import StereoDepthNode
from stereo_depth_ros.sync.stamps import stamp_of
from test import wall

PATIENCE = 60.0
SIDES = ("left", "right")
RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
VIEWS = wall.wall()


def seconds(message):
    return round(stamp_of(message) / 1e9, 6)


def depth_of(cloud):
    return float(np.nanmedian(points_of(cloud)[..., 2]))


def values_of(status):
    return {entry.key: entry.value for entry in status.values}


class Probe:
    def __init__(self, contexts, namespace, model, stack):
        self.namespace, self._model, self._stack = namespace, model, stack
        context, self._node_context = contexts
        self.node = Node("probe", context=context, namespace=namespace, start_parameter_services=False)
        stack.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        stack.callback(self._executor.shutdown)
        self.got = defaultdict(list)
        self.statuses, self.logs = [], []
        self.images, self.infos = {}, {}
        self.time = 100.0
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note_report, 100)
        history = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.node.create_subscription(Log, "/rosout", self._note_log, history)

    def start(self, *arguments, **parameters):
        """The node, in this process and on a thread of its own."""
        command = ["--ros-args", *arguments]
        for name, value in ({"model": self._model, "backend": "cpu"} | parameters).items():
            command += ["-p", f"{name}:={json.dumps(value)}"]
        node = StereoDepthNode(context=self._node_context, namespace=self.namespace, cli_args=command)
        executor, stop = SingleThreadedExecutor(context=self._node_context), threading.Event()
        executor.add_node(node)

        def spin():
            while not stop.is_set():
                executor.spin_once(timeout_sec=0.05)

        thread = threading.Thread(target=spin)
        thread.start()
        for step in (node.destroy_node, executor.shutdown, thread.join, stop.set):
            self._stack.callback(step)
        return node

    def launch(self, module=NODE, **parameters):
        """The node, in a process of its own."""
        parameters = {"model": self._model, "backend": "cpu"} | parameters
        return self._stack.enter_context(child(module, self.namespace, parameters))

    def camera(self, image_qos=RELIABLE, info_qos=RELIABLE, name="image_rect", sides=SIDES):
        for side in sides:
            kind = CompressedImage if name.endswith("compressed") else Image
            self.images[side] = self.node.create_publisher(kind, f"{side}/{name}", image_qos)
        for side in SIDES if info_qos else ():
            self.infos[side] = self.node.create_publisher(CameraInfo, f"{side}/camera_info", info_qos)

    def listen(self, *topics, qos=RELIABLE):
        return [
            self.node.create_subscription(message_class(TOPICS[topic]), topic, self.got[topic].append, qos)
            for topic in topics or [POINTS]
        ]

    def ready(self, **parameters):
        """A camera, the node and a subscriber to the cloud, all connected."""
        self.camera()
        self.listen()
        node = self.start(**parameters)
        self.stream_until(lambda: self.clouds)
        self.settle()
        return node

    @property
    def clouds(self):
        return self.got[POINTS]

    def tick(self):
        self.time = round(self.time + 0.1, 6)
        return self.time

    def send_image(self, side, plain):
        self.images[side].publish(wall.as_ros(plain, self.images[side].msg_type()))

    def send_infos(self, infos=None, **changes):
        for side, info in zip(SIDES, infos or [wall.camera_info(side, **changes) for side in SIDES], strict=True):
            self.infos[side].publish(wall.as_ros(info, CameraInfo()))

    def send_pair(self, views=VIEWS, offset=0.0, make=wall.image_message):
        stamp = self.tick()
        for side, view, delay in zip(self.images, views, (0, offset), strict=False):
            self.send_image(side, make(view, stamp=stamp + delay))
        return stamp

    def send_frame(self, **changes):
        self.send_infos(**changes)
        return self.send_pair()

    def cloud_at(self, stamp):
        return self.wait(lambda: next((cloud for cloud in self.clouds if seconds(cloud) == stamp), None))

    def settle(self, **pair):
        """Once connected: a last pair goes through, and all that came before it is forgotten."""
        cloud = self.cloud_at(self.send_pair(**pair))
        self.clouds.clear()
        return cloud

    def wait(self, condition, meanwhile=None):
        deadline, due = time.monotonic() + PATIENCE, 0.0
        while not (result := condition()):
            if time.monotonic() > deadline:
                pytest.fail(f"Timed out. The last status: {self.statuses[-1:]}; the log: {self.logged(0)}")
            if meanwhile and time.monotonic() > due:
                meanwhile()
                due = time.monotonic() + 0.1
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def stream_until(self, condition, send=None):
        return self.wait(condition, send or self.send_frame)

    def status(self, text="", send=None, **values):
        """The first status from now on whose message holds `text`, and which has these values."""
        seen = len(self.statuses)

        def matches(status):
            has = {key.replace(":", "").replace(" ", "_"): value for key, value in values_of(status).items()}
            return text in status.message and all(has.get(key) == str(value) for key, value in values.items())

        return self.wait(lambda: next(filter(matches, self.statuses[seen:]), None), send)

    def logged(self, level):
        return [line.msg for line in self.logs if line.level >= level]

    def call(self, kind, service, request):
        client = self.node.create_client(kind, f"stereo_depth/{service}")
        self.wait(client.service_is_ready)
        # A reply is lost if it is sent before the server has discovered this client.
        futures = []
        done = self.wait(
            lambda: next((future for future in futures if future.done()), None),
            lambda: futures.append(client.call_async(request)),
        )
        self.wait(futures[-1].done)
        self.node.destroy_client(client)
        return done.result()

    def set(self, name, value):
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return self.call(SetParameters, "set_parameters", request).results[0]

    def _note_report(self, report):
        self.statuses += [status for status in report.status if status.hardware_id == f"{self.namespace}/stereo_depth"]

    def _note_log(self, line):
        if line.name == f"{self.namespace[1:]}.stereo_depth":
            self.logs.append(line)
