"""Estimators that limit what a few extreme units can do.

Each sets its limits by the units that are not zero, so that an outcome which is mostly zeros, such
as revenue, is not flattened to nothing.
"""

from collections.abc import Callable

import numpy as np

import splitbench as sb

#: The median absolute deviation of a standard normal variable.
_NORMAL_MAD = 0.6744897501960817


@sb.estimator(level="units", caps_only=True, pure=True)
def winsorized(
    units: sb.Units, *, upper: float = 0.99, lower: float = 0.0, zeros: bool = False
) -> sb.Units:
    """The difference in means, with outcomes capped at a quantile that both arms share.

    For a ratio metric the cap is on each unit's own ratio. It hands the capped units on.

    Parameters
    ----------
    upper, lower
        Quantiles of the outcomes that are not zero. 1 and 0 leave that tail alone.
    zeros
        Count zeros like any other outcome, which gives the plain percentile.
    """
    if not 0 <= lower < upper <= 1:
        raise sb.InputError(f"needs 0 ≤ lower < upper ≤ 1, such as upper=0.99; got {upper:g}.")
    low = units.quantile(lower, zeros) if lower else -np.inf
    return units.capped(low, units.quantile(upper, zeros) if upper < 1 else np.inf, zeros)


@sb.estimator(level="units", pure=True)
def trimmed(units: sb.Units, *, proportion: float = 0.01) -> sb.Estimate:
    """The difference in means, without each arm's highest and lowest units.

    Yuen, "The Two-Sample Trimmed t for Unequal Population Variances".

    Parameters
    ----------
    proportion
        How many units to cut from each end, as a share of those that are not zero.
    """
    if not 0 <= proportion < 0.5:
        raise sb.InputError(f"proportion must be at least 0 and below 0.5; got {proportion:g}.")

    def locate(arm: sb.Arm) -> tuple[float, float]:
        cut = min(int(proportion * np.count_nonzero(arm.outcome != 0)), (arm.n - 2) // 2)
        kept = arm.n - 2 * cut
        values = arm.linearised.copy()
        low, high = _select(values, cut, cut + kept - 1)
        middle = values[cut : cut + kept]
        values[:cut], values[cut + kept :] = low, high
        residual = values - values.sum() / arm.n
        return middle.sum() / kept, np.einsum("i,i", residual, residual) / (kept * (kept - 1))

    return _difference(units, locate)


@sb.estimator(level="units", pure=True)
def huber(units: sb.Units, *, k: float = 1.345) -> sb.Estimate:
    """The difference of Huber's M-estimates of location, on a scale that both arms share.

    Huber, "Robust Estimation of a Location Parameter". The scale is the median of the absolute
    deviations from each arm's median that are not zero, made consistent for normal outcomes.

    Parameters
    ----------
    k
        How many scales from the centre a unit's pull stops growing.
    """
    if not 0 < k <= 1e6:
        raise sb.InputError(f"k must be above 0 and at most a million; got {k:g}.")
    medians = {arm: _median(arm.linearised.copy()) for arm in (units.control, units.treatment)}
    centred = {arm: arm.linearised - median for arm, median in medians.items()}
    deviations = _without_zeros(np.abs(np.concatenate(list(centred.values()))))
    if not len(deviations):
        return units.difference()
    limit = k * _median(deviations) / _NORMAL_MAD

    def locate(arm: sb.Arm) -> tuple[float, float]:
        centre, variance = _huber_location(centred[arm] / limit)
        return medians[arm] + limit * centre, limit**2 * variance

    return _difference(units, locate)


def _huber_location(values: sb.Floats) -> tuple[float, float]:
    """Find where the pulls, clipped at ±1, cancel: by Newton's steps within a shrinking bracket."""
    count, pulls = len(values), np.empty(len(values))
    low, centre, high = -1.0, 0.0, 1.0
    while True:
        total = float(values.clip(centre - 1, centre + 1, out=pulls).sum()) - count * centre
        inside = int(np.count_nonzero(pulls == values)) or 1
        if abs(total) < 1e-11 * count or high - low < 1e-11:
            break
        low, high = (centre, high) if total > 0 else (low, centre)
        step = centre + total / inside
        centre = step if low < step < high else (low + high) / 2
    pulls -= centre
    return centre, float(np.einsum("i,i", pulls, pulls)) * count / (count - 1) / inside**2


def _difference(units: sb.Units, locate: Callable[[sb.Arm], tuple[float, float]]) -> sb.Estimate:
    control, treatment = locate(units.control), locate(units.treatment)
    return sb.Estimate(treatment[0] - control[0], treatment[1] + control[1])


def _without_zeros(values: sb.Floats) -> sb.Floats:
    present = values != 0
    return values if present.all() else values.take(np.flatnonzero(present))


def _median(scratch: sb.Floats) -> float:
    return sum(_select(scratch, (len(scratch) - 1) // 2, len(scratch) // 2)) / 2


def _select(scratch: sb.Floats, first: int, last: int) -> tuple[float, float]:
    """Return two order statistics, and move all that ranks from one to the other between them."""
    # NumPy's selection is several times quicker than its sort, but twenty times slower on ties.
    if len(scratch) < 1000 or len(set(scratch[:32].tolist())) < 28:
        scratch.sort()
        return scratch.item(first), scratch.item(last)
    scratch.partition(first)
    if last > first:
        scratch[first + 1 :].partition(last - first - 1)
    return scratch.item(first), scratch.item(last)
