"""A CUDA device made of host memory. Engines are really built; running one runs its graph on the CPU.

A stream does nothing until it is waited for, so a missing wait shows as a wrong result. Every name and argument
list is checked against the real bindings as it is used. As on a real device, a sticky error fails every later call,
and allocating or waiting during a capture is refused and spoils it.
"""

import ctypes
import inspect
from functools import partialmethod
from types import SimpleNamespace

import numpy as np
import onnx
import tensorrt_rtx
from cuda.bindings import runtime

from stereo_depth_ros.inference.graph.folding import fold
from test.inference.rounding import rounding_runner

Status = runtime.cudaError_t
STICKY = (Status.cudaErrorIllegalAddress, Status.cudaErrorAssert, Status.cudaErrorLaunchFailure)
NOT_WHILE_CAPTURING = ("cudaMalloc", "cudaHostAlloc", "cudaFree", "cudaStreamSynchronize", "cudaDeviceSynchronize")


class FakeCuda:
    """Stands in for `cuda.bindings.runtime`. `failing` maps a function to the status that it returns."""

    def __init__(self):
        self.name, self.capability = b"Fake RTX", (8, 9)
        self.failing, self.calls, self.alive = {}, [], {}
        self.queues, self.recording, self.spoiled, self.lost = {}, None, False, None
        self.downloaded = 0

    def __getattr__(self, name):
        real = getattr(runtime, name)
        if not inspect.isroutine(real):
            return real

        def call(*arguments):
            inspect.signature(real).bind(*arguments)
            self.calls.append(name)
            if self.failing.get(name) in STICKY:
                self.lost = self.failing[name]
            if status := self.lost or self.failing.get(name):
                self.recording = None
                return status, None
            if self.recording is not None and name in NOT_WHILE_CAPTURING:
                self.spoiled = True
                return Status.cudaErrorStreamCaptureUnsupported, None
            if self.spoiled and name == "cudaStreamEndCapture":
                self.recording, self.spoiled = None, False
                return Status.cudaErrorStreamCaptureInvalidated, None
            result = getattr(self, f"_{name.removeprefix('cuda')}")(*arguments)
            return (Status.cudaSuccess,) if result is None else (Status.cudaSuccess, result)

        return call

    def enqueue(self, stream, work):
        assert self.alive[int(stream)][0] == "stream"
        (self.queues.setdefault(int(stream), []) if self.recording is None else self.recording).append(work)

    def memory(self, address, kind):
        assert self.alive[address][0] == kind
        return np.frombuffer(self.alive[address][1], np.uint8)

    def _make(self, kind, content=None, size=1):
        block = (ctypes.c_uint8 * size)()
        self.alive[ctypes.addressof(block)] = kind, block, content
        return ctypes.addressof(block)

    def _free(self, handle, kind):
        assert not any(self.queues.values()), "freed while the device is at work"
        assert self.alive.pop(int(handle))[0] == kind

    def _GetDeviceCount(self):
        return 1

    def _GetDeviceProperties(self, index):
        properties = runtime.cudaDeviceProp()
        properties.name, (properties.major, properties.minor) = self.name.ljust(256, b"\0"), self.capability
        properties.totalGlobalMem = 8 << 30
        return properties

    def _GetLastError(self):
        pass

    def _StreamCreateWithFlags(self, flags):
        assert flags == runtime.cudaStreamNonBlocking
        return runtime.cudaStream_t(self._make("stream"))

    def _EventCreateWithFlags(self, flags):
        return runtime.cudaEvent_t(self._make("event"))

    def _HostAlloc(self, size, flags):
        return self._make("pinned", size=size)

    def _Malloc(self, size):
        return self._make("device", size=size)

    def _MemsetAsync(self, address, value, size, stream):
        self.enqueue(stream, lambda: self.memory(address, "device")[:size].fill(value))

    def _MemcpyAsync(self, destination, source, size, kind, stream):
        origin, target = kind.name.removeprefix("cudaMemcpy").lower().replace("host", "pinned").split("to")
        into, out_of = self.memory(destination, target), self.memory(source, origin)
        self.downloaded += size * (target == "pinned")
        assert size == into.size == out_of.size
        self.enqueue(stream, lambda: np.copyto(into, out_of))

    def _EventRecord(self, event, stream):
        self.enqueue(stream, int(event))

    def _EventSynchronize(self, event):
        for queue in self.queues.values():
            while int(event) in queue:
                self._step(queue)

    def _StreamSynchronize(self, stream):
        while queue := self.queues.get(int(stream)):
            self._step(queue)

    def _DeviceSynchronize(self):
        for stream in self.queues:
            self._StreamSynchronize(stream)

    def _step(self, queue):
        if callable(work := queue.pop(0)):
            work()

    def _StreamBeginCapture(self, stream, mode):
        assert isinstance(mode, runtime.cudaStreamCaptureMode)
        self.recording = []

    def _StreamEndCapture(self, stream):
        work, self.recording = self.recording, None
        return runtime.cudaGraph_t(self._make("graph", work))

    def _GraphInstantiate(self, graph, flags):
        return runtime.cudaGraphExec_t(self._make("executable", self.alive[int(graph)][2]))

    def _GraphLaunch(self, executable, stream):
        for work in self.alive[int(executable)][2]:
            self.enqueue(stream, work)

    _StreamDestroy = partialmethod(_free, kind="stream")
    _EventDestroy = partialmethod(_free, kind="event")
    _FreeHost = partialmethod(_free, kind="pinned")
    _Free = partialmethod(_free, kind="device")
    _GraphDestroy = partialmethod(_free, kind="graph")
    _GraphExecDestroy = partialmethod(_free, kind="executable")


