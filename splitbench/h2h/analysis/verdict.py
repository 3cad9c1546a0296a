"""From a plan and its results to the uplift, its interval, and the winner if there is one."""

import datetime
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError, NotApplicable
from splitbench.contract.protocol import Panel, Protocol, Uplift
from splitbench.execution.threads import one_blas_thread
from splitbench.h2h.analysis import breakdown, compliance, sensitivity
from splitbench.h2h.analysis.estimation import Estimation
from splitbench.h2h.analysis.late import credit_late
from splitbench.h2h.analysis.observed import Observed, observe
from splitbench.h2h.analysis.placeholders import without_placeholders
from splitbench.h2h.analysis.result import Analysis, Total, Verdict
from splitbench.h2h.panels import metrics
from splitbench.h2h.panels.gaps import Absent, closed_days
from splitbench.h2h.panels.history import merge_rows
from splitbench.h2h.panels.market import DEMO, DEMO_UPLIFT, demo_market
from splitbench.h2h.panels.records import grids_of
from splitbench.h2h.planning.looks import levels_of
from splitbench.h2h.planning.plan import Plan, read_plan
from splitbench.h2h.protocols import calls
from splitbench.loading.discovery import PluginFiles, discover

#: No verdict is given once this share of the volume is missing or off the plan.
_MOST_LOST = 0.2
#: Competitors do not differ by this factor. Their units or metrics do.
_IMPLAUSIBLE = 5.0


