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
#: A tail holds twice the units that lie beyond its quantile, and this many more.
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


def with_bands(units: Any, value: Any, tails: Tails, arm: list[str], shared: list[str]) -> Any:
    """Add the column ``band``. Rows alike in ``arm`` are an arm, and in ``shared`` share caps."""
    value = without_nan(value)
    steps = value.abs().ln() * (_STEPS / math.log(2))
    # The slack keeps an exact power of 2 in its own band, however the logarithm is rounded.
    units = units.mutate(
        band=ibis.cases(
            (value > 0, (steps + (_OFFSET - 1e-9)).ceil()),
            (value < 0, -(steps + (_OFFSET + 1e-9)).floor()),
            (value == 0, 0),
        )
    )
    counts = units.group_by([*arm, "band"]).aggregate(n=units.count())
    band, n, arms = counts["band"], counts["n"], [counts[name] for name in arm]
    ranked = (band != 0).ifelse(n, 0)

    def in_tail(share: float, order: Any) -> Any:
        beyond = ranked.sum().over(group_by=arms, order_by=order, rows=(None, 0)) - ranked
        is_near = beyond < n.sum().over(group_by=arms) * (2 * share) + _SPARE
        return ((band != 0) & is_near).ifelse(band, None)

    lowest = in_tail(tails.lower, band.asc()) if tails.lower else ibis.null(band.type())
    ends = counts.select(*shared, lowest=lowest, highest=in_tail(tails.upper, band.desc()))
    edges = ends.aggregate(by=shared, low=ends["lowest"].max(), high=ends["highest"].min())
    joined = units.left_join(edges, shared) if shared else units.cross_join(edges)
    band = joined["band"]
    inside = (band != 0) & (band < joined["high"]) & (band > joined["low"]).fill_null(True)
    kept = [name for name in units.columns if name != "band"]
    return joined.select(*kept, band=inside.ifelse(joined["high"], band))


def ceilings_of(bands: Floats) -> Floats:
    """Return the greatest value that each band can hold."""
    edges: Floats = np.sign(bands) * 2 ** ((np.abs(bands) - _OFFSET) / _STEPS)
    return edges
