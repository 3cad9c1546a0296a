"""Which methodology to use: a decision, where a verdict is a test."""

import math
from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.performance import Direction
from splitbench.inference.pairs import Pairs, merit
from splitbench.inference.totals import Totals
from splitbench.policy import NEAR_IF_SHOWN, NEAR_IF_SMOOTHED, NEGLIGIBLE_SHARE


@attrs.frozen(kw_only=True)
class Recommendation:
    """The methodology to use on future experiments.

    Attributes
    ----------
    strength
        ``"shown"`` if it is shown to be better than the baseline, or is the baseline and is shown
        to be better than every rival. Otherwise ``"best-bet"``.
    worst_case, rival
        The most that it could plausibly lose to any row, in the performance's unit, and that row.
        It is the far end of their difference's interval, and infinite where there is none.
    worst_case_relative
        That as a share of the baseline's size, or None where the baseline may be zero.
    hardly_matters
        Whether it surely differs by under 5% of the baseline's size from the alternative: the
        baseline or, if it is the baseline, the runner-up. No row could gain more than that on it.
    understatement
        For a switch, about how many times as large as reported the true standard errors would have
        to be for its gain to vanish. Infinite if larger errors would only add to the gain. None
        where the board's own estimate shows no gain.
    """

    methodology: str
    strength: Literal["shown", "best-bet"]
    worst_case: float
    worst_case_relative: float | None = None
    rival: str | None = None
    hardly_matters: bool = False
    understatement: float | None = None


def recommend(
    names: Sequence[str], totals: Totals, pairs: Pairs, better: Direction, baseline: int
) -> Recommendation:
    """Choose a row, and bound its regret.

    The bound is that of Hsu, "Constrained Simultaneous Confidence Intervals for Multiple
    Comparisons with the Best", taken one rival at a time.

    Returns
    -------
    Recommendation
    """
    order = _best_first(totals.means, pairs, better, baseline)
    best = _choose(order, totals, pairs, better, baseline)
    rivals = [int(row) for row in order if row != best and not pairs.same[best, row]]
    least, most = _gains_over(best, totals, better)
    rival = max(rivals, key=lambda row: most[row], default=None)
    worst_case = 0.0 if rival is None else max(float(most[rival]), 0.0)
    beaten = rivals if best == baseline else [baseline]
    size = abs(float(totals.means[baseline]))
    has_size = (
        better != "zero"
        and totals.policy.ratios
        and totals.many([baseline], baseline, 0.0).p_value[0] < 1 - totals.policy.confidence_level
    )
    stake = max(worst_case, -least[beaten[0]]) if beaten else math.inf
    return Recommendation(
        methodology=names[best],
        strength="shown" if beaten and pairs.beats[best, beaten].all() else "best-bet",
        worst_case=worst_case,
        worst_case_relative=worst_case / size if has_size else None,
        rival=names[rival] if rival is not None and worst_case else None,
        hardly_matters=bool(
            has_size and totals.policy.verdicts and stake < NEGLIGIBLE_SHARE * size
        ),
        understatement=None
        if best == baseline
        else _understatement(totals, better, best, baseline),
    )


def _best_first(values: Floats, pairs: Pairs, better: Direction, baseline: int) -> Integers:
    """Among copies of one methodology the baseline comes first, so that nobody switches in vain."""
    merits = merit(np.where(pairs.same[baseline], values[baseline], values), better)
    return np.lexsort((np.arange(len(values)) != baseline, -merits))


def _choose(order: Integers, totals: Totals, pairs: Pairs, better: Direction, baseline: int) -> int:
    """The best row, or one so near it that other evidence should decide.

    A rule's scores jump at its threshold, so on a small corpus the top row is often merely lucky.
    Its mean under a fitted distribution of effects is far less noisy.
    """
    top, merits = int(order[0]), merit(totals.means, better)
    behind, error = merits[top] - merits, totals.many(range(len(order)), top, -1.0).std_error
    shown = pairs.beats[:, baseline] & (behind <= NEAR_IF_SHOWN * error)
    if shown.any():
        return int(order[shown[order]][0])
    near = (behind <= NEAR_IF_SMOOTHED * error) & ~pairs.beats.any(axis=0)
    if not (totals.policy.verdicts and near.any()) or np.isnan(totals.smoothed[near]).any():
        return top
    smoothed = _best_first(totals.smoothed, pairs, better, baseline)
    return int(smoothed[near[smoothed]][0])


def _gains_over(chosen: int, totals: Totals, better: Direction) -> Floats:
    """The least and the most that each row could gain on the chosen one."""
    rows = range(len(totals.means))
    if better == "zero":
        gains = [totals.difference_of_sizes(chosen, row) for row in rows]
        ends = np.array([(gain.low, gain.high) for gain in gains]).T
    else:
        gaps = totals.many(rows, chosen, -1.0)
        below, above = gaps.reach(totals.policy.confidence_level)
        ends = np.sort(merit(np.array([gaps.estimate - below, gaps.estimate + above]), better), 0)
    return np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)


def _understatement(totals: Totals, better: Direction, row: int, baseline: int) -> float | None:
    """Solve for the factor f at which the gain, which is nearly linear in f², reaches zero."""
    means, slopes = totals.means[[row, baseline]], totals.error_slope[[row, baseline]]
    if np.isnan(slopes).any() or merit(means[0], better) <= merit(means[1], better):
        return None
    # Distances from zero are equal where either the difference or the sum is zero.
    contrasts = [(1, -1), (1, 1)] if better == "zero" else [(1, -1)]
    steps = [-(means @ c) / (slopes @ c) for c in contrasts if abs(slopes @ c) > totals.negligible]
    return math.sqrt(1 + min((step for step in steps if step > 0), default=math.inf))
