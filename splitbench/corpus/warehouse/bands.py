"""Bands of outcomes on a fixed grid, by which a database's sums can be capped afterwards.

Each partition finds its own cap among the bands' edges, from its training buckets alone. Only the
tails that a cap can reach are told apart, so the sums stay few.
"""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import attrs
import ibis
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.methodology import Methodology
from splitbench.execution import guard
from splitbench.tables.expressions import without_nan

#: The bands in each doubling, and a number that makes every float's band positive.
_STEPS, _OFFSET = 16, 20_000
#: A tail holds twice the sampled units that lie beyond its quantile, and this many more. It then
#: falls short of the quantile in about one arm of a million, where the cap is a little too wide.
_SPARE = 10


@attrs.frozen
class Tails:
    """The largest shares of units below and above any quantile that is asked for."""

    lower: float = 0.0
    upper: float = 0.0

    @classmethod
    def of(cls, steps: Sequence[Methodology]) -> Self | None:
        """Rehearse the steps that cap, if there are any, to learn their quantiles."""
        if not (capping := [step for step in steps if step.caps_only]):
            return None
        units = _Rehearsal()
        with contextlib.suppress(InputError, NotApplicable, PluginError), guard.prints_to_stderr():
            for step in capping:
                guard.call_named(step.label, functools.partial(units.play, step))
            lower = max((share for share in units.shares if share < 0.5), default=0.0)
            return cls(lower, max((1 - s for s in units.shares if s >= 0.5), default=0.0))
        return cls(0.5, 0.5)


class _Rehearsal:
    """Stands in for ``Units``, and notes what it is asked."""

    def __init__(self) -> None:
        self.shares: list[float] = []

    def play(self, step: Methodology) -> None:
        step.build()(self)

    def quantile(self, share: float, zeros: bool = False) -> float:
        self.shares.append(float(share))
        return np.nan

    def capped(self, low: float = np.nan, high: float = np.nan, zeros: bool = False) -> Self:
        self.shares += [0.5] * int(np.isfinite([low, high]).any())  # a fixed limit may be anywhere
        return self

    def difference(self) -> None:
        pass


def with_bands(
    units: Any, sample: Any, value: Any, tails: Tails, arm: list[str], shared: list[str]
) -> Any:
    """Add the column ``band``, with one band for all that lies between the ``sample``'s tails.

    Rows alike in ``arm`` are an arm, and in ``shared`` share caps. ``value`` is deferred.
    """
    own = without_nan(value.resolve(sample))
    counts = sample.group_by(*arm, band=_band(own)).aggregate(
        n=sample.count(), least=own.min(), most=own.max()
    )
    band, n, arms = counts["band"], counts["n"], [counts[name] for name in arm]
    ranked = (band != 0).ifelse(n, 0)

    def in_tail(share: float, order: Any, column: str) -> Any:
        beyond = ranked.sum().over(group_by=arms, order_by=order, rows=(None, 0)) - ranked
        is_near = beyond < n.sum().over(group_by=arms) * (2 * share) + _SPARE
        return ((band != 0) & is_near).ifelse(counts[column], None)

    low = in_tail(tails.lower, band.asc(), "most") if tails.lower else ibis.null("float64")
    ends = counts.select(*shared, low=low, high=in_tail(tails.upper, band.desc(), "least"))
    edges = ends.aggregate(by=shared, low=ends["low"].max(), high=ends["high"].min())
    edges = edges.mutate(inner=_band(edges["high"]))
    joined = units.left_join(edges, shared) if shared else units.cross_join(edges)
    own = value.resolve(joined)
    inside = (own != 0) & (own < joined["high"]) & (own > joined["low"]).fill_null(True)
    return joined.select(
        *units.columns, band=inside.ifelse(joined["inner"], _band(without_nan(own)))
    )


def _band(value: Any) -> Any:
    steps = value.abs().ln() * (_STEPS / math.log(2))
    # The slack keeps an exact power of 2 in its own band, however the logarithm is rounded.
    return ibis.cases(
        (value > 0, (steps + (_OFFSET - 1e-9)).ceil()),
        (value < 0, -(steps + (_OFFSET + 1e-9)).floor()),
        (value == 0, 0),
    )


def ceilings_of(bands: Floats) -> Floats:
    """Return the greatest value that each band can hold."""
    edges: Floats = np.sign(bands) * 2 ** ((np.abs(bands) - _OFFSET) / _STEPS)
    return edges
