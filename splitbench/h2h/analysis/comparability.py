"""Whether the competitors report the plan's metric, day by day and in one currency."""

from collections.abc import Iterator

import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.h2h.analysis.parts import Part
from splitbench.h2h.panels import metrics
from splitbench.h2h.panels.currencies import are_mixed
from splitbench.h2h.planning.plan import Plan
from splitbench.phrases import listing
from splitbench.tables.names import plain_name

#: Chance does not give so many rises without a fall.
_RISES = 20


def other_metrics(plan: Plan, parts: list[Part], notes: list[str]) -> Iterator[str]:
    """Only the user's word puts another metric in the place of the plan's."""
    ratios = ["denominator" in part.grids for part in parts]
    if not all(ratios) and (any(ratios) or "denominator" in plan.columns):
        raise InputError(
            "The test compares a ratio, and some results have no denominator. "
            "Name it with --column denominator=NAME."
        )
    for role in metrics.COMPARED[: 1 + all(ratios)]:
        found = sorted(
            {plain_name(n): n for p in parts for n in [p.records.columns[role]]}.values()
        )
        assumed = [part.records.columns[role] for part in parts if role not in part.chosen]
        planned = plan.columns.get(role)
        fact = f"The {role} is {' and '.join(map(repr, found))} in the results"
        if len({metrics.kind_of(name) for name in found} - {None}) > 1 or not all(
            metrics.are_alike(name, assumed[0]) for name in assumed
        ):
            yield f"{fact}: not one metric. Name the columns with --column NAME.{role}=COLUMN."
        elif planned and not all(metrics.are_alike(name, planned) for name in assumed):
            yield (
                f"{fact}, where the plan had {planned!r}. Give results with that metric, or "
                f"confirm this one with --column {role}=NAME."
            )
        elif any(plain_name(name) not in (plain_name(planned or ""), role) for name in found):
            notes.append(
                f"{fact}, where the plan had {repr(planned) if planned else 'none'}. Check that "
                "this is what you meant."
            )


def shared_metrics(parts: list[Part], concerns: list[str], notes: list[str]) -> list[str]:
    """The metrics that every table has, in one currency."""
    shared = []
    for name in dict.fromkeys(name for part in parts for name in part.grids):
        if not all(name in part.grids for part in parts):
            notes.append(f"Not every table of results has the {name}, so it is not shown.")
            continue
        currencies = {each for part in parts for each in part.records.currencies[name]}
        mixed = are_mixed(currencies)
        column = parts[0].records.columns[name]
        fact = f"The {column} is in several currencies ({listing(sorted(currencies))})"
        if mixed and name in metrics.COMPARED:
            concerns.append(f"{fact}. Convert it to one.")
        elif mixed:
            if not concerns:
                notes.append(f"{fact}, so it is not compared. Convert it to one.")
            continue
        shared.append(name)
    return shared


def running_totals(plan: Plan, outcome: Floats) -> Iterator[str]:
    """Figures that have grown severalfold and never once fallen are sums to date."""
    rises = 0
    for side in (False, True):
        held = np.where(plan.to_b == side, outcome, np.nan)
        highest = np.fmax.accumulate(held, axis=1)
        first = np.fmin.reduce(held, axis=1)
        if (held < highest).any() or np.nansum(highest[:, -1]) < 3 * np.nansum(first):
            return
        rises += int(np.count_nonzero(np.diff(highest) > 0))
    if rises >= _RISES:
        yield "The figures never fall, so they look like running totals. Give each day's own."
