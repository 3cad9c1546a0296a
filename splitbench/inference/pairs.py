"""Which methodology beats which, with one error rate for the whole board."""

from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.performance import Direction
from splitbench.inference.totals import Totals


@attrs.frozen(eq=False)
class Pairs:
    """M × M tables: ``beats[i, j]`` says that i is better than j, ``same`` that they never differ.

    ``cutoff`` is the p-value below which each pair is decided, given the other pairs.
    """

    beats: Array
    same: Array
    cutoff: Floats


def merit(estimate: Any, better: Direction) -> Any:
    """Turn performance so that higher is better."""
    return {"higher": estimate, "lower": -estimate, "zero": -abs(estimate)}[better]


def decide_pairs(totals: Totals, better: Direction, baseline: int) -> Pairs:
    """Test every pair by the weighted step-down method of Holm.

    Half of the error rate goes to the comparisons with the baseline and half to the others, so
    that verdicts and rank intervals come from one family and cannot contradict each other. See
    Holm, "A Simple Sequentially Rejective Multiple Test Procedure", section 3.
    """
    count = len(totals.means)
    first, second = np.triu_indices(count, 1)
    difference = totals.many(first, second, -1.0)
    p_value, same = difference.p_value, difference.is_zero
    if better == "zero":
        # |a| < |b| needs the signs of both a − b and a + b.
        p_value = np.maximum(p_value, totals.many(first, second, 1.0).p_value)

    # Copies of a methodology must not dilute the family, so only the first of each is counted.
    copy_of = np.arange(count)
    np.minimum.at(copy_of, second[same], first[same])
    counted = (copy_of[first] == first) & (copy_of[second] == second) & ~same
    with_baseline = (first == copy_of[baseline]) | (second == copy_of[baseline])
    weight = np.where(
        with_baseline,
        1 / max(np.sum(counted & with_baseline), 1),
        1 / max(np.sum(counted & ~with_baseline), 1),
    )
    cutoff = np.zeros(len(first))
    if totals.policy.verdicts:
        error_rate = 1 - totals.policy.confidence_level
        cutoff[counted] = _holm_cutoffs(p_value[counted], weight[counted], error_rate)

    def table(values: Array) -> Array:
        full = np.zeros((count, count), dtype=values.dtype)
        full[first, second] = full[second, first] = values
        return full

    copies = np.ix_(copy_of, copy_of)
    merits = merit(totals.means, better)
    beats = table(p_value < cutoff)[copies] & (merits[:, None] > merits)
    return Pairs(beats, table(same), table(cutoff)[copies])


def _holm_cutoffs(p_value: Floats, weight: Floats, error_rate: float) -> Floats:
    order = np.argsort(p_value / weight, kind="stable")
    remaining = np.cumsum(weight[order][::-1])[::-1]
    decided = np.empty(len(order), dtype=bool)
    decided[order] = np.logical_and.accumulate(
        p_value[order] < error_rate * weight[order] / remaining
    )
    cutoffs: Floats = error_rate * weight / (weight[~decided].sum() + weight * decided)
    return cutoffs
