"""Compare one methodology's scores with those it had, test by test."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.performance import Direction
from splitbench.inference.means import Interval, Totals
from splitbench.inference.relative import Relative, relatives
from splitbench.regression.outcomes import Change, Decisions, Mover, Status
from splitbench.scoring.scores import ROUNDING, Scores

#: The rows of the scores that are compared.
THEN, NOW = 0, 1
_MOVERS = 5


@attrs.frozen(kw_only=True)
class Criteria:
    """What one board counts as a loss, how much of one it lets pass, and how sure it must be.

    The margin is the larger of ``share`` of the recorded performance's size, and ``amount``.
    """

    better: Direction
    share: float = 0.01
    amount: float = 0.0
    confidence_level: float = 0.95
    heavy_tails: bool = False


def compare(
    name: str, pair: Scores, criteria: Criteria, label: Callable[[int], str] = str
) -> Change:
    """Judge the second row of ``pair`` against the first, which is the record's."""
    then, now = pair.values
    recorded, today = (float(row @ pair.weight / pair.weight.sum()) for row in (then, now))
    size = abs(recorded)
    margin = max(criteria.share * size, criteria.amount)
    same = Change(
        methodology=name, status="unchanged", recorded=recorded, today=today, margin=margin
    )
    # Twice, since each run has already set its own scores to zero below this size.
    if (np.abs(now - then) <= 2 * ROUNDING * np.maximum(pair.scale, np.abs(then))).all():
        return attrs.evolve(
            same, difference=Interval(0, 0, 0, 0), relative=Relative(0, 0, 0) if size else None
        )

    totals = Totals.of(pair)
    difference = _difference(totals, criteria)
    ends = (difference.low, difference.high)
    least_loss, most_loss = (-ends[1], -ends[0]) if criteria.better == "higher" else ends
    status = _status(least_loss, most_loss, margin)
    bounded = status in ("regressed", "inconclusive") and math.isfinite(most_loss)
    has_size = size > totals.negligible
    return attrs.evolve(
        same,
        status=status,
        difference=difference,
        relative=Relative(*np.array([difference.estimate, *ends]) / size) if has_size else None,
        near_zero=not size > totals.mean(THEN).half_width(criteria.confidence_level),
        effective_experiments=float(totals.mean(NOW, THEN, -1.0).effective_experiments),
        margin_needed=most_loss / size if bounded and has_size else None,
        absolute_margin_needed=most_loss if bounded else None,
        movers=_movers(totals, pair.starts, criteria.better, label),
    )


def _status(least_loss: float, most_loss: float, margin: float) -> Status:
    if most_loss < 0:
        return "improved"
    if most_loss <= margin:
        return "equivalent"
    return "regressed" if least_loss > 0 else "inconclusive"


def _difference(totals: Totals, criteria: Criteria) -> Interval:
    level = criteria.confidence_level
    plain = totals.mean(NOW, THEN, -1.0).interval(level)
    if criteria.better == "zero":
        return _of_distances(totals, plain, level)
    if not criteria.heavy_tails:
        return plain
    # With such tails the spread of a difference is understated, but not that of a ratio.
    (ratio,) = relatives(totals, [NOW], THEN, level)
    size = abs(totals.means[THEN])
    low, high = (-np.inf, np.inf) if ratio is None else (ratio.low * size, ratio.high * size)
    return attrs.evolve(plain, low=min(plain.low, low), high=max(plain.high, high))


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
    size = np.abs(parts)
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
