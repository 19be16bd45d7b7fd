"""Runs an engine on a stream of its own, between pinned buffers, as one CUDA graph."""

from __future__ import annotations

import ctypes
import math
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.runner import LEFT, RIGHT, Arrays, output_name
from stereo_depth_ros.inference.tensorrt.device import Device
from stereo_depth_ros.inference.tensorrt.library import Library


class UnloadableEngineError(BackendError):
    """An engine that this TensorRT, driver or GPU does not take. Building it again is the mend."""


@dataclass(frozen=True)
class _Buffer:
    host: NDArray[Any]
    """Pinned, so that copies to and from `device` run while the CPU does something else."""
    device: int
    arrived: Any
    """The event that follows an output's download, or a spare's upload."""


class GpuRunner:
    """The host's copies hide behind the GPU's work.

    The next pair uploads on a second stream, into spare buffers. The CUDA graph's addresses are fixed, so `submit`
    moves it from there within the device.
    """

    def __init__(self, library: Library, device: Device, plan: bytes, log: Callable[[str], None]) -> None:
        self._library, self._device, self._cuda = library, device, device.cuda
        self._buffers: dict[str, _Buffer] = {}
        self._spares: dict[str, _Buffer] = {}
        self._staged: dict[str, NDArray[Any]] = {}  # what the spares hold; kept alive, so that no other has its address
        self._staging = threading.Lock()
        self._downloads: list[str] = []
        self._held: list[Any] = []
        self._resources = ExitStack()
        self._stream = self._new_stream()
        self._release = weakref.finalize(self, _release, device, self._stream, self._resources)
        try:
            self._load(plan)
            self._graph = self._capture(log)
            self._spares_read = self._new_event()
            self._copy_stream = self._new_stream()
            self._resources.callback(_quietly, device, "cudaStreamSynchronize", self._copy_stream)
        except BaseException:
            self.close()
            raise

    def stage(self, images: Arrays) -> None:
        call = self._device.call
        with self._staging, suppress(BackendError):  # a lasting fault meets `submit`, which reports it
            if any(name not in self._spares or self._spares[name].host.shape != images[name].shape for name in images):
                return
            self._staged = {}
            call("cudaEventSynchronize", self._spares_read)
            for name, values in images.items():
                self._upload(values, self._spares[name], self._copy_stream)
                call("cudaEventRecord", self._spares[name].arrived, self._copy_stream)
            for name in images:
                call("cudaEventSynchronize", self._spares[name].arrived)
            self._staged = dict(images)

    def submit(self, inputs: Arrays) -> None:
        call, kind = self._device.call, self._cuda.cudaMemcpyKind
        for name, values in inputs.items():
            if not self._take_staged(name, values):
                self._upload(values, self._buffers[name], self._stream)
        if self._graph is None:
            self._enqueue()
        else:
            call("cudaGraphLaunch", self._graph, self._stream)
        for name in self._downloads:
            buffer = self._buffers[name]
            host = buffer.host
            call(
                "cudaMemcpyAsync",
                host.ctypes.data,
                buffer.device,
                host.nbytes,
                kind.cudaMemcpyDeviceToHost,
                self._stream,
            )
            call("cudaEventRecord", buffer.arrived, self._stream)

    def collect(self, planes: Arrays) -> None:
        for name, plane in planes.items():
            buffer = self._buffers[output_name(name)]
            self._device.call("cudaEventSynchronize", buffer.arrived)
            np.copyto(plane, buffer.host[0, 0])

    def close(self) -> None:
        with self._staging:
            for held in (self._buffers, self._spares, self._staged):
                held.clear()
            self._release()

    def _take_staged(self, name: str, values: NDArray[Any]) -> bool:
        with self._staging:
            if name not in self._staged or self._staged[name].ctypes.data != values.ctypes.data:
                return False
            del self._staged[name]
            source, destination = self._spares[name].device, self._buffers[name].device
            kind = self._cuda.cudaMemcpyKind.cudaMemcpyDeviceToDevice
            self._device.call("cudaMemcpyAsync", destination, source, values.nbytes, kind, self._stream)
            self._device.call("cudaEventRecord", self._spares_read, self._stream)
            return True

    def _upload(self, values: NDArray[Any], buffer: _Buffer, stream: Any) -> None:
        np.copyto(buffer.host, values)
        kind = self._cuda.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._device.call("cudaMemcpyAsync", buffer.device, buffer.host.ctypes.data, buffer.host.nbytes, kind, stream)

    def _load(self, plan: bytes) -> None:
        trt = self._library.trt
        self._hold(self._library.create("Runtime"))
        self._hold(self._held[0].deserialize_cuda_engine(plan))
        if self._held[-1] is None:
            raise UnloadableEngineError(str(self._library.failure("cannot load the engine")))
        self._hold(self._held[1].create_execution_context())
        if self._held[-1] is None:
            raise self._library.failure("cannot start the engine; the GPU may lack memory")

        engine, context = self._held[1:]
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape, dtype = tuple(engine.get_tensor_shape(name)), np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
            self._buffers[name] = buffer = self._new_buffer(shape, dtype)
            if name in (LEFT, RIGHT):
                self._spares[name] = self._new_buffer(shape, dtype)
            self._device.call("cudaMemsetAsync", buffer.device, 0, buffer.host.nbytes, self._stream)
            if not context.set_tensor_address(name, buffer.device):
                raise self._library.failure(f"cannot bind {name}")
            if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
                self._downloads.append(name)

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
            log(f"Running without a CUDA graph, which is a little slower: {error}")
            return None

    def _enqueue(self) -> None:
        if not self._held[-1].execute_async_v3(int(self._stream)):
            raise self._library.failure("failed to run the engine")

    def _new_buffer(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> _Buffer:
        size = math.prod(shape) * dtype.itemsize
        pinned = self._own("cudaFreeHost", "cudaHostAlloc", size, self._cuda.cudaHostAllocDefault)
        host = np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(int(pinned))), dtype).reshape(shape)
        return _Buffer(host, int(self._own("cudaFree", "cudaMalloc", size)), self._new_event())

    def _new_event(self) -> Any:
        """A blocking event lets the waiting thread sleep, where the default would spin on a core."""
        flags = self._cuda.cudaEventBlockingSync | self._cuda.cudaEventDisableTiming
        return self._own("cudaEventDestroy", "cudaEventCreateWithFlags", flags)

    def _new_stream(self) -> Any:
        return self._own("cudaStreamDestroy", "cudaStreamCreateWithFlags", self._cuda.cudaStreamNonBlocking)

    def _own(self, destroy: str, create: str, *arguments: Any) -> Any:
        handle = self._device.call(create, *arguments)
        self._resources.callback(_quietly, self._device, destroy, handle)
        return handle

    def _hold(self, thing: Any) -> None:
        """The runtime, the engine and the context must die in the reverse of that order."""
        self._held.append(thing)
        self._resources.callback(self._held.pop)


def _release(device: Device, stream: Any, resources: ExitStack) -> None:
    _quietly(device, "cudaStreamSynchronize", stream)
    resources.close()


def _quietly(device: Device, function: str, *arguments: Any) -> None:
    """After a fault every CUDA call fails, and the rest must still be released."""
    with suppress(BackendError):
        device.call(function, *arguments)
