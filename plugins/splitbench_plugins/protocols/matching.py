"""Pairs of geos, and the coefficients of their adjustment, from the history's covariance."""

import functools
from typing import Any

import numpy as np

import splitbench as sb
from splitbench_plugins.protocols.adjustment import by_pair, from_outside, weekdays_of
from splitbench_plugins.protocols.common import Array, once_per_history

_YEAR = 364
#: So many of the largest geos are modelled one by one. The rest are paired by size.
_MODELLED = 40
#: Between unrelated geos, a squared correlation is about this much over the days of history.
_CHANCE = 3.0
#: In the shrinkage target each geo has this much of the mean noise on top of its own, so that a
#: small geo's quiet year earns it no large weight.
_NOISE_FLOOR = 0.2
#: A slope is shrunk as if this many more days had shown none.
_PRIOR_DAYS = 91
#: The noise of this many of the largest pairs is kept, which is enough for any confidence level.
_NOISY_PAIRS = 10


@once_per_history
def match_and_fit(
    history: sb.h2h.Panel, days: sb.h2h.Days, period: int, block_days: int
) -> dict[str, Any]:
    """Return what a plan freezes: the coefficients of an ``Adjustment``, and three more entries.

    ``order`` lists the geos pair by pair. ``noise`` is the variance that each large pair gives the
    uplift, times the test's days, and ``freedom`` is its degrees of freedom.
    """
    # Rounding breaks ties by name, whatever the metric's unit.
    size = np.round(history.size / (np.abs(history.size).max() or 1.0), 10)
    order = np.argsort(-size, kind="stable")
    frozen = {"order": order, "follows": len(order) > 2, "weights": [], "noise": [], "freedom": 1}
    if len(history.dates) < max(14, 2 * period):
        return frozen
    left, level, open_share = _deviations(history, order)
    recent, count = left[:, -_YEAR:], len(left) - 1
    precision = np.linalg.inv(_covariance(recent, level, period))
    rows = np.append(_match(precision[:count, :count]), count)
    order[:count] = order[rows[:count]]
    left, level = left[rows], level[rows]
    slopes = _regress_on_other_pairs(precision[rows[:, None], rows])
    residuals = left[:count] - slopes @ left
    contrasts = by_pair(residuals[: 2 * _NOISY_PAIRS], np.subtract)
    swaps = _sums(_changes(contrasts, period), period)
    noise = 2 * np.square(swaps[:, -_YEAR:]).mean(axis=1) / (period * open_share)
    others = np.arange(count)[:, None] // 2 != np.arange(count) // 2
    loadings = np.divide(slopes @ level, level[:count], np.ones(count), where=level[:count] > 0)
    return frozen | {
        # The small geos' distance from the swing is minus the sum of the large ones'.
        "weights": ((slopes[:, :count] - slopes[:, count:]) * others).round(8),
        "loadings": loadings.clip(0, 2).round(8),
        "yearly": _yearly(residuals, level[:count], swaps, days.dates - history.dates[-1]),
        "persistence": _persistence(contrasts[:, -_YEAR:], period, block_days),
        "noise": np.where(noise > 1e-18, noise, 0.0),
        "freedom": max(recent.shape[1] // period - 1, 3),
    }


def _deviations(history: sb.h2h.Panel, order: Array) -> tuple[Array, Array, float]:
    """Two years' distances from weekday means, last year's means, and the share of open days.

    The unit is last year's mean daily total, and the last row adds up the small geos. A ratio is
    linearised. An unknown day is taken to have swung with the others.
    """
    found, levels = [], []
    for metric in history.compared:
        past = metric[order, -2 * _YEAR :]
        (geos, days), weekdays = past.shape, weekdays_of(past.shape[1])
        geo, day = np.divmod(np.flatnonzero(np.isnan(past)), days)
        past[geo, day] = 0.0
        cell, year = 7 * geo + day % 7, min(days, _YEAR)
        counts = weekdays.sum(axis=0) - np.bincount(cell, minlength=7 * geos).reshape(geos, 7)
        means = past @ weekdays / np.maximum(counts, 1)
        counts = year - np.bincount(geo, day >= days - year, geos)
        level = np.abs(past[:, -year:]).sum(axis=1) / np.maximum(counts, 1)
        if len(cell):
            usual = means.take(cell)
            total = weekdays @ means.sum(axis=0) - np.bincount(day, usual, days)
            some = total > 1e-9 * level.sum()
            swing = np.divide(past.sum(axis=0) - total, total, np.zeros(days), where=some)
            past[geo, day] = usual + level[geo] * swing[day]
        left, unit = _modelled(past), level.sum() or 1.0
        left -= _modelled(means) @ weekdays.T
        left *= 1 / unit
        found.append(left)
        levels.append(_modelled(level) / unit)
    open_days = np.count_nonzero(np.bincount(day, minlength=days)[-year:] < geos)
    return functools.reduce(np.subtract, found), levels[0], open_days / year or 1.0


def _modelled(values: Array) -> Array:
    return np.concatenate([values[:_MODELLED], values[_MODELLED:].sum(axis=0, keepdims=True)])


def _changes(values: Array, period: int) -> Array:
    changes: Array = values[:, period:] - values[:, :-period]
    return changes


def _sums(values: Array, period: int) -> Array:
    """Each row's sums of ``period`` days in a row. One convolution over all rows is the fastest."""
    sums = np.convolve(values.ravel(), np.ones(period))[: values.size]
    return sums.reshape(values.shape)[:, period - 1 :]


def _covariance(left: Array, level: Array, period: int) -> Array:
    """The covariance of changes over one period, shrunk towards a single common swing.

    Half comes from whole periods, which a swap compares, and half from days, which are many. The
    intensity is the share of the remaining correlations that chance explains (Schäfer and Strimmer,
    "A Shrinkage Approach to Large-Scale Covariance Matrix Estimation").
    """
    daily = _changes(left, period)
    sample = daily @ daily.T / daily.shape[1]
    if period > 1:
        whole = _sums(daily, period)
        sample += whole @ whole.T / (whole.shape[1] * period)
    if not sample.trace() > 1e-18:
        return np.eye(len(sample))
    sample /= sample.trace()
    identity = np.eye(len(sample))
    unswung = identity - level[:, None]
    apart = unswung @ sample @ unswung.T
    own = np.minimum(apart.diagonal() / np.maximum(1 - level, 0.05), sample.diagonal())
    common = max(sample.sum() - 1, 0) / max(1 - level @ level, 1e-9)
    modelled = common * level[:, None] * level + identity * own
    target = modelled + identity * (_NOISE_FLOOR * own.sum() / len(own))
    # What the target leaves unexplained, weighted as the geos' noise is in the uplift's.
    missed = unswung @ (sample - modelled) @ unswung.T
    by_chance = _CHANCE / left.shape[1] * (own.sum() ** 2 - own @ own)
    intensity = min(by_chance / max(np.square(missed * (1 - identity)).sum(), 1e-30), 1.0)
    intensity = max(intensity, _PRIOR_DAYS / (_PRIOR_DAYS + left.shape[1]))
    shrunk: Array = (1 - intensity) * sample + intensity * target + 1e-6 * identity
    return shrunk


def _match(precision: Array) -> Array:
    """Greedily oppose the geos whose noise cancels most, once the others have predicted it.

    Return the rows pair by pair, in order of each pair's larger geo, with an odd one last.
    """
    own, count = precision.diagonal(), len(precision)
    determinant = own[:, None] * own - np.square(precision) + np.eye(count)
    together = (own[:, None] + own + 2 * precision) / determinant
    gain, pairs = (1 / own[:, None] + 1 / own - together).round(9), []
    gain[np.arange(count)[:, None] >= np.arange(count)] = -np.inf
    for _ in range(count // 2):
        first, second = divmod(int(gain.argmax()), count)
        pairs.append((first, second))
        gain[first] = gain[second] = gain[:, first] = gain[:, second] = -np.inf
    rows = [row for pair in sorted(pairs) for row in pair]
    return np.array(rows + sorted(set(range(count)) - set(rows)))


def _regress_on_other_pairs(precision: Array) -> Array:
    """Each modelled geo's slopes on every row outside its pair: I − (P_pair)⁻¹ P."""
    pair = np.arange(len(precision)) // 2
    pair[-1] = -1
    within = pair[:, None] == pair
    slopes: Array = -np.linalg.solve(precision * within, precision) * ~within
    return slopes[:-1]


def _slope(predictor: Array, target: Array, days: int) -> float:
    slope = np.vdot(predictor, target) / (np.vdot(predictor, predictor) + 1e-18)
    return round(min(max(float(slope), 0), 1) * days / (days + _PRIOR_DAYS), 8)


def _yearly(residuals: Array, level: Array, swaps: Array, ahead: Array) -> Array:
    """The relative residuals of 52 weeks before the test, as far as such years have repeated."""
    overlap = swaps.shape[1] - _YEAR
    slope = _slope(swaps[:, :overlap], swaps[:, _YEAR:], overlap) if overlap > 0 else 0.0
    day = ahead.astype(int) - 1 - _YEAR
    if not slope or day[-1] >= 0 or day[0] < -residuals.shape[1]:
        return np.zeros(0)
    then = residuals[:, day] - residuals[:, day].mean(axis=1, keepdims=True)
    relative: Array = then / np.where(level > 0, level, np.inf)[:, None]
    return (slope * relative).clip(-1, 1).round(6)


def _persistence(contrasts: Array, period: int, block_days: int) -> float:
    """The slope of a block's contrast on what the days around it predict."""
    if contrasts.shape[1] < 4 * block_days:
        return 0.0
    series = (contrasts - contrasts.mean(axis=1, keepdims=True)).ravel()
    predicted, found = (np.correlate(series, each) for each in _block_filters(period, block_days))
    return _slope(predicted, found, contrasts.shape[1])


@functools.lru_cache(maxsize=8)
def _block_filters(period: int, block_days: int) -> tuple[Array, Array]:
    """Over three blocks' days: the weights that predict the middle one's contrast, and its own."""
    sides = np.zeros(3 * block_days)
    sides[block_days:-block_days] = np.where(np.arange(block_days) // period % 2, 1, -1)
    return from_outside(len(sides), block_days) @ sides, sides