@one_blas_thread()
def analyze(
    plan: Any,
    results: Any,
    *,
    washout: int | None = None,
    confidence_level: float | None = None,
    lower_is_better: bool | None = None,
    cap: float | None = None,
    absent: Absent = "auto",
    final: bool = False,
    columns: Mapping[str, str] | None = None,
    where: str | Mapping[str, str] | None = None,
    sum_repeats: bool = False,
    plugins: PluginFiles = (),
    **reading: Any,
) -> Analysis:
    """Estimate B's uplift over A, and name the winner if the test supports one.

    The estimate and its interval are those of the plan's protocol: by default a regression-adjusted
    ratio, and the inverse of a randomisation test.

    Parameters
    ----------
    plan
        A :class:`Plan`, its file or its folder.
    results
        A file or frame with ``date``, ``geo``, ``outcome`` and perhaps ``competitor``; a list of
        them; or one for each competitor, by name. ``"demo"`` simulates an uplift of 5% for a plan
        of the built-in example.
    washout, confidence_level, cap
        The days after each swap that are not counted, the level, and the most that a geo's day
        counts, as a multiple of its median. By default the plan's.
    lower_is_better
        By default as the plan or the metric's name says.
    absent
        Whether an absent row is ``zero`` or ``missing``. ``auto`` takes zero for the geos that the
        history showed to be small enough to have empty days, and names no winner if that decides.
    final
        The test is over, and the last days that the results lack will never come.
    columns
        Names by role. ``"Acme.outcome"`` names a column of Acme's table alone.
    where
        An SQL condition on the rows, or one for each competitor's table, by name.
    sum_repeats, **reading
        As for :func:`read_history`: ``sheet``, ``decimal`` and ``date_order``.

    Returns
    -------
    Analysis
    """
    plan = read_plan(plan)
    stated = plan.lag if washout is None else washout
    washout = stated or 0
    level = plan.confidence_level if confidence_level is None else confidence_level
    cap = plan.cap if cap is None else cap
    calls.check_test(plan.days, washout, level, plan.seed, cap)
    over = datetime.date.today().isoformat() > plan.end
    if final and not over and not plan.looks:
        raise InputError(f"--final is for a test that is over, and this one runs to {plan.end}.")
    protocol = plan.contract or discover(plugins).resolve(Protocol, plan.protocol)
    notes = list(_departures(plan, protocol, washout, cap))
    if isinstance(results, str) and results == DEMO:
        results = demo_results(plan)
        notes.append(f"These results are simulated, with a true uplift of {DEMO_UPLIFT:+.0%}.")
    seen = observe(plan, results, columns or {}, where, sum_repeats, **reading)
    closed = closed_days(seen.panel, plan.closed_weekdays)
    if not (final and absent == "zero"):
        seen = without_placeholders(plan, seen, closed, final)
    if washout % seen.panel.step:
        washout += -washout % seen.panel.step
        notes.append(f"The rows are weekly, so the washout is rounded up to {washout} days.")
    try:
        settled = calls.settled_days(plan.drawn, washout)
    except NotApplicable as cause:
        raise InputError(f"This plan cannot be analysed so: {cause}.") from cause
    look, days = _reach(plan, seen, closed, final and over)
    due = ~closed & (np.arange(plan.days) < days)
    wanted = settled[plan.rows] & due

    seen, credits = credit_late(plan, seen, wanted, absent)
    checked = compliance.check_compliance(plan, seen, wanted, absent)
    grids = grids_of(checked.panel)
    whole = ~np.isnan(merge_rows(checked.panel, plan.rows).outcome)
    counted = whole[plan.rows] & ~np.isnan(checked.panel.outcome)
    lost = min(compliance.lost_share(plan, wanted, counted) + checked.leak, 1.0)
    compared = [role for role in metrics.COMPARED if role in grids]
    for kind in grids.keys() - set(compared):  # a blank beside no conversions is a zero
        grids[kind] = np.where(np.isnan(grids[kind]) & (grids["outcome"] == 0), 0.0, grids[kind])
    estimation = Estimation(
        plan=plan,
        protocol=protocol,
        settled=settled & due,
        level=dict(levels_of(plan.looks, plan.days, level)).get(look or 0, level),
        cap=cap,
        costs=frozenset(r for r in grids if r == "spend" or metrics.is_spend(seen.columns[r])),
        credits=credits,
    )
    lower = _direction(plan, seen) if lower_is_better is None else lower_is_better
    concerns = [*seen.concerns, *[metrics.which_way(seen.columns)] * (lower is None)]
    if lost > _MOST_LOST:
        concerns.append(f"{lost:.0%} of the volume is missing or did not follow the plan.")
    if checked.off_plan.sum() > (1 - _MOST_LOST) * wanted.sum():
        concerns.append("Each competitor's rows are on the other's days: are the names swapped?")

    uplift, figures = Uplift(math.nan), checked.panel.compared
    try:
        estimation = estimation.allowing_for_lag(grids, seen, stated)
        uplift = estimation.uplift(grids, *compared)
        figures = [estimation.figures(grids, role) for role in compared]
    except NotApplicable as cause:
        wild = sensitivity.wild_figures(checked.panel)[1]
        suspects = f" These figures are far outside their geos' range: {wild}." * bool(wild)
        concerns += [f"There is no estimate: {cause}.{suspects}"] * (lost <= _MOST_LOST)
    if uplift.low + 1 > _IMPLAUSIBLE or uplift.high + 1 < 1 / _IMPLAUSIBLE:
        concerns.append(
            f"One competitor's figures are over {_IMPLAUSIBLE:g} times the other's. Check that "
            "both report the same metric, in the same unit."
        )
    if look and uplift.has_interval and not concerns:
        for voids, sentence in sensitivity.flips(
            uplift,
            checked.panel,
            checked.rereadings,
            cap is None,
            lambda panel: estimation.uplift(grids_of(panel), *compared),
        ):
            (concerns if voids else notes).append(sentence)

    verdict, reason = _verdict(plan, seen, uplift, look, final, concerns)
    if concerns or not look:
        uplift = Uplift(uplift.estimate)
    geos, timeline = breakdown.by_geo_and_day(plan, figures)
    every = breakdown.metric_results(
        estimation, grids, seen.columns, uplift, bool(lower), seen.competitors
    )
    return Analysis(
        uplift=uplift,
        verdict=verdict,
        winner=seen.competitors[(uplift.low > 0) != bool(lower)] if verdict == "winner" else None,
        reason=reason,
        competitors=seen.competitors,
        metric=metrics.label(seen.columns),
        lower_is_better=bool(lower),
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
        notes=(*checked.notes, *seen.notes, *_about_lag(estimation, uplift), *notes),
        metrics=() if concerns or not look else tuple(every),
        geos=geos,
        timeline=timeline,
        lag=estimation.lag,
        cap=None if cap == math.inf else cap,
        look=look if plan.looks else None,
        interval_level=estimation.level,
        plan=plan,
        counted=counted,
    )


