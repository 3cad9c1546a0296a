"""Compare one methodology's scores with those it had, test by test."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.performance import Direction
from splitbench.inference.means import Interval
from splitbench.inference.relative import Relative
from splitbench.inference.standings import Comparison, Inference
from splitbench.inference.totals import Totals
from splitbench.policy import LEAST_RECORDED_SIZE, IntervalPolicy
from splitbench.regression.outcomes import FAILING, Change, Decisions, Mover, Status
from splitbench.scoring.scores import ROUNDING, Scores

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

    inference = Inference(
        pair, better=criteria.better, baseline=pair.names[THEN], policy=criteria.policy
    )
    totals = inference.totals
    size = abs(recorded) if abs(recorded) > totals.negligible else 0.0
    found = _comparison(inference, criteria)
    difference = found.difference
    least_loss, most_loss = _losses(difference, criteria)

    relative, most_share = None, math.inf
    if size:
        # The recorded size is an estimate too, and may have been lucky along with the change.
        ends = np.array([difference.estimate, difference.low, difference.high]) / size
        fixed = Relative(*np.maximum(ends, -1.0 if criteria.policy.nonnegative else -np.inf))
        unsure = found.relative or fixed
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
    redrawn = np.isfinite(totals.redrawn).all()
    return attrs.evolve(
        row,
        status=status,
        difference=difference,
        relative=relative,
        near_zero=bool(totals.mean(THEN).p_value >= 1 - criteria.policy.confidence_level),
        effective_experiments=found.effective_experiments,
        hindsight=_comparison(inference.in_hindsight(), criteria) if redrawn else None,
        margin_needed=most_share if bounded and size else None,
        absolute_margin_needed=most_loss if bounded else None,
        movers=_movers(totals, pair.starts, criteria.better, label),
    )


def _comparison(inference: Inference, criteria: Criteria) -> Comparison:
    """As on a board, but bounded even under heavy tails, and by distance where zero is best."""
    totals, names = inference.totals, inference.scores.names
    if criteria.better == "zero":
        difference = totals.difference_of_sizes(NOW, THEN)
    else:
        difference = totals.mean(NOW, THEN, -1.0).interval(criteria.policy.confidence_level)
    return attrs.evolve(inference.compare(names[NOW], names[THEN]), difference=difference)


def _losses(change: Interval | Relative, criteria: Criteria) -> tuple[float, float]:
    """The least and the most that is lost. With no verdicts, a change may point either way."""
    low, high = change.low, change.high
    if not criteria.policy.verdicts:
        low, high = min(low, -high), max(high, -low)
    return (-high, -low) if criteria.better == "higher" else (low, high)


def _movers(
    totals: Totals, starts: Integers, better: Direction, label: Callable[[int], str]
) -> tuple[Mover, ...]:
    signs = np.sign(totals.means) if better == "zero" else np.ones(2)
    signs = np.where(signs == 0, signs.sum() or 1.0, signs)
    parts = signs[NOW] * totals.contrast(NOW, THEN, -signs[NOW] * signs[THEN])
    # Those that push the way the change points: they are the ones that explain it.
    size = parts * math.copysign(1, parts.sum())
    top = np.flatnonzero(size > totals.rounding)
    if len(top) > _MOVERS:
        top = top[np.argpartition(size[top], -_MOVERS)[-_MOVERS:]]
    top = top[np.lexsort((top, -size[top]))]
    return tuple(Mover(label(int(starts[g])), float(parts[g])) for g in top)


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
