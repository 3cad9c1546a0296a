"""The result of a test: the uplift, its interval, and the winner if there is one."""

import datetime
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeAlias

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.protocol import Panel, Protocol, Uplift
from splitbench.execution import guard
from splitbench.execution.threads import one_blas_thread
from splitbench.h2h.analysis.compliance import check_compliance, lost_share
from splitbench.h2h.analysis.observed import observe
from splitbench.h2h.panels.gaps import Absent, closed_days
from splitbench.h2h.panels.history import merge_rows
from splitbench.h2h.panels.market import DEMO, DEMO_UPLIFT, demo_market
from splitbench.h2h.planning.plan import Plan, read_plan
from splitbench.h2h.protocols import calls
from splitbench.loading.discovery import PluginFiles, discover
from splitbench.results import Result

Verdict: TypeAlias = Literal[
    "winner", "too close to call", "unfinished", "no interval", "unreliable"
]

#: No verdict is given once this share of the volume is missing or off the plan.
_MOST_LOST = 0.2
#: Competitors do not differ by this factor. Their units or metrics do.
_IMPLAUSIBLE = 5.0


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
        B/A − 1. Its interval and p-value are NaN if the test is unfinished or unreliable, or if
        the protocol supports none. The estimate is NaN too if the days so far cannot give one.
    verdict, winner, reason
        ``winner`` is a competitor's name if the verdict is ``"winner"``. ``reason`` says why a
        test is ``"unfinished"`` or ``"unreliable"``.
    missing, off_plan, washed_out
        The geo-days that were left out for each cause.
    lost
        The share of the volume that could not be compared, being missing or off the plan.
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
    plan: Plan = attrs.field(repr=False)
    counted: Array = attrs.field(repr=False)
    command: tuple[str, ...] = attrs.field(default=(), repr=False)

    def to_frame(self) -> pd.DataFrame:
        """One line: the uplift, its interval and the verdict."""
        about = {"a": self.competitors[0], "b": self.competitors[1], "metric": self.metric}
        ending = {"verdict": self.verdict, "winner": self.winner}
        return pd.DataFrame([about | attrs.asdict(self.uplift) | ending])


