"""From a model and a size to an engine that has been checked and cached."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from stereo_depth_ros.errors import BackendError, DataError
from stereo_depth_ros.inference.graph.build import build_graph
from stereo_depth_ros.inference.model_file import Model, load_model
from stereo_depth_ros.inference.size import GraphSize, searched_range
from stereo_depth_ros.inference.tensorrt.cache import Cached, CacheEntry
from stereo_depth_ros.inference.tensorrt.check import check_engine
from stereo_depth_ros.inference.tensorrt.device import Device, NoGpuError
from stereo_depth_ros.inference.tensorrt.library import Library, library_for_device, library_for_target
from stereo_depth_ros.inference.tensorrt.runner import GpuRunner, UnloadableEngineError
from stereo_depth_ros.result_files import replacing_file

_RECIPE = ("graph/build.py", "graph/folding.py", "graph/half.py", "runner.py", "tensorrt/library.py")
"""The modules that decide what an engine computes. A release that changes one makes the cached engines stale."""


class Engines:
    """The engines of one TensorRT library for this machine's GPU or, given a `target`, for a GPU that is not here."""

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
        self.description = f"{self._library.name} on {self._gpu}"

    def open(self, model: Model, size: GraphSize) -> GpuRunner:
        """Load the cached engine, or build one."""
        return self._open(model, size)[0]

    def prepare(self, model: Model, size: GraphSize) -> tuple[bytes, Path | None]:
        """The engine and, unless the cache cannot be written, its file there."""
        entry = self._entry(model, size)
        if self._device is None:
            with entry.locked(self._log):
                if (engine := entry.read(self._log)) is None:
                    engine = Cached(self._build(model, size), checked=False)
                    self._store(entry, engine)
            plan = engine.plan
        else:
            runner, plan = self._open(model, size)
            runner.close()
        return plan, entry.path if entry.read(self._log) else None

    def _open(self, model: Model, size: GraphSize) -> tuple[GpuRunner, bytes]:
        entry = self._entry(model, size)
        with entry.locked(self._log):
            if engine := entry.read(self._log):
                try:
                    return self._start(entry, engine, model, size), engine.plan
                except UnloadableEngineError as error:
                    self._log(f"The cached engine {entry.path} is stale: {error}")
            engine = Cached(self._build(model, size), checked=False)
            return self._start(entry, engine, model, size), engine.plan

    def _start(self, entry: CacheEntry, engine: Cached, model: Model, size: GraphSize) -> GpuRunner:
        assert self._device is not None
        runner = GpuRunner(self._library, self._device, engine.plan, self._log)
        if not engine.checked:
            try:
                check_engine(runner, model, size)
            except BaseException:
                runner.close()
                raise
            self._log("The engine agrees with the CPU runtime")
            self._store(entry, engine._replace(checked=True))
        return runner

    def _build(self, model: Model, size: GraphSize) -> bytes:
        from stereo_depth_ros.inference.graph.folding import fold  # slow to import, and a cached engine does without
        from stereo_depth_ros.inference.graph.half import to_half

        self._log(f"Building an FP16 engine for {size} with {self.description}. It is done once, and can take minutes")
        start = time.monotonic()
        plan = self._library.build(to_half(fold(build_graph(model, size))).to_onnx(), self._target, self._log)
        self._log(f"Built the engine in {time.monotonic() - start:.0f} s")
        return plan

    def _store(self, entry: CacheEntry, engine: Cached) -> None:
        try:
            entry.write(engine)
        except (OSError, DataError) as error:
            self._log(f"The engine cannot be cached ({error}); set STEREO_DEPTH_CACHE to a folder that can be written")

    def _entry(self, model: Model, size: GraphSize) -> CacheEntry:
        recipe = b"".join((Path(__file__).parent.parent / name).read_bytes() for name in _RECIPE)
        key = {
            "model": model.digest,
            "size": str(size),
            # TensorRT tunes an engine to one product; TensorRT-RTX's serve the whole generation.
            "gpu": self._target if self._library.is_rtx else f"{self._gpu} {self._target}",
            "library": self._library.name,
            "recipe": hashlib.sha256(recipe).hexdigest(),
        }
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
        raise BackendError(f"{error}; to build for another machine, name its GPU, as in --target sm89") from error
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
