"""From a model and a size to an engine that has been checked and cached."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from stereo_depth_ros.errors import BackendError, DataError, EngineError
from stereo_depth_ros.inference.graph.build import build_graph
from stereo_depth_ros.inference.graph.folding import fold
from stereo_depth_ros.inference.graph.gpu import for_gpu
from stereo_depth_ros.inference.model_file import Model, load_model
from stereo_depth_ros.inference.size import GraphSize, searched_range
from stereo_depth_ros.inference.tensorrt.builder import Builder
from stereo_depth_ros.inference.tensorrt.cache import Cached, CacheEntry
from stereo_depth_ros.inference.tensorrt.check import EngineRefusedError, check_engine
from stereo_depth_ros.inference.tensorrt.device import Device, NoGpuError
from stereo_depth_ros.inference.tensorrt.library import Library, library_for_device, library_for_target
from stereo_depth_ros.inference.tensorrt.runner import GpuRunner, UnloadableEngineError
from stereo_depth_ros.result_files import replacing_file

_WORKSPACE_SHARE = 0.25
"""Of the GPU's memory, which on a Jetson is also the system's."""
WORKSPACE_ELSEWHERE = 4 << 30
"""Bytes, for a GPU that is not here."""


def engine_graph(model: Model, size: GraphSize) -> bytes:
    """The ONNX graph that TensorRT is given."""
    return bytes(for_gpu(fold(build_graph(model, size))).to_onnx().SerializeToString())


class Engines:
    """The engines of one TensorRT library for this machine's GPU or, given a `target`, for a GPU that is not here."""

    name = "tensorrt"

    def __init__(self, log: Callable[[str], None], target: str | None = None) -> None:
        self._log = log
        self._device: Device | None = None
        if target is None:
            self._device = Device()
            self._library: Library = library_for_device(self._device)
            self._target, self._gpu = self._device.target, self._device.name
        else:
            self._target = self._gpu = re.sub(r"[_. ]", "", target.lower())
            self._library = library_for_target(self._target)
        self.description = f"{self._library.name} on {self._gpu}, FP16"
        self._machine = {"gpu": f"{self._gpu} {self._target}", "library": self._library.name}

    def open(self, model: Model, size: GraphSize) -> GpuRunner:
        """Load the cached engine, or build one."""
        return self._open(model, size, engine_graph(model, size))[0]

    def prepare(self, model: Model, size: GraphSize) -> tuple[bytes, Path | None]:
        """The engine and, unless the cache cannot be written, its file there."""
        graph = engine_graph(model, size)
        entry = self._entry(graph, size)
        if self._device is None:
            with entry.locked(self._log):
                engine = entry.read(self._log) or self._build(entry, graph, size)
        else:
            runner, engine = self._open(model, size, graph)
            runner.close()
        return engine.content, entry.path if entry.read(self._log) else None

    def _open(self, model: Model, size: GraphSize, graph: bytes) -> tuple[GpuRunner, Cached]:
        entry = self._entry(graph, size)
        with entry.locked(self._log):
            if engine := entry.read(self._log):
                try:
                    return self._start(entry, engine, model, size), engine
                except UnloadableEngineError as error:
                    self._log(f"The cached engine {entry.path} is stale: {error}")
            engine = self._build(entry, graph, size)
            try:
                return self._start(entry, engine, model, size), engine
            except UnloadableEngineError as error:
                raise EngineError(str(error)) from error

    def _start(self, entry: CacheEntry, engine: Cached, model: Model, size: GraphSize) -> GpuRunner:
        assert self._device is not None
        compiled = CacheEntry(entry.path.stem, self._machine, ".kernels")
        kernels = self._content(compiled)
        with ExitStack() as unless_sound:
            runner = GpuRunner(self._library, self._device, engine.content, self._log, kernels)
            unless_sound.callback(runner.close)
            if runner.kernels != kernels:
                self._store(compiled, Cached(runner.kernels))
            if not engine.checked:
                try:
                    check_engine(runner, model, size)
                except EngineRefusedError as error:
                    raise EngineError(f"{error}{self._keep_evidence(entry, error)}") from error
                self._log("The engine agrees with the CPU runtime")
                self._store(entry, engine._replace(checked=True))
            unless_sound.pop_all()
        return runner

    def _build(self, entry: CacheEntry, graph: bytes, size: GraphSize) -> Cached:
        """The engine is cached before its check, so that one that is refused is not built again."""
        self._log(f"Building an engine for {size} with {self.description}. It is done once, and can take minutes")
        start, timed = time.monotonic(), CacheEntry(self._target, self._machine, ".timings")
        workspace = int(self._device.memory * _WORKSPACE_SHARE) if self._device else WORKSPACE_ELSEWHERE
        builder = Builder(self._library, self._target, workspace, self._content(timed))
        try:
            engine = Cached(builder.build(graph, self._log))
        except BackendError as error:
            raise EngineError(str(error)) from error
        finally:
            if builder.timings:
                self._store(timed, Cached(builder.timings))
        self._log(f"Built the engine in {time.monotonic() - start:.0f} s")
        self._store(entry, engine)
        return engine

    def _keep_evidence(self, entry: CacheEntry, refusal: EngineRefusedError) -> str:
        """Gives the end of the message."""
        path = entry.path.with_suffix(".refused.npz")
        try:
            with replacing_file(path) as draft:
                np.savez_compressed(draft, reason=str(refusal), runtime=self.description, **refusal.evidence)
        except (OSError, DataError):
            return ""
        return f". For a bug report, attach {path} and {entry.path.name} beside it; delete that one to build again"

    def _content(self, entry: CacheEntry) -> bytes:
        return (entry.read(self._log) or Cached(b"")).content

    def _store(self, entry: CacheEntry, cached: Cached) -> None:
        try:
            entry.write(cached)
        except (OSError, DataError) as error:
            self._log(
                f"Cannot cache {entry.path.name} ({error}); set STEREO_DEPTH_CACHE to a folder that can be written"
            )

    def _entry(self, graph: bytes, size: GraphSize) -> CacheEntry:
        key = self._machine | {"graph": hashlib.sha256(graph).hexdigest(), "size": str(size)}
        if self._library.is_rtx:  # TensorRT tunes an engine to one product; TensorRT-RTX's serve the whole generation
            key["gpu"] = self._target
        return CacheEntry(f"{size.width}x{size.height}x{size.channels}-{size.disparity_range}-{self._target}", key)


