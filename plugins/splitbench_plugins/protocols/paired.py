"""The default protocol: pairs of geos that swap, with a coin for each pair in each block."""

import math

import numpy as np

import splitbench as sb
from splitbench_plugins.protocols.common import Array, swapped_days, whole_number

_FIT_DAYS = 364
#: The largest pair is predicted from at most this many other geos.
_PREDICTORS = 24
#: Their weights are shrunk as if this many more days had shown no relation.
_PRIOR_DAYS = 182


@sb.protocol
class PairedSwaps:
    """Pair geos by size, give each pair's two to opposite sides, and swap every ``period`` days.

    A coin for each pair in each block of whole weeks decides who opens, which supports an exact
    interval. Each geo is compared with its own weekday mean, moved by what the other pairs did
    that day if the history shows that this helps.
    """

    def __init__(self, period: int = 7) -> None:
        self.period = whole_number("period", period)

    def draw(
        self, geos: Array, days: sb.h2h.Days, history: sb.h2h.Panel, rng: np.random.Generator
    ) -> sb.h2h.Schedule:
        if len(days) < 14:
            raise sb.NotApplicable("comparing like weekdays needs a test of at least 14 days")
        length = math.lcm(2 * self.period, 7)
        swapped = swapped_days(days, self.period, length)
        # Rounding breaks ties by name, whatever the metric's unit.
        size = np.round(history.size / (np.abs(history.size).max() or 1.0), 10)
        order = np.argsort(-size, kind="stable")
        pair, second = np.divmod(np.argsort(order), 2)
        block = np.arange(len(days)) // length
        coins = rng.random((pair.max() + 1, block[-1] + 1)) < 0.5
        follows, weights = _fit(history, order, self.period)
        return sb.h2h.Schedule(
            coins[:, block][pair] ^ (second[:, None] == 1) ^ swapped,
            group=pair,
            block=block,
            frozen={"order": order.tolist(), "follows": follows, "weights": weights.tolist()},
        )

    def estimate(self, schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes) -> sb.h2h.Uplift:
        order, weights = np.array(schedule.frozen["order"]), np.array(schedule.frozen["weights"])
        baseline = _Baseline(outcomes.counted[order])

        def residuals(values: Array) -> Array:
            usual = baseline.weekday_means(values)
            left = values - usual
            if schedule.frozen["follows"]:
                left, apart = _less_other_pairs(left, usual, len(weights))
                left[0] -= (weights @ apart) * baseline.counted[0]
            return left

        assert schedule.group is not None
        by_size = sb.h2h.Schedule(
            schedule.to_b[order], group=schedule.group[order], block=schedule.block
        )
        ratio = None if outcomes.denominator is None else outcomes.denominator[order]
        ordered = sb.h2h.Outcomes(
            outcomes.outcome[order], outcomes.counted[order], ratio, outcomes.confidence_level
        )
        return sb.h2h.solve_uplift(by_size, ordered, residuals)


class _Baseline:
    """Each geo's mean on each day of the week, over the days that count."""

    def __init__(self, counted: Array) -> None:
        self.counted = counted.astype(float)
        self._weekdays = np.eye(7)[np.arange(counted.shape[1]) % 7]
        self._days = np.maximum(self.counted @ self._weekdays, 1)

    def weekday_means(self, values: Array) -> Array:
        means: Array = (values @ self._weekdays / self._days) @ self._weekdays.T
        means *= self.counted
        return means


def _by_pair(values: Array, sign: int = 1) -> Array:
    """Add each pair's second row to its first. An odd last geo stands alone."""
    combined = values[::2].copy()
    combined[: len(values) // 2] += sign * values[1::2]
    return combined


def _less_other_pairs(left: Array, usual: Array, predictors: int) -> tuple[Array, Array]:
    """Take out each day's relative swing in the other pairs, with rows in order of size.

    Also return how far the geos after the largest pair stood from the swing that it was given. A
    pair's own outcomes stay out of its baseline: they hold its uplift, which would shrink.
    """
    own_left, own_usual = _by_pair(left), _by_pair(usual)
    others = own_usual.sum(axis=0) - own_usual
    others[others <= 1e-9 * np.abs(own_usual).max()] = np.inf
    swing = (own_left.sum(axis=0) - own_left) / others
    apart = left[2 : 2 + predictors] - usual[2 : 2 + predictors] * swing[0]
    return left - usual * np.repeat(swing, 2, axis=0)[: len(left)], apart


def _fit(history: sb.h2h.Panel, order: Array, period: int) -> tuple[bool, Array]:
    """Whether geos follow the other pairs, and the weights that best predict the largest pair.

    That pair has most of the error when sizes are unequal. Both are judged on changes over one
    period, which is what a swap compares.
    """
    past = history.outcome[order, -_FIT_DAYS:]
    if past.shape[1] < max(14, 2 * period) or len(order) < 3:
        return len(order) > 2, np.zeros(0)
    known = ~np.isnan(past)
    baseline = _Baseline(known)

    def changes(metric: Array) -> list[Array]:
        values = np.where(known, metric, 0.0)
        values /= np.abs(values).sum() or 1.0
        usual = baseline.weekday_means(values)
        left = values - usual
        followed, apart = _less_other_pairs(left, usual, _PREDICTORS)
        series = _by_pair(left, -1), _by_pair(followed, -1), apart
        return [rows[:, period:] - rows[:, :-period] for rows in series]

    alone, followed, apart = changes(past)
    if history.denominator is not None:
        below = changes(np.nan_to_num(history.denominator[order, -_FIT_DAYS:]))
        alone, followed, apart = alone - below[0], followed - below[1], apart - below[2]
    if np.vdot(alone, alone) < np.vdot(followed, followed):
        return False, np.zeros(0)
    products = apart @ apart.T
    spread = products.diagonal()
    if spread.mean() * past.size**2 < 1e-18:
        return True, np.zeros(0)
    penalty = np.diag(spread + 0.2 * spread.mean()) * (_PRIOR_DAYS / past.shape[1])
    return True, np.linalg.solve(products + penalty, apart @ followed[0])
