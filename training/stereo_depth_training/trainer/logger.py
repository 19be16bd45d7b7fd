"""Progress on the terminal; curves and pictures for TensorBoard."""

import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from torch.utils.tensorboard import SummaryWriter

from stereo_depth_ros.console import log
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_ros.evaluation.metrics import disparity_range
from stereo_depth_training.networks.base import Prediction

_SHOWN = ("epe", "bad2", "d1", "see5_3px", "flying", "covered", "wrong", "through", "veil", "phantoms", "mean_iou")


class Logger:
    """Curves beyond `start`, left by a run that was killed, are dropped."""

    def __init__(self, folder: Path, start: int, progress: float) -> None:
        self._writer = SummaryWriter(folder, purge_step=start + 1 if start else 0)
        self._last = start, progress, time.monotonic()

    def losses(self, step: int, progress: float, terms: Mapping[str, float], rate: float) -> None:
        now = step, progress, time.monotonic()
        steps, gain, seconds = (new - old for new, old in zip(now, self._last, strict=True))
        self._last, total = now, sum(terms.values())
        self._scalars(step, "loss", {"total": total, **terms})
        self._scalars(step, "run", {"rate": rate, "seconds_per_step": seconds / steps})
        parts = ", ".join(f"{name} {value:.3f}" for name, value in terms.items())
        left = f", {timedelta(seconds=round(seconds / gain * max(1 - progress, 0)))} left" if gain else ""
        pace = f"{seconds / steps:.3f} s/step{left}"
        log(f"step {step} ({progress:.0%})  loss {total:.3f} ({parts})  lr {rate:.2g}  {pace}")

    def validation(self, step: int, scores: Mapping[str, float]) -> None:
        self._scalars(step, "validation", scores)
        log(f"step {step} validation  " + "  ".join(f"{name} {scores[name]:.2f}" for name in _SHOWN if name in scores))

    def pictures(self, step: int, pair: StereoSample, prediction: Prediction) -> None:
        assert pair.truth is not None
        disparity, confidence = (plane[0, 0].cpu().numpy() for plane in prediction[:2])
        top = disparity_range(pair.truth)
        shares = {
            "disparity": disparity / top,
            "truth": pair.truth / top,
            "error": np.abs(disparity - pair.truth) / 4,
            "confidence": confidence,
        }
        if prediction.labels is not None:
            shares["labels"] = prediction.labels[0, 0].cpu().numpy() * 0.618 % 1
        for name, picture in {"left": pair.left, **{name: _coloured(share) for name, share in shares.items()}}.items():
            self._writer.add_image(f"validation/{name}", picture, step, dataformats="HWC")

    def close(self) -> None:
        self._writer.close()

    def _scalars(self, step: int, group: str, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._writer.add_scalar(f"{group}/{name}", value, step)


def _coloured(share: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Blue at 0, red at 1, and black where unknown."""
    picture = cv2.applyColorMap((255 * np.nan_to_num(share).clip(0, 1)).astype(np.uint8), cv2.COLORMAP_TURBO)
    return np.asarray(picture[..., ::-1] * np.isfinite(share)[..., None], np.uint8)
