"""Result arrays that are used again once nobody holds them: fresh memory costs more to map than to fill."""

import sys
import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_KEPT = 4
"""Arrays of one name: enough for a frame being computed, one waiting, one being published and the last."""


class BufferPool:
    def __init__(self) -> None:
        self._arrays: dict[str, list[NDArray[Any]]] = {}
        self._unheld = _references([np.empty(0)], 0)
        self._lock = threading.Lock()

    def take(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """An array of any content. A name must always come with the same shape and type."""
        with self._lock:
            kept = self._arrays.setdefault(name, [])
            latest_first = reversed(range(len(kept)))  # the likeliest to be in the cache still
            free = next((index for index in latest_first if _references(kept, index) == self._unheld), None)
            array = np.empty(shape, dtype) if free is None else kept.pop(free)
            kept[:] = [*kept, array][-_KEPT:]
            return array.view()


def _references(arrays: list[NDArray[Any]], index: int) -> int:
    """Every view of an array, however derived, holds a reference to it."""
    return sys.getrefcount(arrays[index])
