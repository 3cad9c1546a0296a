"""The rest of the decision: every metric, each geo, each day, and a year's worth."""

import contextlib
import math
from collections.abc import Iterator, Mapping

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.protocol import Uplift
from splitbench.h2h.analysis.estimation import Estimation
from splitbench.h2h.analysis.sensitivity import leader
from splitbench.h2h.panels import metrics
from splitbench.h2h.planning.plan import Plan

#: Each metric of a decision: its parts, and whether lower is better. Spend alone favours nobody.
_DECISION = {
    "conversions": (("conversions",), False),
    "revenue": (("revenue",), False),
    "spend": (("spend",), None),
    "cost per conversion": (("spend", "conversions"), True),
    "return on spend": (("revenue", "spend"), False),
}


@attrs.frozen
class Amount:
    """A quantity in a metric's own unit, with its interval."""

    estimate: float
    low: float
    high: float


@attrs.frozen(kw_only=True)
class MetricResult:
    """One metric of the decision. Its interval holds for this metric alone.

    Attributes
    ----------
    kind
        ``conversions``, ``revenue``, ``spend``, ``cost per conversion``, ``return on spend``, or
        None for another metric.
    a, b
        What each competitor would deliver in a day, holding every geo. For a ratio, its value.
    favours
        The competitor whom the interval shows to be better, if it does.
    yearly, yearly_unit
        B's total less A's over 365 such days, and what it counts. For a ratio, the difference in
        its numerator at A's denominator: the extra cost of A's conversions, say.
    """

    name: str
    kind: str | None
    uplift: Uplift
    a: float
    b: float
    lower_is_better: bool | None
    favours: str | None
    yearly: Amount
    yearly_unit: str


@attrs.frozen
class Breakdown:
    """The plan's metric in one geo or on one day: each competitor's level, and B/A − 1.

    In a geo, a level is its mean day, allowing for the days that each competitor had. On a day, it
    is scaled from the geos that the competitor held to all of them.
    """

    label: str
    a: float
    b: float
    uplift: float


def metric_results(
    estimation: Estimation,
    grids: Mapping[str, Floats],
    columns: Mapping[str, str],
    uplift: Uplift,
    lower_is_better: bool,
    competitors: tuple[str, str],
) -> Iterator[MetricResult]:
    """Yield the plan's metric, whose ``uplift`` is given, and then the others in the results.

    A protocol without an interval leans on the history of its own metric, so it gives no other.
    """
    own = tuple(role for role in metrics.COMPARED if role in grids)
    wanted = {name: each for name, each in _DECISION.items() if set(each[0]) <= grids.keys()}
    same = [k for k, (parts, _) in wanted.items() if _names(parts, columns) == _names(own, columns)]
    if "spend" in wanted and len(wanted) == 1 and own == ("outcome",) and not same:
        wanted[f"{columns['outcome']} per {columns['spend']}"] = ("outcome", "spend"), False
    first = metrics.label(columns), next(iter(same), None), own, lower_is_better
    rest = [(k, k if k in _DECISION else None, *wanted[k]) for k in wanted if k not in same]
    for name, kind, parts, lower in [first, *rest * uplift.has_interval]:
        with contextlib.suppress(NotApplicable):
            found = uplift if parts is own else estimation.uplift(grids, *parts)
            top, *under = (_level_of_a(estimation, grids, part) for part in parts)
            level = top / (math.prod(under) or math.nan)
            side = 0 if lower is None else leader(found)
            yield MetricResult(
                name=name,
                kind=kind,
                uplift=found,
                a=level,
                b=level * (1 + found.estimate),
                lower_is_better=lower,
                favours=competitors[(side > 0) != lower] if side else None,
                yearly=Amount(*(365 * top * x for x in attrs.astuple(found)[:3])),
                yearly_unit=columns[parts[0]],
            )


def _names(roles: tuple[str, ...], columns: Mapping[str, str]) -> list[str]:
    return [columns[role] for role in roles]


def _level_of_a(estimation: Estimation, grids: Mapping[str, Floats], name: str) -> float:
    """A's daily total over all geos, from both competitors' days."""
    values = estimation.figures(grids, name)
    ratio = 1 + estimation.uplift(grids, name).estimate
    known, to_b = ~np.isnan(values), estimation.plan.to_b
    worth = (known * np.where(to_b, ratio, 1.0)).sum(axis=1)
    daily = (np.nansum(values, axis=1) / np.where(worth > 0, worth, np.inf)).sum()
    return float(daily * _open_share(estimation.plan))


def _open_share(plan: Plan) -> float:
    return 1 - len(plan.closed_weekdays) / 7


def by_geo_and_day(
    plan: Plan, figures: list[Floats]
) -> tuple[tuple[Breakdown, ...], tuple[Breakdown, ...]]:
    """Break the plan's metric down by geo, largest first, and by day."""
    known = ~np.isnan(figures).any(axis=0)
    sides = np.array([known & ~plan.to_b, known & plan.to_b])
    block = np.zeros(plan.days, int) if plan.drawn.block is None else plan.drawn.block
    geos, days, blocks = [], [], np.asarray(block[:, None] == np.unique(block), float)
    both = (sides @ blocks).all(axis=0) @ blocks.T > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        for values in np.where(known, figures, 0.0):
            means = np.nan_to_num((sides * values).sum(axis=2) / sides.sum(axis=2))
            # A geo's size must not depend on how many of its days B had.
            of_a, of_b = means[:, sides.any(axis=2).all(axis=0)].sum(axis=1)
            worth = sides[0] + sides[1] * (of_b / of_a if min(of_a, of_b) > 0 else 1.0)
            usual = np.nan_to_num(values.sum(axis=1) / worth.sum(axis=1))
            # Geos drift apart, so a day is scaled by the sizes of its own block, if both held it.
            local = np.nan_to_num(values @ blocks / (worth @ blocks)) @ blocks.T
            usual = np.where(both, local, usual[:, None])
            swing = np.nan_to_num(values.sum(axis=0) / np.einsum("sg,sgd->d", means, sides))
            geos.append((sides * values).sum(axis=2) / (sides @ swing))
            days.append(
                (sides * values).sum(axis=1) / (usual * sides).sum(axis=1) * usual.sum(axis=0)
            )
        order = np.argsort(-plan.shares, kind="stable")
        return (
            _rows(plan.names[order], [each[:, order] for each in geos]),
            _rows(plan.dates.astype(str), days),
        )


def _rows(labels: Array, levels: list[Floats]) -> tuple[Breakdown, ...]:
    a, b = levels[0] / np.prod(levels[1:], axis=0)
    return tuple(map(Breakdown, labels.tolist(), a.tolist(), b.tolist(), (b / a - 1).tolist()))