def build_engine(
    model: str | os.PathLike[str],
    width: int,
    height: int,
    *,
    disparity_range: int | None = None,
    grey: bool = False,
    target: str | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    log: Callable[[str], None] = print,
) -> Path:
    """Put the engine into the cache, where the node finds it, and give its path.

    `target`, such as "sm89", builds with TensorRT-RTX and needs no GPU. `out` also gets the bare engine, for
    NVIDIA's own tools, and is then the path given back.
    """
    loaded = load_model(model)
    size = GraphSize(width, height, searched_range(loaded.info, width, disparity_range), 1 if grey else 3)
    if out is not None and out.exists():
        if not out.is_file() or out.samefile(loaded.path):
            raise DataError(f"{out} is {'the model itself' if out.is_file() else 'not a file'}; name a new file")
        if not overwrite:
            raise DataError(f"{out} exists; pass --overwrite to replace it")
    try:
        engines = Engines(log, target)
    except NoGpuError as error:
        raise BackendError(
            f"{error.reason}; to build for another machine, name its GPU, as in --target sm89"
        ) from error
    plan, cached = engines.prepare(loaded, size)
    if out is None:
        if cached is None:
            raise DataError("the engine was not kept; set STEREO_DEPTH_CACHE to a folder that can be written")
        return cached
    try:
        with replacing_file(out) as draft:
            draft.write_bytes(plan)
    except OSError as error:
        raise DataError(f"cannot write {out}: {error.strerror}") from error
    return out
