"""Relative performance, with Fieller's interval."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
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
    index = np.array(rows)
    base, at_zero = totals.many([baseline], baseline, 0.0)[0], totals.many(index, baseline, -1.0)
    if abs(base.estimate) <= totals.negligible:
        return [None] * len(rows)
    size, sign = abs(float(base.estimate)), math.copysign(1.0, base.estimate)
    estimate = at_zero.estimate / size
    squares, fourths = _sums(totals, index, baseline, 1 + sign * estimate)

    def remainder(ratio: Floats) -> Mean:
        def at(coefficients: Floats) -> Any:
            return np.maximum(np.polynomial.polynomial.polyval(step, coefficients, False), 0.0)

        step, factor = ratio - estimate, -1 - sign * ratio
        return totals.assemble(index, baseline, factor, -step * size, at(squares), at(fourths))

    def covers(ratio: Floats) -> Array:
        mean = remainder(ratio)
        covered: Array = np.abs(mean.estimate) <= mean.half_width(confidence_level)
        return covered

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
    ends = np.where(at_zero.is_zero & (at_zero.null_variance == 0), 0.0, ends)
    return [Relative(*figures) for figures in zip(estimate, *ends, strict=True)]


def _sums(totals: Totals, rows: Array, baseline: int, slopes: Floats) -> tuple[Floats, Floats]:
    """Σe² and Σe⁴ of each row's remainder, as polynomials in r − r̂.

    Around r̂ the terms do not cancel, even where a row is a multiple of the baseline.
    """
    sums = np.zeros((8, len(rows)))
    for _, residuals in totals.chunks():
        b = np.sign(totals.means[baseline]) * residuals[baseline]
        d = residuals[rows]
        d -= slopes[:, None] * residuals[baseline]
        b2, d2 = b * b, d * d
        low_powers = d @ np.array([b, b2 * b]).T
        even_powers = d2 @ np.array([np.ones(len(b)), b2]).T
        sums[[1, 6]] += low_powers.T
        sums[[0, 5]] += even_powers.T
        sums[2] += b2.sum()
        sums[7] += b2 @ b2
        sums[3] += np.einsum("ij,ij->i", d2, d2)
        d *= d2
        sums[4] += d @ b
    sums *= np.array([1, -2, 1, 1, -4, 6, -4, 1])[:, None]
    return sums[:3], sums[3:]
