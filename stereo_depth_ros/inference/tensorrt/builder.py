"""From an ONNX graph to a serialised engine, alike in TensorRT 10.3 to 11 and TensorRT-RTX."""

import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.tensorrt.library import Library

PROGRESS_SECONDS = 10.0


class Builder:
    """`timings` is TensorRT's timing cache. A build adds to it, even one that fails, and the next is then quicker."""

    def __init__(self, library: Library, target: str, workspace: int, timings: bytes = b"") -> None:
        """TensorRT-RTX builds for `target`, and TensorRT for its GPU. `workspace` is in bytes."""
        self._library, self._target, self._workspace = library, target, workspace
        self.timings = timings

    def build(self, graph: bytes, log: Callable[[str], None]) -> bytes:
        """On a thread of its own: TensorRT calls into Python, and would swallow a Ctrl-C that was raised there."""
        monitor, plan, start = _monitor(self._library.trt), Future[bytes](), time.monotonic()

        def work() -> None:
            try:
                plan.set_result(self._build(graph, monitor))
            except BaseException as error:
                plan.set_exception(error)

        def stop() -> None:
            monitor.wanted = False
            if thread.ident is not None:
                thread.join()

        thread = threading.Thread(target=work, name="engine build", daemon=True)
        atexit.register(stop)  # a call into a Python that is shutting down would abort the process
        try:
            thread.start()
            while not wait([plan], PROGRESS_SECONDS).done:
                log(f"Still building after {time.monotonic() - start:.0f} s: {monitor.progress}")
        finally:
            stop()
            atexit.unregister(stop)
        return plan.result()

    def _build(self, graph: bytes, monitor: Any) -> bytes:
        library, trt = self._library, self._library.trt
        library.logger.errors.clear()
        builder = library.create("Builder")
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, library.logger)
        if not parser.parse(graph):
            reasons = "; ".join(" ".join(str(parser.get_error(index)).split()) for index in range(parser.num_errors))
            raise BackendError(f"{library.name} cannot read the model: {reasons}")
        config = builder.create_builder_config()
        config.clear_flag(trt.BuilderFlag.TF32)  # it has FP16's ten bits, and what is left in FP32 needs more
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, self._workspace)
        config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED  # the log then lists each kernel's tensors
        config.progress_monitor = monitor
        timings = None
        if library.is_rtx:  # which times no kernels
            config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or else a run may allocate, even while captured
            config.num_compute_capabilities = 1
            if not config.set_compute_capability(getattr(trt.ComputeCapability, self._target.upper()), 0):
                raise library.failure(f"cannot build for {self._target}")
        else:
            for stored in (self.timings, b""):
                timings = config.create_timing_cache(stored)
                if timings is not None and config.set_timing_cache(timings, False):
                    break
        plan = builder.build_serialized_network(network, config)
        if timings is not None:
            self.timings = bytes(timings.serialize())
        del config  # before the monitor and the timings, which it holds by bare pointers
        if plan is None:
            raise library.failure("could not build the engine")
        return bytes(plan)


def _monitor(trt: Any) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.wanted, self.progress = True, "reading the graph"
            self.steps: dict[str, int] = {}

        def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
            self.steps[phase] = steps

        def step_complete(self, phase: str, step: int) -> bool:
            self.progress = f"{phase}, step {step + 1} of {self.steps[phase]}"
            return self.wanted

        def phase_finish(self, phase: str) -> None:
            pass

    return Monitor()
