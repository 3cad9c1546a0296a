"""Relative performance, with Fieller's interval."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.inference.means import Mean, Totals

_HALVINGS = 36


@attrs.frozen
class Relative:
    """A difference as a share of the baseline's size. Unbounded ends are infinite."""

    estimate: float = attrs.field(converter=float)
    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)


def relatives(
    totals: Totals, rows: Sequence[int], baseline: int, confidence_level: float
) -> list[Relative | None]:
    """Return (θ − θ₀)/|θ₀| for each row, or None where the baseline's estimate is zero.

    The interval holds every r for which the interval of the difference minus r·|θ₀| covers zero.
    So it excludes 0 exactly when the difference's does, and is unbounded when θ₀ may be zero.
    """
    base = totals.mean(baseline)
    if abs(base.estimate) <= totals.rounding.sum():
        return [None] * len(rows)
    size, sign = abs(float(base.estimate)), math.copysign(1.0, base.estimate)
    powers = _powers(sign * totals.residuals(totals.contrast(baseline, baseline, 0.0)))
    sums = np.array([_sums(totals, row, baseline, size, powers) for row in rows]).T
    estimate, squares, fourths = sums[0], sums[1:4], sums[4:]

    def remainder(ratio: Floats) -> Mean:
        def at(coefficients: Floats) -> Floats:
            return np.maximum(np.polynomial.polynomial.polyval(step, coefficients, False), 0.0)

        step, factor = ratio - estimate, -1 - sign * ratio
        return totals.assemble(index, baseline, factor, -step * size, at(squares), at(fourths))

    def covers(ratio: Floats) -> Floats:
        mean = remainder(ratio)
        covered: Floats = np.abs(mean.estimate) <= mean.half_width(confidence_level)
        return covered

    index = np.array(rows)
    side = np.array([[-1.0], [1.0]])
    ends = side * np.full(len(rows), np.inf)
    if size > base.half_width(confidence_level):
        # Bisect in angle, so that the far bracket is finite. Zero starts as a bracket, which
        # keeps the interval in step with the difference's.
        towards_zero, zero_covered = side * estimate <= 0, covers(np.zeros(len(rows)))
        inside = np.where(towards_zero & zero_covered, 0.0, np.arctan(estimate))
        outside = np.where(towards_zero & ~zero_covered, 0.0, side * np.pi / 2)
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            covered = covers(np.tan(middle))
            inside, outside = np.where(covered, middle, inside), np.where(covered, outside, middle)
        ends = side * np.maximum(side * np.tan(inside), side * estimate)
    at_zero = remainder(np.zeros(len(rows)))
    ends = np.where(at_zero.is_zero & (at_zero.null_variance == 0), 0.0, ends)
    return [Relative(*figures) for figures in zip(estimate, *ends, strict=True)]


def _powers(values: Floats) -> tuple[Floats, Floats, Floats, float, float]:
    square = values * values
    return values, square, square * values, float(square.sum()), float(square @ square)


def _sums(
    totals: Totals,
    row: int,
    baseline: int,
    size: float,
    powers: tuple[Floats, Floats, Floats, float, float],
) -> list[float]:
    """The estimate r̂, then the remainder's Σe² and Σe⁴ as polynomials in r − r̂.

    Around r̂ the terms do not cancel, even where a row is a multiple of the baseline.
    """
    parts = totals.contrast(row, baseline, -1.0)
    ratio = parts.sum() / size
    b, b2, b3, sum_b2, sum_b4 = powers
    d, d2, d3, sum_d2, sum_d4 = _powers(totals.residuals(parts) - ratio * b)
    squares = [sum_d2, -2 * (d @ b), sum_b2]
    fourths = [sum_d4, -4 * (d3 @ b), 6 * (d2 @ b2), -4 * (d @ b3), sum_b4]
    return [float(value) for value in (ratio, *squares, *fourths)]