def _reach(plan: Plan, seen: Observed, closed: Array, over: bool) -> tuple[int | None, int]:
    """The last planned look that the results reach, if any, and the days that are analysed."""
    lacking = ~closed & (plan.dates > seen.last_day)
    reached = int(lacking.argmax()) if lacking.any() else plan.days
    # A test with looks that lacks more than its last few days was stopped, perhaps for its result.
    if reached == plan.days or (over and (not plan.looks or lacking.mean() <= _MOST_LOST / 2)):
        return plan.days, plan.days
    look = max((day for day in plan.looks if day <= reached), default=None)
    return look, look or reached


def _direction(plan: Plan, seen: Observed) -> bool | None:
    """The plan's word holds for its own metric. Otherwise the metric's name decides."""
    planned, found = (
        {role: names[role] for role in metrics.COMPARED if role in names}
        for names in (plan.columns, seen.columns)
    )
    if planned.keys() != found.keys() or not all(
        metrics.are_alike(planned[r], found[r]) for r in found
    ):
        return metrics.lower_is_better(found)
    named = {r: min(planned[r], found[r], key=metrics.is_generic) for r in found}
    stated = plan.lower_is_better or ("lower_is_better" in plan.sealed and named == planned)
    return plan.lower_is_better if stated else metrics.lower_is_better(named)


def _verdict(
    plan: Plan, seen: Observed, uplift: Uplift, look: int | None, final: bool, concerns: list[str]
) -> tuple[Verdict, str | None]:
    waiting = f"The results reach {seen.last_day}, and the plan runs to {plan.end}."
    if not look:
        return "unfinished", " ".join([waiting, *seen.concerns])
    if concerns:
        return "unreliable", " ".join(concerns)
    if sensitivity.leader(uplift):
        return "winner", None
    if look < plan.days and not final:
        return "unfinished", waiting
    return "too close to call" if uplift.has_interval else "no interval", None


def _about_lag(estimation: Estimation, uplift: Uplift) -> Iterator[str]:
    if lag := estimation.lag:
        how = (
            "Each competitor's late conversions are credited to the days that it held."
            if lag.method == "credited"
            else "Totals by date give some to the next competitor, so the uplift is corrected for "
            "that lag, and its interval is wider. Each competitor's own results would be surer."
        )
        yield (
            f"Conversions lag: by {lag.mean_days:.1f} days on average, and by up to about "
            f"{lag.days}. {how}"
        )
    elif estimation.transients:
        yield (
            f"The figures take up to about {estimation.transients.days} days to settle after a "
            "swap, as when one competitor's conversions come later than the other's, or late ones "
            "are left out. The uplift is that of the settled figures after the first week, and its "
            "interval is wider. Each competitor's own results for every day would be surer."
        )
    elif estimation.carry_over and uplift.has_interval:
        yield (
            "Totals by date cannot rule out that some conversions came late, which would hide part "
            "of a difference. The interval allows for that, if both competitors' are equally late. "
            "If none are late, or they are dated by the click, pass --washout 0."
        )


def _departures(plan: Plan, protocol: Protocol, washout: int, cap: float | None) -> Iterator[str]:
    choices = {"washout": (washout, plan.lag or 0), "cap": (cap or math.inf, plan.cap or math.inf)}
    for name, (given, planned) in choices.items():
        if given != planned:
            yield (
                f"The {name} of {given:g} is not the plan's {planned:g}. The interval holds only "
                "if it was chosen without looking at the uplift."
            ).replace("the plan's inf", "in the plan")
    if protocol.origin.version and str(protocol.origin) != plan.protocol_source:
        yield f"Drawn by {plan.protocol_source}, and analysed by {protocol.origin}."


def _total(name: str, panel: Panel, cells: Array) -> Total:
    ratio = None if panel.denominator is None else float(panel.denominator[cells].sum())
    return Total(name, int(cells.sum()), float(panel.outcome[cells].sum()), ratio)


def demo_results(plan: Plan) -> pd.DataFrame:
    """Run a plan of the built-in example, with an uplift of 5%.

    Returns
    -------
    pandas.DataFrame
        The plan's schedule, with the ``conversions`` of each geo's day.
    """
    market = demo_market(DEMO_UPLIFT)
    held = np.isin(market.geos, plan.names)
    if held.sum() != len(plan.geos):
        raise InputError("Simulated results need a plan that was designed on the history `demo`.")
    to_b = np.zeros((len(held), plan.days), dtype=bool)
    to_b[held] = plan.to_b
    run = market.run(plan.dates, to_b, np.random.default_rng(plan.seed))
    return plan.schedule.assign(conversions=run.outcome[held].T.ravel())
