"""The uplift that explains a test's outcomes, and the interval from inverting its coin flips.

Had B's uplift been r − 1 everywhere, dividing its outcomes by r would undo the schedule, and each
coin's contrast would have been as likely to come out with the other sign. A set of coins then
points above or below r with equal chance, so the quantiles of the estimates from all sets bound
the uplift (Hartigan, "Using Subsample Values as Typical Values").
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import NotApplicable
from splitbench.contract.protocol import Outcomes, Schedule, Uplift

_SIDE = 16
#: The sets of coins that are tried. They form a group, so the test is exact and needs no seed.
_SETS = _SIDE**3
#: x¹² + x¹¹ + x¹⁰ + x⁸ + x⁶ + x⁴ + x³ + x + 1, which is primitive.
_POLYNOMIAL = 0b1_1101_0101_1011
_MAX_STEPS = 40


def coins_needed(confidence_level: float) -> int:
    """The fewest coins whose most lopsided result is rare enough for an interval."""
    return math.ceil(math.log2(2 / (1 - confidence_level)) - 1e-9)


def solve_uplift(
    schedule: Schedule, outcomes: Outcomes, residuals: Callable[[Floats], Floats]
) -> Uplift:
    """Hodges–Lehmann estimate of the uplift, by inverting a sign-flip randomisation test.

    It solves Σ ±residuals(yᴬ + yᴮ/r) = 0 for r, with + where B holds the geo's day.

    Parameters
    ----------
    residuals
        Takes outcomes of shape geos × days, and returns them less a baseline, with zeros where
        they do not count. For the interval to hold, it must not look at ``schedule.to_b``.

    Returns
    -------
    Uplift
        r − 1, with an interval and a p-value if the schedule declares enough coins.

    References
    ----------
    Rosenbaum, "Covariance Adjustment in Randomized Experiments and Observational Studies".
    """
    summed = _sums_by_coin(schedule)

    def contrasts(values: Floats) -> Floats:
        return summed(residuals(values))

    from_a, from_b = _line(outcomes.outcome, schedule.to_b, contrasts)
    if outcomes.denominator is not None:
        under_a, under_b = _line(outcomes.denominator, schedule.to_b, contrasts)
        if under_b.sum() <= 0:
            raise NotApplicable("the denominator of the second competitor does not add up above 0")
        # Take out what the denominator explains, at A's ratio and with B scaled to A's size.
        scale = under_a.sum() / under_b.sum()
        from_a = from_a + (scale * under_b - under_a) * (from_a.sum() / under_a.sum())
        from_b = scale * from_b
    estimate = from_b.sum() / from_a.sum() - 1
    if np.count_nonzero((from_a != 0) | (from_b != 0)) < coins_needed(outcomes.confidence_level):
        return Uplift(estimate)
    return _with_interval(estimate, from_a, from_b, outcomes.confidence_level)


def _sums_by_coin(schedule: Schedule) -> Callable[[Floats], Floats]:
    """Return what adds up each coin's cells, with + where B holds them and − where A does."""
    (geos, days), sign = schedule.to_b.shape, 2.0 * schedule.to_b - 1
    group, block = schedule.group, schedule.block
    if group is None or block is None:
        return lambda values: np.array([(sign * values).sum()])
    starts = np.flatnonzero(np.append(True, block[1:] != block[:-1]))
    coin = (group[:, None] * (block.max() + 1) + block[starts]).ravel()
    runs = (days * np.arange(geos)[:, None] + starts).ravel()
    return lambda values: np.asarray(
        np.bincount(coin, np.add.reduceat((sign * values).ravel(), runs)), float
    )


def _line(
    values: Floats, to_b: Array, contrasts: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Write each coin's contrast as b/r − a, and return a and b.

    A baseline may bend the contrast a little. The line is the chord that is exact at r = 1, where
    the p-value is taken, and at the estimate.
    """
    of_b = values * to_b
    at_one, rounding = contrasts(values), 1e-9 * np.abs(values).sum()
    total_b = of_b.sum()
    target = values.sum() / total_b - 2 if 0 < total_b < values.sum() else 1.0
    for _ in range(_MAX_STEPS):
        step = math.copysign(max(abs(target), 1e-4), target)
        from_b = (contrasts(values + step * of_b) - at_one) / step
        if from_b.sum() <= rounding:
            break
        previous, target = target, -at_one.sum() / from_b.sum()
        if target <= -1 or abs(target - previous) < 1e-7 * (1 + target):
            break
    from_a = from_b - at_one
    if from_a.sum() <= rounding:
        raise NotApplicable("the first competitor has no total above 0 to compare with")
    return from_a, from_b


def _with_interval(estimate: float, from_a: Floats, from_b: Floats, level: float) -> Uplift:
    set_a, set_b = _sums_of_sets(from_a), _sums_of_sets(from_b)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = set_b / set_a
    # A set that has no estimate, such as the empty one, counts against both ends. So does one that
    # says r = 1 but for rounding, against the p-value.
    blind = (set_a < 0) | np.isnan(ratios)
    ratios[np.abs(ratios - 1) < 1e-9] = 1.0
    lows, highs = np.where(blind, -np.inf, ratios), np.where(blind, np.inf, ratios)
    rank = math.floor(_SETS * (1 - level) / 2 + 1e-9)
    low, high = np.partition(lows, rank)[rank], -np.partition(-highs, rank)[rank]
    tail = min(np.count_nonzero(lows <= 1), np.count_nonzero(highs >= 1))
    ends = min(low - 1, estimate), max(high - 1, estimate)
    return Uplift(estimate, *ends, p_value=min(2 * tail / _SETS, 1.0))


def _sums_of_sets(values: Floats) -> Floats:
    """Sum over every set by a Walsh–Hadamard transform, in time that is linear in the coins."""
    codes, hadamard = _tables()
    signed: Array = np.bincount(codes[np.arange(len(values)) % len(codes)], values, _SETS)
    for _ in range(3):  # each pass transforms one axis of a cube, and moves it to the end
        signed = (signed.reshape(_SIDE, -1).T @ hadamard).ravel()
    sums: Floats = (signed[0] - signed) / 2
    sums[np.abs(sums) < 1e-11 * np.abs(values).sum()] = 0.0
    return sums


@functools.cache
def _tables() -> tuple[Integers, Floats]:
    """Coin c is in set j if j AND its code has odd parity. The first 12 meet in every way."""
    codes = [1]
    for _ in range(_SETS - 2):
        doubled = codes[-1] << 1
        codes.append(doubled ^ _POLYNOMIAL if doubled & _SETS else doubled)
    hadamard = functools.reduce(np.kron, [np.array([[1.0, 1.0], [1.0, -1.0]])] * 4)
    return np.array(codes), hadamard
