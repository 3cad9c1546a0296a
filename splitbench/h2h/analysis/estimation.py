"""The plan's protocol, applied to any metric of a test's results."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import NotApplicable, PluginError
from splitbench.contract.protocol import Panel, Protocol, Uplift
from splitbench.execution import guard
from splitbench.h2h.analysis.carry_over import CarryOver, find_carry_over
from splitbench.h2h.analysis.late import Credit, Lag
from splitbench.h2h.analysis.observed import Observed
from splitbench.h2h.analysis.transients import Transients
from splitbench.h2h.panels.history import merge_rows
from splitbench.h2h.panels.metrics import COMPARED
from splitbench.h2h.planning.plan import Plan
from splitbench.h2h.protocols import calls


@attrs.frozen(eq=False, kw_only=True)
class Estimation:
    """How the results are turned into uplifts.

    Attributes
    ----------
    settled
        The days of each row of the schedule that may count.
    costs
        The metrics that are spend, which is neither capped nor late.
    credits, carry_over, transients
        At most one is set: the lag of each metric whose late rows were moved back, that of totals
        by date, or how long the figures take to settle.
    """

    plan: Plan
    protocol: Protocol
    settled: Array
    level: float
    cap: float | None
    costs: frozenset[str]
    credits: Mapping[str, Credit]
    carry_over: CarryOver | None = None
    transients: Transients | None = None

    @property
    def lag(self) -> Lag | None:
        if self.carry_over:
            return self.carry_over.lag
        return next((credit.lag for credit in self.credits.values()), None)

    def allowing_for_lag(
        self, grids: Mapping[str, Floats], seen: Observed, stated: int | None
    ) -> Self:
        """Allow for a lag that is evident, or that totals leave open while none is ``stated``."""
        late = [role for role in COMPARED if role in grids.keys() - self.costs]
        if self.credits or not late:
            return self
        values, step = self.capped(grids, late[0]), seen.panel.step
        if (found := find_carry_over(values, self.plan, step)) is None:
            return self
        if stated != 0 and (transients := Transients.find(values, self.plan, step, found.weights)):
            return attrs.evolve(self, transients=transients)
        # A plan that did not seal its lag was drawn up to assume none, and keeps its analysis.
        if not found.lag and (stated is not None or seen.stray or "lag" not in self.plan.sealed):
            return self
        usual = np.where(np.isnan(values), np.nan, self.plan.shares[:, None])
        try:
            measured = found.measured_by(lambda factor: self._estimate([usual * factor]).estimate)
        except NotApplicable:
            if found.lag and (transients := Transients.find(values, self.plan, step, None)):
                return attrs.evolve(self, transients=transients)
            raise
        return attrs.evolve(self, carry_over=measured)

    def figures(self, grids: Mapping[str, Floats], name: str) -> Floats:
        """One metric, capped and with its lag undone."""
        values = self._settled(grids, name)[0]
        if name in self.costs or not (self.carry_over and self.carry_over.lag):
            return values
        return self.carry_over.undone(values, self._estimate([values]).estimate)

    def capped(self, grids: Mapping[str, Floats], name: str) -> Floats:
        return grids[name] if name in self.costs else calls.capped(grids[name], self.cap)

    def uplift(self, grids: Mapping[str, Floats], *names: str) -> Uplift:
        """The uplift of one metric or of a ratio, with its lag's uncertainty in the interval."""
        figures, variances = zip(*(self._settled(grids, name) for name in names), strict=True)
        found, z = self._estimate(figures), special.ndtri((1 + self.level) / 2)
        if self.carry_over and not self.costs.issuperset(names):
            late = {
                power: (self._estimate([values]) if names[1:] else found).estimate
                for power, name, values in zip((1, -1), names, figures, strict=False)
                if name not in self.costs
            }
            found = self.carry_over.profile(found, late, z)
            # Between equals a lag changes nothing, so the exact test stands. Spend may be unequal.
            if found.has_interval and len(late) < len(names):
                found = attrs.evolve(found, p_value=_wald_p_value(found, z))
        credits = [self.credits[name] for name in names if name in self.credits]
        variance = sum([*variances, *(credit.variance for credit in credits)])
        if not found.has_interval or not (credits or variance):
            return found
        return _widened(found, max((each.inflation for each in credits), default=1), variance, z)

    def _settled(self, grids: Mapping[str, Floats], name: str) -> tuple[Floats, float]:
        values = self.capped(grids, name)
        if self.transients and name not in self.costs:
            return self.transients.undone(values)
        return values, 0.0

    def _estimate(self, figures: Sequence[Floats]) -> Uplift:
        unknown = np.isnan(figures).any(axis=0)
        panel = Panel(self.plan.names, self.plan.dates, *np.where(unknown, np.nan, figures))
        outcomes = calls.outcomes_of(merge_rows(panel, self.plan.rows), self.settled, self.level)
        try:
            with guard.prints_to_stderr():
                return calls.estimate(self.protocol, self.plan.drawn, outcomes)
        except PluginError as error:
            raise PluginError(f"The protocol {self.plan.protocol} failed: {error}") from error


def _widened(found: Uplift, inflation: float, variance: float, z: float) -> Uplift:
    added = (z * (1 + found.estimate)) ** 2 * variance
    below, above = (
        math.sqrt(inflation * (end - found.estimate) ** 2 + added)
        for end in (found.low, found.high)
    )
    wider = Uplift(found.estimate, found.estimate - below, found.estimate + above)
    return attrs.evolve(wider, p_value=max(found.p_value, _wald_p_value(wider, z)))


def _wald_p_value(found: Uplift, z: float) -> float:
    """The p-value that agrees with an interval whose end towards zero is z standard errors off."""
    margin = abs(found.estimate - (found.low if found.estimate > 0 else found.high))
    return float(2 * special.ndtr(-z * abs(found.estimate) / max(margin, 1e-12)))
