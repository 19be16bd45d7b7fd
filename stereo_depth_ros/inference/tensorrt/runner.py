"""Runs an engine on a stream of its own, between pinned buffers, as one CUDA graph."""

from __future__ import annotations

import ctypes
import math
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.runner import Arrays, output_name
from stereo_depth_ros.inference.tensorrt.device import Device
from stereo_depth_ros.inference.tensorrt.library import Library


class UnloadableEngineError(BackendError):
    """An engine that this TensorRT, driver or GPU does not take. Building it again is the fix."""


@dataclass(frozen=True)
class _Buffer:
    host: NDArray[Any]
    """Pinned, so that copies to and from `device` run while the CPU copies another."""
    device: int
    arrived: Any
    """The event that follows an output's download."""


class GpuRunner:
    """`kernels` are those that TensorRT-RTX compiled at an earlier start. Afterwards it holds those of this one."""

    def __init__(
        self, library: Library, device: Device, plan: bytes, log: Callable[[str], None], kernels: bytes = b""
    ) -> None:
        self._library, self._device, self._cuda = library, device, device.cuda
        self._buffers: dict[str, _Buffer] = {}
        self._held: dict[str, Any] = {}
        self._resources = ExitStack()
        self._stream = self._own("cudaStreamDestroy", "cudaStreamCreateWithFlags", self._cuda.cudaStreamNonBlocking)
        self._release = weakref.finalize(self, _release, device, self._stream, self._resources)
        try:
            with device.watched():
                self._load(plan, kernels)
                self._bind()
                self._graph = self._capture(log)
                self.kernels = bytes(self._held["kernels"].serialize()) if library.is_rtx else b""
        except BaseException:
            self.close()
            raise

    def run(self, inputs: Arrays, planes: Arrays) -> None:
        call, kind = self._device.call, self._cuda.cudaMemcpyKind
        with self._device.watched():
            for name, values in inputs.items():
                buffer = self._buffers[name]
                np.copyto(buffer.host, values)
                self._copy(buffer.device, buffer.host.ctypes.data, buffer.host.nbytes, kind.cudaMemcpyHostToDevice)
            if self._graph is None:
                self._enqueue()
            else:
                call("cudaGraphLaunch", self._graph, self._stream)
            wanted = [(plane, self._buffers[output_name(name)]) for name, plane in planes.items()]
            for _, buffer in wanted:
                self._copy(buffer.host.ctypes.data, buffer.device, buffer.host.nbytes, kind.cudaMemcpyDeviceToHost)
                call("cudaEventRecord", buffer.arrived, self._stream)
            for plane, buffer in wanted:
                call("cudaEventSynchronize", buffer.arrived)
                np.copyto(plane, buffer.host[0, 0])

    def close(self) -> None:
        self._buffers.clear()
        self._release()

    def _copy(self, destination: int, source: int, size: int, kind: Any) -> None:
        self._device.call("cudaMemcpyAsync", destination, source, size, kind, self._stream)

    def _load(self, plan: bytes, kernels: bytes) -> None:
        held = self._held
        self._hold("runtime", self._library.create("Runtime"))
        self._hold("engine", held["runtime"].deserialize_cuda_engine(plan))
        if held["engine"] is None:
            raise UnloadableEngineError(str(self._library.failure("cannot load the engine")))
        if self._library.is_rtx:
            self._hold("config", held["engine"].create_runtime_config())
            self._hold("kernels", held["config"].create_runtime_cache())
            if kernels:
                held["kernels"].deserialize(kernels)  # it stays empty if they are for another driver
            held["config"].set_runtime_cache(held["kernels"])
            self._hold("context", held["engine"].create_execution_context(held["config"]))
        else:
            self._hold("context", held["engine"].create_execution_context())
        if held["context"] is None:
            raise self._library.failure("cannot start the engine; the GPU may lack memory")

    def _bind(self) -> None:
        held = self._held
        for index in range(held["engine"].num_io_tensors):
            name = held["engine"].get_tensor_name(index)
            dtype = np.dtype(self._library.trt.nptype(held["engine"].get_tensor_dtype(name)))
            self._buffers[name] = buffer = self._new_buffer(tuple(held["engine"].get_tensor_shape(name)), dtype)
            self._device.call("cudaMemsetAsync", buffer.device, 0, buffer.host.nbytes, self._stream)
            if not held["context"].set_tensor_address(name, buffer.device):
                raise self._library.failure(f"cannot bind {name}")

    def _capture(self, log: Callable[[str], None]) -> Any:
        """Record the engine's launches, after one plain run, in which it may still allocate."""
        call = self._device.call
        self._enqueue()
        call("cudaStreamSynchronize", self._stream)
        try:
            mode = self._cuda.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
            call("cudaStreamBeginCapture", self._stream, mode)
            try:
                self._enqueue()
            finally:
                graph = self._own("cudaGraphDestroy", "cudaStreamEndCapture", self._stream)
            return self._own("cudaGraphExecDestroy", "cudaGraphInstantiate", graph, 0)
        except BackendError as error:
            _quietly(self._device, "cudaGetLastError")
            call("cudaStreamSynchronize", self._stream)  # a lost device is no mere failure to capture
            log(f"Running without a CUDA graph, which is a little slower: {error}")
            return None

    def _enqueue(self) -> None:
        if not self._held["context"].execute_async_v3(int(self._stream)):
            raise self._library.failure("failed to run the engine")

    def _new_buffer(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> _Buffer:
        size = math.prod(shape) * dtype.itemsize
        pinned = self._own("cudaFreeHost", "cudaHostAlloc", size, self._cuda.cudaHostAllocDefault)
        host = np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(int(pinned))), dtype).reshape(shape)
        # A blocking event lets the waiting thread sleep, where the default would spin on a core.
        flags = self._cuda.cudaEventBlockingSync | self._cuda.cudaEventDisableTiming
        arrived = self._own("cudaEventDestroy", "cudaEventCreateWithFlags", flags)
        return _Buffer(host, int(self._own("cudaFree", "cudaMalloc", size)), arrived)

    def _own(self, destroy: str, create: str, *arguments: Any) -> Any:
        handle = self._device.call(create, *arguments)
        self._resources.callback(_quietly, self._device, destroy, handle)
        return handle

    def _hold(self, name: str, thing: Any) -> None:
        """TensorRT's objects must die in the reverse order of their making, so no local variable may keep one."""
        self._held[name] = thing
        self._resources.callback(self._held.pop, name)


def _release(device: Device, stream: Any, resources: ExitStack) -> None:
    _quietly(device, "cudaStreamSynchronize", stream)
    resources.close()


def _quietly(device: Device, function: str, *arguments: Any) -> None:
    """After a fault every CUDA call fails, and the rest must still be released."""
    with suppress(BackendError):
        device.call(function, *arguments)
