"""The plan's protocol, applied to any metric of a test's results."""

import math
from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import NotApplicable, PluginError
from splitbench.contract.protocol import Panel, Protocol, Uplift
from splitbench.execution import guard
from splitbench.h2h.analysis.carry_over import CarryOver
from splitbench.h2h.panels.history import merge_rows
from splitbench.h2h.planning.plan import Plan
from splitbench.h2h.protocols import calls

_SMALL_UPLIFT = 0.02


@attrs.frozen(eq=False, kw_only=True)
class Estimation:
    """How the results are turned into uplifts.

    Attributes
    ----------
    settled
        The days of each row of the schedule that may count.
    costs
        The metrics that are spend, which is neither capped nor late.
    """

    plan: Plan
    protocol: Protocol
    settled: Array
    level: float
    cap: float | None
    costs: frozenset[str]
    carry_over: CarryOver | None = None
    shown: list[float] = attrs.field(factory=list)

    def allowing_for(self, carry_over: CarryOver, outcome: Floats) -> Self:
        """Measure, on figures without noise, how much of a difference each delay leaves to show."""
        usual = np.where(np.isnan(outcome), np.nan, self.plan.shares[:, None])
        none, *found = (
            math.log1p(self._estimate([usual * (1 + _SMALL_UPLIFT * part)]).estimate)
            for part in (0.0, *carry_over.exposures)
        )
        shown = [(each - none) / math.log1p(_SMALL_UPLIFT) for each in found]
        return attrs.evolve(self, carry_over=carry_over, shown=shown)

    def figures(self, grids: Mapping[str, Floats], *names: str) -> list[list[Floats]]:
        """These metrics, capped and corrected: at the estimate, then at each plausible extreme."""
        figures = [
            grids[name] if name in self.costs else calls.capped(grids[name], self.cap)
            for name in names
        ]
        if self.carry_over is None:
            return [figures]
        # A ratio of two late metrics, such as revenue per order, takes each one's own correction.
        versions = []
        for name, values in zip(names, figures, strict=True):
            factors: list[Floats] | None = [np.ones(1)]
            if name not in self.costs:
                factors = self.carry_over.factors(self._estimate([values]), self.shown)
            if factors is None:
                raise NotApplicable(
                    f"conversions come about {self.carry_over.lag.mean_days:.1f} days late, which "
                    "is too long for these swaps. Give each competitor's own results, by the day "
                    "of the click if you can"
                )
            versions.append([values * factor for factor in factors])
        count = max(map(len, versions))
        return [[each[n % len(each)] for each in versions] for n in range(count)]

    def uplift(self, grids: Mapping[str, Floats], *names: str) -> Uplift:
        """The uplift of one metric or of a ratio, with the union of its versions' intervals."""
        found = [self._estimate(figures) for figures in self.figures(grids, *names)]
        if len(found) == 1 or not all(each.has_interval for each in found):
            return found[0]
        low, high = min(each.low for each in found), max(each.high for each in found)
        disagree = len({each.estimate > 0 for each in found}) > 1
        p_value = 1.0 if disagree else max(each.p_value for each in found)
        return Uplift(found[0].estimate, low, high, p_value)

    def _estimate(self, figures: list[Floats]) -> Uplift:
        unknown = np.isnan(figures).any(axis=0)
        panel = Panel(self.plan.names, self.plan.dates, *np.where(unknown, np.nan, figures))
        outcomes = calls.outcomes_of(merge_rows(panel, self.plan.rows), self.settled, self.level)
        try:
            with guard.prints_to_stderr():
                return calls.estimate(self.protocol, self.plan.drawn, outcomes)
        except PluginError as error:
            raise PluginError(f"The protocol {self.plan.protocol} failed: {error}") from error
