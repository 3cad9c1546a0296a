"""Figures that are not yet results: a sheet filled in advance, or a week that is not over."""

import itertools

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.h2h.analysis.observed import Observed
from splitbench.h2h.planning.plan import Plan

#: The last days are placeholders if earlier days give such a run less than this chance.
_TOO_RARE = 0.01
#: A last week is not over if it has less than this share of the lowest week before it.
_PART_OF_A_WEEK = 0.75


def without_placeholders(plan: Plan, seen: Observed, closed: Array, final: bool) -> Observed:
    """End the results before any last days that are zeros, copies or part of a week.

    Once the test is ``final``, a zero with spend is real, and so is a low week.
    """
    due, first = (plan.dates <= seen.last_day) & ~closed, plan.days
    real = (seen.spend > 0) & final
    for values in np.nan_to_num(seen.panel.compared):
        # Made-up results without noise repeat from their first fortnight on.
        ways = [(values == 0, 1)] + [
            (np.pad(values[:, back:] == values[:, :-back], ((0, 0), (back, 0))), 14)
            for back in {seen.panel.step, 7}
            if back < plan.days
        ]
        for (same, fewest), side in itertools.product(ways, (False, True)):
            held = (plan.to_b == side) & due & seen.reported
            first = min(first, _start_of_run(same & ~(real & (values == 0)), held, fewest))
    cause = (
        "a competitor's figures are zeros or copies of earlier ones in every geo, as in a sheet "
        "that was filled in advance"
    )
    if first == plan.days and seen.panel.step > 1 and not final:
        first = _start_of_short_week(seen.panel.outcome, seen.panel.step)
        cause = "the figures are far below every earlier week's, as if that week were not over"
    if first == plan.days:
        return seen
    later = np.arange(plan.days) >= first
    note = (
        f"From {plan.dates[first]} on, {cause}. They are taken as not yet known. If they are real, "
        "pass --final --absent zero."
    )
    return attrs.evolve(
        seen,
        panel=seen.panel.transformed(lambda values: np.where(later, np.nan, values)),
        reported=seen.reported & ~later,
        last_day=plan.dates[first] - np.timedelta64(1, "D"),
        notes=(note, *seen.notes),
    )


def _start_of_short_week(values: Floats, step: int) -> int:
    """The first day of the last week that has figures, if it is short. Else the number of days."""
    weeks = np.trim_zeros(np.nansum(np.abs(values[:, ::step]), axis=0), "b")
    if len(weeks) > 3:
        usual = weeks[:-1]
        if weeks[-1] < min(_PART_OF_A_WEEK * usual.min(), usual.mean() - 4 * usual.std(ddof=1)):
            return step * len(usual)
    return int(values.shape[1])


def _start_of_run(same: Array, held: Array, fewest: int) -> int:
    """The day from which all ``held`` cells are the ``same``, if chance cannot explain it.

    At least the ``fewest`` days must come before. Without such a run, return the number of days.
    """
    days = np.flatnonzero(held.any(axis=0))
    blank = (same | ~held)[:, days].sum(axis=0) == len(held)
    real = int(np.flatnonzero(~blank).max(initial=-1)) + 1
    if fewest <= real < len(days):
        start = int(days[real])
        by_days = blank[:real].mean() ** (len(days) - real)
        by_cells = same[:, :start][held[:, :start]].mean() ** held[:, start:].sum()
        if max(by_days, by_cells) < _TOO_RARE:
            return start
    return int(same.shape[1])
