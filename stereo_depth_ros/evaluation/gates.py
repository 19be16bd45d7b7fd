"""Limits on a run's figures, which fail a user's CI."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation.comparison import ALL, OURS, PUBLISHED
from stereo_depth_ros.evaluation.metrics import LARGEST_WINDOW
from stereo_depth_ros.evaluation.tables import HEADINGS

_OF_THE_RUN = ("vertical_error", "dropped", "pairs")
_SOFT_EDGE = {f"see{k}{share}": k for k in range(1, LARGEST_WINDOW + 1) for share in ("", "_3px")}


class Gate(NamedTuple):
    path: tuple[str, ...]
    """Where the figure stands in the summary."""
    limit: float
    above: bool

    @classmethod
    def parse(cls, text: str, above: bool) -> Gate:
        """From `bad2=10` or `published.bad2=4`."""
        name, _, number = (part.strip() for part in text.partition("="))
        group, _, metric = name.lower().replace("-", "").rpartition(".")
        path: tuple[str, ...]
        if not group and metric in (*_OF_THE_RUN, "milliseconds"):
            path = (metric,) if metric in _OF_THE_RUN else ("methods", OURS, metric)
        elif homes := [each for each in _groups_of(metric) if group in ("", each)]:
            path = ("methods", OURS, PUBLISHED if metric == "density" and not group else homes[0], metric)
        else:
            metrics = dict.fromkeys(metric for headings in HEADINGS.values() for metric in headings)
            known = ", ".join([*metrics, "milliseconds", *_OF_THE_RUN])
            raise SettingsError(f"{text!r} is not METRIC=LIMIT, such as wrong=1 or published.bad2=4. Metrics: {known}.")
        try:
            limit = float(number.removesuffix("%"))
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            raise SettingsError(f"{text!r} needs a number after the =, such as {name}=2.5.")
        return cls(path, limit, above)

    def failure(self, summary: dict[str, Any]) -> str | None:
        """A figure that was not measured fails too: a CI job must not pass because its truth went missing."""
        value: Any = summary
        for key in self.path:
            value = value.get(key)
        name = ".".join(self.path[2:] or self.path)
        if value is None:
            return f"{name} was not measured, so its limit of {self.limit:g} cannot be checked."
        if value > self.limit if self.above else value < self.limit:
            return f"{name} is {value:.4g}, {'above' if self.above else 'below'} the limit of {self.limit:g}."
        return None


def _groups_of(metric: str) -> list[str]:
    return [ALL, PUBLISHED] if metric in _SOFT_EDGE else [group for group in HEADINGS if metric in HEADINGS[group]]


def windows_needed(gates: Iterable[Gate]) -> list[int]:
    return [_SOFT_EDGE[gate.path[-1]] for gate in gates if gate.path[-1] in _SOFT_EDGE]
