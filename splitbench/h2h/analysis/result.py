"""What a head-to-head test found."""

from typing import ClassVar, Literal, TypeAlias

import attrs
import pandas as pd

from splitbench.contract.arrays import Array
from splitbench.contract.protocol import Uplift
from splitbench.h2h.analysis.breakdown import Breakdown, MetricResult
from splitbench.h2h.analysis.late import Lag
from splitbench.h2h.planning.plan import Plan
from splitbench.results import Result

Verdict: TypeAlias = Literal[
    "winner", "too close to call", "unfinished", "no interval", "unreliable"
]


@attrs.frozen
class Total:
    """What a competitor reported on the geo-days that count."""

    competitor: str
    geo_days: int
    outcome: float
    denominator: float | None


@attrs.frozen(eq=False, kw_only=True)
class Analysis(Result):
    """What a head-to-head test found.

    Attributes
    ----------
    uplift
        B/A − 1. Its interval and p-value are NaN if the test is unreliable, if it is unfinished
        and has reached no planned look, or if the protocol supports none. The estimate is NaN too
        if the days so far cannot give one.
    verdict, winner, reason
        ``winner`` is a competitor's name if the verdict is ``"winner"``. ``reason`` says why a
        test is ``"unfinished"`` or ``"unreliable"``.
    missing, off_plan, washed_out
        The geo-days that were left out for each cause.
    lost
        The share of the volume that could not be compared, being missing or off the plan.
    metrics
        The plan's metric, then whichever of conversions, revenue, spend, cost per conversion and
        return on spend the results hold. Each has its ``uplift``, the competitor that it
        ``favours``, and its ``yearly`` worth. Empty while there can be no verdict.
    geos, timeline
        The plan's metric in each geo and on each day, as ``label``, ``a``, ``b`` and ``uplift``.
    lag
        How late conversions came, if the results show a lag. It has been allowed for.
    look, interval_level
        For a plan with looks, the last one reached, in days. Its interval has a higher level, so
        that all looks together have ``confidence_level``.
    """

    report: ClassVar[str] = "h2h_analysis"

    uplift: Uplift
    verdict: Verdict
    winner: str | None
    reason: str | None
    competitors: tuple[str, str]
    metric: str
    lower_is_better: bool
    confidence_level: float
    protocol: str
    fingerprint: str
    start: str
    end: str
    washout: int
    totals: tuple[Total, ...]
    missing: int
    off_plan: int
    washed_out: int
    lost: float
    notes: tuple[str, ...]
    metrics: tuple[MetricResult, ...]
    geos: tuple[Breakdown, ...]
    timeline: tuple[Breakdown, ...]
    lag: Lag | None
    cap: float | None
    look: int | None
    interval_level: float
    plan: Plan = attrs.field(repr=False)
    counted: Array = attrs.field(repr=False)
    command: tuple[str, ...] = attrs.field(default=(), repr=False)

    def to_frame(self) -> pd.DataFrame:
        """One line: the uplift, its interval and the verdict."""
        about = {"a": self.competitors[0], "b": self.competitors[1], "metric": self.metric}
        ending = {"verdict": self.verdict, "winner": self.winner}
        return pd.DataFrame([about | attrs.asdict(self.uplift) | ending])
