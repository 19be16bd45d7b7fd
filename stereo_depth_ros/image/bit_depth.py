"""The way from 16-bit pixels to 8."""

from functools import lru_cache

import numpy as np

from stereo_depth_ros.image.pixels import Image, Pixels

_CRUSHED, _RESTORED = (
    48,
    64,
)  # grey levels that a scene would keep: stretching begins below one, and ends above the other
_DARKEST, _BRIGHTEST = 24, 232  # grey levels of a stretched scene; what lies beyond keeps a little room
_LEAST = 4  # only a count of 0 is black, since black is taken for a border

Span = tuple[float, float]


class BitDepth:
    """Drivers put 10 or 12 bits into 16 without saying so. This finds one scale for both views, and keeps it.

    The scale widens at once when brighter pixels appear. It narrows only when next to nothing would be left of
    the image, so a 10- or 12-bit camera's never does. Grey counts that fill a narrow band far above 0, as a thermal
    camera's do, are stretched instead.
    """

    def __init__(self) -> None:
        self._bits = 8
        self._bands: list[Span] = []

    def to_bytes(self, *views: Pixels, bits: int = 0) -> list[Image]:
        """`bits` overrides what the images suggest."""
        samples = [_sample(view) for view in views if view.dtype != np.uint8]
        if samples and not bits:
            needed = max(map(_bits_used, samples))
            if needed > self._bits or max(needed, 10) + 4 <= self._bits:
                self._bits = needed
            grey = len(samples) == len(views) and all(view.ndim == 2 for view in views)
            self._bands = self._follow([_span(sample) for sample in samples]) if grey else []
            if self._bands:
                return [_stretch(*band).take(view) for band, view in zip(self._bands, views, strict=True)]
        shift = (bits or self._bits) - 8
        return [view if view.dtype == np.uint8 else np.minimum(view >> shift, 255).astype(np.uint8) for view in views]

    def _follow(self, spans: list[Span]) -> list[Span]:
        """The counts that become each view's grey levels; none if scaling serves. They change as seldom as they can."""
        width = max(high - low for low, high in spans)
        levels = width / 2 ** (self._bits - 8)
        if not 0 < levels < (_RESTORED if self._bands else _CRUSHED) or self._bits == 8:
            return []
        if max(low for low, _ in spans) < width:  # dim, not raised
            return []
        centres = [(low + high) / 2 for low, high in spans]
        if np.ptp(centres) < width / 4:  # otherwise the cameras' offsets differ
            centres = [float(np.mean(centres))] * len(spans)
        half = max(width, _BRIGHTEST - _DARKEST) / 2
        bands = [(centre - half, centre + half) for centre in centres]
        near = len(bands) == len(self._bands) and np.abs(np.subtract(bands, self._bands)).max() < half / 5
        return self._bands if near else bands


def _sample(image: Pixels) -> Pixels:
    """Sorted, and without the outer rows, which may hold metadata."""
    step = max(3, max(image.shape) // 120)
    return np.sort(image[1:-1:step, 1::step] if min(image.shape[:2]) > 2 else image, axis=None)


def _bits_used(sample: Pixels) -> int:
    """A few hot pixels do not count."""
    bits = int(sample[int(0.995 * (len(sample) - 1))]).bit_length()
    return max(8, bits + bits % 2)


def _span(sample: Pixels) -> Span:
    """Of most of the scene: a black border does not count, and a fire or the sky must not crush the rest."""
    sample = sample[min(int(np.searchsorted(sample, 1)), len(sample) - 1) :]
    low, lower, upper, high = (float(sample[int(share * (len(sample) - 1))]) for share in (0.005, 0.25, 0.75, 0.995))
    reach = max(3 * (upper - lower), (_BRIGHTEST - _DARKEST) / 2)
    return max(low, lower - reach), min(high, upper + reach)


@lru_cache(2)
def _stretch(low: float, high: float) -> Image:
    """The grey level of each count."""
    levels = _DARKEST + (np.arange(2**16) - low) * ((_BRIGHTEST - _DARKEST) / (high - low))
    table: Image = np.rint(levels).clip(_LEAST, 255).astype(np.uint8)
    table[0] = 0
    return table
