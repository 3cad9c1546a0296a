"""The results as they lie over the plan: each day's planned competitor, and its rival."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.contract.protocol import Panel
from splitbench.h2h.analysis.comparability import other_metrics, running_totals, shared_metrics
from splitbench.h2h.analysis.parts import Part, read_parts
from splitbench.h2h.analysis.sides import by_side, by_vendor
from splitbench.h2h.panels import metrics
from splitbench.h2h.panels.gaps import counts_to_one
from splitbench.h2h.panels.records import panel_of
from splitbench.h2h.planning.plan import Plan


@attrs.frozen(eq=False, kw_only=True)
class Observed:
    """Results on the plan's geos and days.

    Attributes
    ----------
    panel
        What each day's planned competitor reported. NaN where it has no row. ``others`` holds the
        conversions, revenue and spend that all tables have.
    stray
        By metric, what the other competitor reported. Empty if the rows do not say whose they are.
    reported
        Whether that competitor has a row for some geo on that day.
    low_volume
        The geos for which a day with nothing is ordinary, by the history or by these results.
    last_day
        The last date that the results of both competitors reach.
    untold
        The geo-days whose late conversions all fell on days that cannot be used.
    concerns
        Why the competitors' figures cannot be compared, if they cannot.
    """

    panel: Panel
    stray: Mapping[str, Floats]
    reported: Array
    low_volume: Array
    last_day: np.datetime64
    competitors: tuple[str, str]
    columns: Mapping[str, str]
    untold: Array | bool = False
    concerns: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def spend(self) -> Floats:
        """What the planned competitor spent, and 0 where the results do not say."""
        return np.nan_to_num(self.panel.others.get("spend", np.zeros(self.reported.shape)))


def observe(
    plan: Plan,
    results: Any,
    columns: Mapping[str, str],
    where: str | Mapping[str, str] | None,
    sum_repeats: bool,
    **reading: Any,
) -> Observed:
    """Read the results, and join their tables."""
    notes: list[str] = []
    parts = read_parts(plan, results, columns, where, sum_repeats, notes, **reading)
    concerns = list(other_metrics(plan, parts, notes))
    shared = shared_metrics(parts, concerns, notes)
    if all(part.name is None for part in parts) and (vendors := by_vendor(plan, parts)):
        parts = vendors
    competitors, stray = plan.competitors, {}
    if all(part.name is None for part in parts):
        own_rows = _joined(plan, parts, shared, sum_repeats)
        reported, last = _reported(own_rows), max(part.last_day for part in parts)
        notes.append(
            "The results do not say whose each row is, so they are taken to have followed the "
            "plan. A competitor column, or a file for each, would let that be checked."
        )
    else:
        sides, competitors = by_side(plan, parts, notes)
        of_a, of_b = (_joined(plan, theirs, shared, sum_repeats) for theirs in sides)
        own_rows = {name: np.where(plan.to_b, of_b[name], of_a[name]) for name in shared}
        stray = {n: np.nan_to_num(np.where(plan.to_b, of_a[n], of_b[n])) for n in shared}
        reported = np.where(plan.to_b, _reported(of_b), _reported(of_a))
        # A competitor that holds nothing at the end has nothing to report then.
        ends = [max(part.last_day for part in theirs) for theirs in sides]
        owed = (end for n, end in enumerate(ends) if (plan.to_b[:, plan.dates > end] == n).any())
        last, parts = min(owed, default=max(ends)), [*sides[0], *sides[1]]
    concerns += running_totals(plan, own_rows["outcome"])
    names = {
        role: min((part.records.columns[role] for part in parts), key=metrics.is_generic)
        for role in shared
    }
    counts = [counts_to_one(own_rows[role]) for role in metrics.COMPARED if role in shared]
    return Observed(
        panel=panel_of(plan.names, plan.dates, own_rows, max(p.records.step for p in parts)),
        stray=stray,
        reported=np.broadcast_to(reported, plan.to_b.shape),
        low_volume=np.any(counts, axis=0) | np.array([geo.low_volume for geo in plan.geos]),
        last_day=last,
        competitors=competitors,
        columns=names,
        concerns=tuple(concerns),
        notes=tuple(dict.fromkeys(notes)),
    )


def _reported(grids: Mapping[str, Floats]) -> Array:
    return np.asarray(~np.isnan(grids["outcome"]).all(axis=0))


def _joined(
    plan: Plan, parts: list[Part], shared: list[str], sum_repeats: bool
) -> dict[str, Floats]:
    figures = np.array([[part.grids[name] for name in shared] for part in parts])
    blank = np.isnan(figures)
    rows = (~blank).any(axis=1).sum(axis=0)
    if rows.max() > 1 and not sum_repeats:
        geo, day = np.argwhere(rows > 1)[0]
        raise InputError(
            f"{plan.names[geo]} on {plan.dates[day]} is in more than one table of results. Say "
            "whose each is, as NAME=FILE, or add them up with --sum-repeats."
        )
    totals = np.where(blank.all(axis=0), np.nan, np.nansum(figures, axis=0))
    return dict(zip(shared, totals, strict=True))