@one_blas_thread()
def analyze(
    plan: Any,
    results: Any,
    *,
    washout: int | None = None,
    confidence_level: float | None = None,
    absent: Absent = "auto",
    final: bool = False,
    columns: Mapping[str, str] | None = None,
    sum_repeats: bool = False,
    plugins: PluginFiles = (),
    **reading: Any,
) -> Analysis:
    """Estimate B's uplift over A, and name the winner if the test supports one.

    Parameters
    ----------
    plan
        A :class:`Plan`, its file or its folder.
    results
        A file or frame with ``date``, ``geo``, ``outcome`` and perhaps ``competitor``; a list of
        them; or one for each competitor, by name. ``"demo"`` simulates an uplift of 5% for a plan
        of the built-in example.
    washout, confidence_level
        The days after each swap that are not counted, and the level. By default the plan's.
    absent
        Whether an absent row is ``zero`` or ``missing``. ``auto`` takes zero for the geos that the
        history showed to be small enough to have empty days.
    final
        The test is over, and the last days that the results lack will never come.
    columns
        Names by role. ``"Acme.outcome"`` names a column of Acme's table alone.
    sum_repeats, **reading
        As for :func:`read_history`: ``where``, ``sheet``, ``decimal`` and ``date_order``.
    """
    plan = read_plan(plan)
    washout = (plan.lag or 0) if washout is None else washout
    level = plan.confidence_level if confidence_level is None else confidence_level
    calls.check_test(plan.days, washout, level, plan.seed)
    if final and datetime.date.today().isoformat() <= plan.end:
        raise InputError(f"--final is for a test that is over, and this one runs to {plan.end}.")
    protocol = plan.contract or discover(plugins).resolve(Protocol, plan.protocol)
    notes = list(_departures(plan, protocol, washout))
    if isinstance(results, str) and results == DEMO:
        results = demo_results(plan)
        notes.append(f"These results are simulated, with a true uplift of {DEMO_UPLIFT:+.0%}.")
    seen = observe(plan, results, columns or {}, sum_repeats, **reading)
    closed = closed_days(seen.panel, plan.closed_weekdays)
    finished = final or bool(closed[plan.dates > seen.last_day].all())
    due = ~closed & (finished | (plan.dates <= seen.last_day))
    try:
        settled = calls.settled_days(plan.drawn, washout)
    except NotApplicable as cause:
        raise InputError(f"This plan cannot be analysed so: {cause}.") from cause
    wanted = settled[plan.rows] & due
    checked = check_compliance(plan, seen, wanted, absent)
    outcomes = calls.outcomes_of(merge_rows(checked.panel, plan.rows), settled & due, level)
    counted = outcomes.counted[plan.rows] & ~np.isnan(checked.panel.outcome)
    lost = min(lost_share(plan, wanted, counted) + checked.leak, 1.0)

    uplift, obstacle = Uplift(math.nan), None
    try:
        with guard.prints_to_stderr():
            uplift = calls.estimate(protocol, plan.drawn, outcomes)
    except NotApplicable as cause:
        obstacle = f"There is no estimate: {cause}."
    except PluginError as error:
        raise PluginError(f"The protocol {plan.protocol} failed: {error}") from error
    verdict, reason = _verdict(uplift, lost, obstacle)
    if not finished:
        verdict = "unfinished"
        reason = f"The results reach {seen.last_day}, and the plan runs to {plan.end}."
    metric = [seen.columns[role] for role in ("outcome", "denominator") if role in seen.columns]
    return Analysis(
        uplift=Uplift(uplift.estimate) if reason else uplift,
        verdict=verdict,
        winner=seen.competitors[(uplift.low > 0) != plan.lower_is_better]
        if verdict == "winner"
        else None,
        reason=reason,
        competitors=seen.competitors,
        metric=" per ".join(metric),
        lower_is_better=plan.lower_is_better,
        confidence_level=level,
        protocol=plan.protocol,
        fingerprint=plan.fingerprint,
        start=plan.start,
        end=plan.end,
        washout=int(washout),
        totals=tuple(
            _total(name, checked.panel, counted & (plan.to_b == side))
            for side, name in enumerate(seen.competitors)
        ),
        missing=int((wanted & ~counted & ~checked.off_plan).sum()),
        off_plan=int(checked.off_plan.sum()),
        washed_out=int((due & ~wanted).sum()),
        lost=lost,
        notes=(*checked.notes, *seen.notes, *notes),
        plan=plan,
        counted=counted,
    )


def _verdict(uplift: Uplift, lost: float, obstacle: str | None) -> tuple[Verdict, str | None]:
    if lost > _MOST_LOST:
        return "unreliable", f"{lost:.0%} of the volume is missing or did not follow the plan."
    if obstacle:
        return "unreliable", obstacle
    if not uplift.has_interval:
        return "no interval", None
    if uplift.low + 1 > _IMPLAUSIBLE or uplift.high + 1 < 1 / _IMPLAUSIBLE:
        return "unreliable", (
            f"One competitor's figures are over {_IMPLAUSIBLE:g} times the other's. Check that "
            "both report the same metric, in the same unit."
        )
    return "winner" if uplift.low > 0 or uplift.high < 0 else "too close to call", None


def _departures(plan: Plan, protocol: Protocol, washout: int) -> list[str]:
    notes = []
    if washout != (plan.lag or 0):
        notes.append(
            f"The washout of {washout} is not the plan's {plan.lag or 0}. The interval holds only "
            "if it was chosen without looking at the uplift."
        )
    if protocol.origin.version and str(protocol.origin) != plan.protocol_source:
        notes.append(f"Drawn by {plan.protocol_source}, and analysed by {protocol.origin}.")
    return notes


def _total(name: str, panel: Panel, cells: Array) -> Total:
    ratio = None if panel.denominator is None else float(panel.denominator[cells].sum())
    return Total(name, int(cells.sum()), float(panel.outcome[cells].sum()), ratio)


def demo_results(plan: Plan) -> pd.DataFrame:
    """Run a plan of the built-in example, with an uplift of 5%."""
    market = demo_market(DEMO_UPLIFT)
    held = np.isin(market.geos, plan.names)
    if held.sum() != len(plan.geos):
        raise InputError("Simulated results need a plan that was designed on the history `demo`.")
    to_b = np.zeros((len(held), plan.days), dtype=bool)
    to_b[held] = plan.to_b
    run = market.run(plan.dates, to_b, np.random.default_rng(plan.seed))
    return plan.schedule.assign(conversions=run.outcome[held].T.ravel())
