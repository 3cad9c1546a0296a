"""Compare one methodology's scores with those it had, test by test."""

import math
from collections.abc import Callable
from typing import TypeVar

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.performance import Direction
from splitbench.inference.means import Interval, Mean, Totals
from splitbench.inference.relative import Relative, relatives
from splitbench.policy import LEAST_RECORDED_SIZE, UNSEEN_EXPERIMENTS, IntervalPolicy
from splitbench.regression.outcomes import FAILING, Change, Decisions, Mover, Status
from splitbench.scoring.scores import ROUNDING, Scores

Bounded = TypeVar("Bounded", Interval, Relative)

#: The rows of the scores that are compared.
THEN, NOW = 0, 1
_MOVERS = 5


@attrs.frozen(kw_only=True)
class Criteria:
    """What one board counts as a loss, how much of one it lets pass, and how sure it must be.

    A loss may pass within ``share`` of the recorded performance's size, or within ``amount``.
    """

    better: Direction
    share: float = 0.01
    amount: float = 0.0
    policy: IntervalPolicy = attrs.field(factory=IntervalPolicy)


def compare(
    name: str, pair: Scores, criteria: Criteria, label: Callable[[int], str] = str
) -> Change:
    """Judge the second row of ``pair`` against the first, which is the record's."""
    then, now = pair.values
    recorded, today = (float(row @ pair.weight / pair.weight.sum()) for row in (then, now))
    margin = max(criteria.share * abs(recorded), criteria.amount)
    row = Change(
        methodology=name, status="unchanged", recorded=recorded, today=today, margin=margin
    )
    # Twice, since each run has already set its own scores to zero below this size.
    if (np.abs(now - then) <= 2 * ROUNDING * np.maximum(pair.scale, np.abs(then))).all():
        nothing = Relative(0, 0, 0) if recorded else None
        return attrs.evolve(row, difference=Interval(0, 0, 0, 0), relative=nothing)

    totals, level = Totals.of(pair, criteria.policy.heavy_tails), criteria.policy.confidence_level
    size = abs(recorded) if abs(recorded) > totals.negligible else 0.0
    mean = totals.mean(NOW, THEN, -1.0)
    difference, ratio = mean.interval(level), None
    if criteria.better == "zero":
        difference, worse = _of_distances(totals, difference, level), math.copysign(1, today)
    else:
        (ratio,) = relatives(totals, [NOW], THEN, level)
        worse = -1.0 if criteria.better == "higher" else 1.0
    allowance = _allowance(worse * totals.contrast(NOW, THEN, -1.0), totals, mean, level)
    difference = _stretched(difference, allowance, criteria.better)
    least_loss, most_loss = _losses(difference, criteria)

    relative, most_share = None, math.inf
    if size:
        # The recorded size is an estimate too, and may have been lucky along with the change.
        fixed = Relative(*np.array([difference.estimate, difference.low, difference.high]) / size)
        unsure = _stretched(ratio, allowance / size, criteria.better) if ratio else fixed
        relative = Relative(
            fixed.estimate, min(fixed.low, unsure.low), max(fixed.high, unsure.high)
        )
        most_share = min(_losses(relative, criteria)[1], most_loss / size / LEAST_RECORDED_SIZE)

    status: Status = "regressed" if least_loss > 0 else "inconclusive"
    if most_loss < 0:
        status = "improved"
    elif most_share <= criteria.share or most_loss <= criteria.amount:
        status = "equivalent"
    bounded = status in FAILING and math.isfinite(most_loss)
    return attrs.evolve(
        row,
        status=status,
        difference=difference,
        relative=relative,
        near_zero=not size > totals.mean(THEN).half_width(level),
        effective_experiments=float(mean.effective_experiments),
        margin_needed=most_share if bounded and size else None,
        absolute_margin_needed=most_loss if bounded else None,
        movers=_movers(totals, pair.starts, criteria.better, label),
    )


def _losses(change: Interval | Relative, criteria: Criteria) -> tuple[float, float]:
    """The least and the most that is lost. With no verdicts, a change may point either way."""
    low, high = change.low, change.high
    if not criteria.policy.verdicts:
        low, high = min(low, -high), max(high, -low)
    return (-high, -low) if criteria.better == "higher" else (low, high)


def _stretched(change: Bounded, by: float, better: Direction) -> Bounded:
    if better == "higher":
        return attrs.evolve(change, low=change.low - by)
    return attrs.evolve(change, high=change.high + by)


def _allowance(losses: Floats, totals: Totals, mean: Mean, level: float) -> float:
    """How much further than Student's t the bound on a loss must reach.

    A change often loses much on a few experiments, and a corpus that lacks its share of those shows
    both a small loss and a small spread. So the bound takes the Cornish-Fisher term for skewness
    towards loss, and makes room for further experiments as extreme as any seen.
    """
    residuals = totals.residuals(losses)
    squares = residuals * residuals
    if not squares.any():
        return 0.0
    # The expansion runs away at one degree of freedom, where t alone is already very wide.
    quantile = special.stdtrit(max(mean.effective_experiments, 2), (1 + level) / 2)
    skew = max(squares @ residuals / squares.sum(), 0.0) * (2 * quantile**2 + 1) / 6
    return float(totals.unit * (skew + UNSEEN_EXPERIMENTS * np.sqrt(squares.max())))


def _of_distances(totals: Totals, gap: Interval, level: float) -> Interval:
    """Bound |now| − |then|, when neither sign need be certain.

    It is at most the larger of ±now − sign(then)·then, and at least the smaller of
    sign(now)·now ± then. By the triangle inequality it also lies within ±|now − then|.
    """
    total = totals.mean(NOW, THEN, 1.0).interval(level)
    then, now = totals.means
    high = max(gap.high, -total.low) if then >= 0 else max(-gap.low, total.high)
    low = min(gap.low, total.low) if now >= 0 else min(-gap.high, -total.high)
    reach = max(-gap.low, gap.high)
    error = (gap if then * now >= 0 else total).std_error
    return Interval(abs(now) - abs(then), error, max(low, -reach), min(high, reach))


def _movers(
    totals: Totals, starts: Integers, better: Direction, label: Callable[[int], str]
) -> tuple[Mover, ...]:
    signs = np.sign(totals.means) if better == "zero" else np.ones(2)
    signs = np.where(signs == 0, signs.sum() or 1.0, signs)
    parts = signs[NOW] * totals.contrast(NOW, THEN, -signs[NOW] * signs[THEN])
    # Those that push the way the change points: they are the ones that explain it.
    size = parts * math.copysign(1, parts.sum())
    top = np.argpartition(size, -min(_MOVERS, len(size)))[-_MOVERS:]
    top = top[np.lexsort((top, -size[top]))]
    moved = (g for g in top if size[g] > totals.rounding[g])
    return tuple(Mover(label(int(starts[g])), float(parts[g])) for g in moved)


def count_flips(then: Floats, now: Floats, decision_starts: Integers) -> Decisions:
    """Count the launch decisions that differ."""
    moved = now - then
    moved[np.abs(moved) <= ROUNDING] = 0.0
    started, stopped = np.maximum(moved, 0), np.maximum(-moved, 0)
    flipped = np.maximum(*(np.add.reduceat(side, decision_starts) for side in (started, stopped)))
    return Decisions(
        total=len(decision_starts),
        flipped=float(flipped.sum()),
        started=float(started.sum()),
        stopped=float(stopped.sum()),
    )
