"""From a recording to the files that training and the comparison read."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from stereo_depth_ros.alignment.drift import nominal_rig
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.console import log
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_ros.evaluation.metrics import Map, Mask
from stereo_depth_ros.image.files import write_png
from stereo_depth_ros.result import Reconstruction
from stereo_depth_training.adaptation.labels import Teachers, is_label, with_truth
from stereo_depth_training.adaptation.pairs import PairPicker, PreparedPair, from_infinity

TRAINING, HELD_OUT = "pairs", "held_out"
_MOST_PAIRS = 300
_FEWEST_LABELS = 0.08
"""Of the pixels. Sound recordings give about 0.7, and a very noisy camera 0.3."""


@dataclass(frozen=True)
class Prepared:
    pairs: int
    held_out: list[str]
    """The pairs' names."""
    largest_disparity: float
    """Of all but a thousandth of the labels."""
    pair_seconds: float
    """What labelling one pair takes on this machine."""
    megapixels: float
    notes: list[str]


def prepare(picker: PairPicker, models: tuple[str, str], folder: Path, deadline: float, threads: int) -> Prepared:
    """Labels varied pairs until the `deadline`. The training pairs become a dataset in the layout of a user's own."""
    shares, tops, seconds, misfits = list[float](), list[Map](), list[float](), list[Mask]()
    with ExitStack() as stack:

        @cache
        def teachers(searched: int) -> Teachers:
            return stack.enter_context(closing(Teachers(*models, searched, threads or None)))

        for pair in picker.varied(lambda: len(shares) < _MOST_PAIRS and time.monotonic() < deadline):
            start = time.monotonic()
            sample, shift = from_infinity(pair.sample)
            labels = _where_seen(teachers(pair.disparity_range).label(sample.left, sample.right), pair, shift)
            if sample.truth is not None:
                both = is_label(labels) & np.isfinite(sample.truth)
                misfits.append((np.abs(labels - sample.truth) > np.maximum(0.1 * sample.truth, 1))[both][::10])
                labels = with_truth(labels, sample.truth)
            _save_training(folder / TRAINING, len(shares), sample, labels)
            values = labels[labels < pair.disparity_range]
            shares.append(values.size / labels.size)
            tops.append(values[::50])
            seconds.append(time.monotonic() - start)
            log(f"Pair {len(shares)} ({pair.name}): {shares[-1]:.0%} of its pixels have a label.")
    picker.check()
    _check_labels(float(np.mean(shares)), misfits)
    held_out = picker.held_out()
    for number, pair in enumerate(held_out):
        _save_held_out(folder / HELD_OUT / f"{number}.npz", pair.sample)
    notes = [f"Trained on {len(shares)} pairs, {len(misfits)} with truth. {np.mean(shares):.0%} of pixels had a label."]
    largest = float(np.quantile(np.concatenate(tops), 0.999))
    names = [pair.name for pair in held_out]
    pace = float(np.median(seconds))
    return Prepared(len(shares), names, largest, pace, labels.size / 1e6, [*notes, *picker.notes()])


def _where_seen(labels: Map, pair: PreparedPair, shift: int) -> Map:
    """Without the labels that lie in a border of either view."""
    known = is_label(labels)
    disparity = np.where(known, labels + shift, 0).astype(np.float32)
    left, rig = pair.sample.left, pair.sample.rig or nominal_rig(pair.sample.left)
    result = Reconstruction(disparity, np.empty((0, 0), np.float32), known, None, rig, left, pair.disparity_range, {})
    seen = pair.drop_hidden(result).valid
    matches = np.arange(labels.shape[1]) - disparity
    return np.where(known & ~(seen & (matches >= 0) & (matches < labels.shape[1])), np.float32("nan"), labels)


def _check_labels(share: float, misfits: list[Mask]) -> None:
    wrong = sum(map(np.count_nonzero, misfits)) / max(sum(map(len, misfits)), 1)
    if wrong > 0.5:
        raise DataError(
            f"The recording's truth is more than 10 % from the stereo depth at {wrong:.0%} of the pixels "
            "where that is certain. Check the baseline, the truth's units and TF, or pass --truth none."
        )
    if share < _FEWEST_LABELS:
        raise DataError(
            f"The estimates agree on only {share:.0%} of the pixels, which is too few to learn from. The images may "
            "be too dark, blank or blurred, or left and right may be swapped. `stereo-depth replay` shows them."
        )


def _save_training(folder: Path, number: int, sample: StereoSample, labels: Map) -> None:
    for name in ("left", "right", "disparity"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    write_png(folder / "left" / f"{number}.png", sample.left)
    write_png(folder / "right" / f"{number}.png", sample.right)
    np.save(folder / "disparity" / f"{number}.npy", labels.astype(np.float16))


def _save_held_out(path: Path, sample: StereoSample) -> None:
    path.parent.mkdir(exist_ok=True)
    truth = np.empty(0) if sample.truth is None else sample.truth
    rig = list(asdict(sample.rig).values()) if sample.rig else []
    np.savez(path, left=sample.left, right=sample.right, truth=truth, rig=rig)


def load_held_out(folder: Path, prepared: Prepared) -> Iterator[tuple[str, StereoSample]]:
    for number, name in enumerate(prepared.held_out):
        with np.load(folder / HELD_OUT / f"{number}.npz") as stored:
            left, right, truth, entries = (stored[key] for key in ("left", "right", "truth", "rig"))
        rig = StereoRig(int(entries[0]), int(entries[1]), *entries[2:].tolist()) if entries.size else None
        yield name, StereoSample(left, right, truth if truth.size else None, rig=rig)
