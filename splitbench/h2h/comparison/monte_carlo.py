"""One protocol's figures over its replays, each with an interval."""

import math
from typing import Any

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Array, Floats
from splitbench.h2h.comparison.replays import Replays, Windows
from splitbench.inference.means import Mean
from splitbench.inference.totals import Totals
from splitbench.scoring.scores import Scores


@attrs.frozen
class Figure:
    """A figure from replays, with its Monte Carlo interval."""

    estimate: float = attrs.field(converter=float)
    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)


def scores_of(names: list[str], values: Floats, windows: Windows) -> Scores:
    """Replays are the tests, and those of one stretch of the history are one experiment."""
    stretch = np.arange(len(windows.starts)) if windows.stretch is None else windows.stretch
    starts = np.flatnonzero(np.diff(stretch, prepend=-1))
    return Scores(names=tuple(names), values=values, starts=starts)


@attrs.frozen(eq=False)
class MonteCarlo:
    windows: Windows
    confidence_level: float

    def mean(self, values: Array) -> Figure:
        found = self._mean(values).interval(self.confidence_level)
        return Figure(found.estimate, found.low, found.high)

    def mean_size(self, values: Array) -> Figure:
        """The mean absolute value. Its low end is taken on a log scale, to stay above zero."""
        size = self.mean(np.abs(values))
        factor = math.exp(size.low / size.estimate - 1) if size.estimate else 1.0
        return attrs.evolve(size, low=size.estimate * factor)

    def root_mean_square(self, values: Array) -> Figure:
        return Figure(*np.sqrt(attrs.astuple(self.mean_size(np.square(values)))))

    def rate(self, events: Array) -> Figure:
        """Wilson's interval, on as many independent replays as the stretches are worth."""
        mean, share = self._mean(events), float(events.mean())
        count = float(mean.experiments)
        if 0 < share < 1:
            count = min(len(events), share * (1 - share) / max(mean.std_error**2, 1e-300))
        room = special.stdtrit(mean.experiments - 1, (1 + self.confidence_level) / 2) ** 2 / count
        half = math.sqrt(room * share * (1 - share) + room**2 / 4)
        low, high = ((share + room / 2 + side * half) / (1 + room) for side in (-1, 1))
        return Figure(share, min(max(low, 0), share), max(min(high, 1), share))

    def figures(self, replays: Replays) -> dict[str, Any]:
        """Without an interval, a protocol's winner is whoever its estimate favours."""
        error, direction = replays.error, np.sign(replays.truth)
        named, real = np.sign(replays.estimate), bool(direction.any())
        if replays.has_interval:
            named = 1.0 * (replays.low > 0) - (replays.high < 0)
        wrong = (named != 0) & (named != direction)
        widths = np.where(np.isnan(replays.low), np.inf, replays.high - replays.low)
        right = (named != 0) & ~wrong
        return {
            "error": self.mean_size(error),
            "root_mean_squared_error": self.root_mean_square(error),
            "bias": self.mean(error),
            "spread": self.root_mean_square(error - error.mean()),
            "coverage": self.rate(replays.covered) if replays.has_interval else None,
            "power": self.rate(right) if replays.has_interval and real else None,
            "wrong_winner": self.rate(wrong) if replays.has_interval or real else None,
            "margin": float(np.median(widths)) / 2 if replays.has_interval else None,
        }

    def _mean(self, values: Array) -> Mean:
        return Totals.of(scores_of(["figure"], values[None].astype(float), self.windows)).mean(0)
