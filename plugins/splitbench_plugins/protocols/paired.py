"""The default protocol: pairs of geos that swap, with a coin for each pair in each block."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

import splitbench as sb
from splitbench_plugins.protocols.common import Array, swapped_days, whole_number

_FIT_DAYS = 364
#: The largest pair is predicted from at most this many other geos.
_PREDICTORS = 24
#: Their weights are shrunk as if this many more days had shown no relation.
_PRIOR_DAYS = 182
_BEYOND_CHANCE = 2.0
#: The noise of this many of the largest pairs is kept, which is enough for any confidence level.
_NOISY_PAIRS = 10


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
        return sb.h2h.Schedule(
            coins[:, block][pair] ^ (second[:, None] == 1) ^ swapped,
            group=pair,
            block=block,
            frozen={"order": order.tolist(), **_fit(history, order, self.period)},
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
        found = sb.h2h.solve_uplift(by_size, ordered, residuals)
        return self._allowing_for_large_pairs(found, schedule.frozen, outcomes)

    def _allowing_for_large_pairs(
        self, found: sb.h2h.Uplift, frozen: Mapping[str, Any], outcomes: sb.h2h.Outcomes
    ) -> sb.h2h.Uplift:
        """In a test of few blocks, make the interval at least as wide as the largest pairs' noise.

        Their few coins may all err one way. If the small geos' uplift lies that way too, every coin
        agrees, and the randomisation test is sure of a total that it has barely measured.
        """
        days, level = outcomes.counted.shape[1], outcomes.confidence_level
        blocks = max(days // math.lcm(2 * self.period, 7), 1)
        enough = math.floor(-math.log2(1 - level))
        variance = sum(frozen["noise"][: math.ceil(enough / blocks)])
        if blocks >= enough or not found.has_interval or found.estimate <= -1 or variance <= 0:
            return found
        spread = math.sqrt(variance / outcomes.counted.any(axis=0).sum())
        centre, freedom = math.log1p(found.estimate), frozen["freedom"]
        margin = spread * special.stdtrit(freedom, (1 + level) / 2)
        return sb.h2h.Uplift(
            found.estimate,
            min(found.low, np.expm1(centre - margin)),
            max(found.high, np.expm1(centre + margin)),
            max(found.p_value, 2 * special.stdtr(freedom, -abs(centre) / spread)),
        )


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


def _fit(history: sb.h2h.Panel, order: Array, period: int) -> dict[str, Any]:
    """What the estimate needs from the history's changes over one period, which a swap compares.

    ``follows`` is whether geos follow the other pairs. ``weights`` best predict the largest pair,
    which has most of the error when sizes are unequal. ``noise`` is the variance that each large
    pair gives the uplift, times the test's days, and ``freedom`` is its degrees of freedom.
    """
    past = history.outcome[order, -_FIT_DAYS:]
    if past.shape[1] < max(14, 2 * period):
        return {"follows": len(order) > 2, "weights": [], "noise": [], "freedom": 1}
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
    follows = len(order) > 2 and bool(np.vdot(followed, followed) <= np.vdot(alone, alone))
    left, weights = (followed if follows else alone)[:_NOISY_PAIRS], np.zeros(0)
    if follows and np.square(apart).sum(axis=1).mean() * past.size**2 >= 1e-18:
        weights = _ridge(apart, left[0], past.shape[1])
        left[0] -= weights @ apart[: len(weights)]
    # A swap's contrast is a period's sum of changes. The values above add up to 1 over all days.
    running = left.cumsum(axis=1) * known.any(axis=0).sum()
    swaps = running[:, period - 1 :] - np.pad(running, ((0, 0), (1, 0)))[:, :-period]
    open_share = known.any(axis=0).mean()
    noise = 2 * np.square(swaps).mean(axis=1) / (period * (open_share or 1.0))
    return {
        "follows": follows,
        "weights": weights.tolist(),
        "noise": np.where(noise > 1e-18, noise, 0.0).tolist(),
        "freedom": max(past.shape[1] // period - 1, 3),
    }


def _ridge(predictors: Array, target: Array, days: int) -> Array:
    """The weights, or none if they explain little more than unrelated predictors would."""
    products = predictors @ predictors.T
    spread = products.diagonal()
    penalty = np.diag(spread + 0.2 * spread.mean()) * (_PRIOR_DAYS / days)
    inverse, shared = np.linalg.inv(products + penalty), predictors @ target
    weights: Array = inverse @ shared
    by_chance = np.vdot(inverse, products) / len(target) * (target @ target)
    return weights if weights @ shared > _BEYOND_CHANCE * by_chance else np.zeros(0)