def like(real, **members):
    """An object with these members, each of which the real class must have."""
    assert [name for name in members if not hasattr(real, name)] == []
    return SimpleNamespace(**members)


class TimedConfig:
    """A real configuration with a timing cache, which TensorRT-RTX lacks. Each build adds a tick to it."""

    def __init__(self, real):
        vars(self).update(real=real, timings=[])

    def __getattr__(self, name):
        return getattr(self.real, name)

    def __setattr__(self, name, value):
        setattr(self.real, name, value)

    def create_timing_cache(self, stored):
        return like(tensorrt_rtx.ITimingCache, serialize=lambda: stored + b"tick ")

    def set_timing_cache(self, cache, ignore_mismatch):
        self.timings.append(cache)
        return True


class FakeTensorRt:
    """The real builder under any name and version, with a runtime for the fake device."""

    def __init__(self, cuda, name="tensorrt_rtx", version=tensorrt_rtx.__version__):
        self.__name__, self.__version__, self.cuda = name, version, cuda
        self.graphs, self.builds = {}, 0
        self.spoil = lambda planes: None
        self.while_building = lambda config: None
        self.compilations, self.allocates = 0, {}

    def __getattr__(self, name):
        return getattr(tensorrt_rtx, name)

    def OnnxParser(self, network, logger):
        parser = tensorrt_rtx.OnnxParser(network, logger)

        def parse(content):
            self.parsed = content
            return parser.parse(content)

        self.parser = parser
        return like(tensorrt_rtx.OnnxParser, parse=parse)

    def Builder(self, logger):
        builder = tensorrt_rtx.Builder(logger)

        def build(network, config):
            if self.__name__ == "tensorrt":  # which builds for the GPU at hand
                assert config.num_compute_capabilities == 0 and len(config.timings) == 1
                config.num_compute_capabilities = 1
                config.set_compute_capability(tensorrt_rtx.ComputeCapability.SM89, 0)
            self.while_building(config)
            self.builds += 1
            if plan := builder.build_serialized_network(network, config.real):
                self.graphs[bytes(plan)] = self.parsed
                flagged = config.get_flag(tensorrt_rtx.BuilderFlag.REQUIRE_USER_ALLOCATION)
                self.allocates[bytes(plan)] = self.__name__ == "tensorrt_rtx" and not flagged
            return plan

        return like(
            tensorrt_rtx.Builder,
            create_network=builder.create_network,
            create_builder_config=lambda: TimedConfig(builder.create_builder_config()),
            build_serialized_network=build,
        )

    def Runtime(self, logger):
        def deserialize(plan):
            if plan in self.graphs:
                return self._engine(onnx.load_from_string(self.graphs[plan]), self.allocates[plan])
            logger.log(tensorrt_rtx.ILogger.Severity.ERROR, "The engine plan file is not compatible")

        return like(tensorrt_rtx.Runtime, deserialize_cuda_engine=deserialize)

    def _engine(self, model, allocates):
        graph, runner, addresses = fold(model), rounding_runner(model), {}
        names = graph.inputs + graph.outputs
        kinds = {np.dtype(kind): getattr(tensorrt_rtx, kind) for kind in ("bool", "uint8", "float32", "int32")}

        def bind(name, address):
            addresses[name] = address
            return name in names

        def tensor(name):
            return self.cuda.memory(addresses[name], "device").view(graph.dtype(name)).reshape(graph.shape(name))

        def work():
            planes = {name.removeprefix("output."): tensor(name)[0, 0] for name in graph.outputs}
            runner.run({name: tensor(name) for name in graph.inputs}, planes)
            self.spoil(planes)

        def execute(stream):
            self.cuda.calls.append("execute_async_v3")
            if self.cuda.lost or (allocates and self.cuda.recording is not None and self.cuda.cudaMalloc(1)[0]):
                return False
            self.cuda.enqueue(stream, work)
            return True

        kernels = []
        cache = like(tensorrt_rtx.IRuntimeCache, deserialize=kernels.append, serialize=lambda: b"compiled")
        attached = []
        config = like(
            tensorrt_rtx.IRuntimeConfig, create_runtime_cache=lambda: cache, set_runtime_cache=attached.append
        )

        def create_context(given=None):
            self.compilations += not (given is config and attached == [cache] and kernels == [b"compiled"])
            return like(tensorrt_rtx.IExecutionContext, set_tensor_address=bind, execute_async_v3=execute)

        return like(
            tensorrt_rtx.ICudaEngine,
            num_io_tensors=len(names),
            get_tensor_name=names.__getitem__,
            get_tensor_shape=lambda name: tensorrt_rtx.Dims(graph.shape(name)),
            get_tensor_dtype=lambda name: kinds[graph.dtype(name)],
            create_runtime_config=lambda: config,
            create_execution_context=create_context,
        )
