"""Relative performance, with Fieller's interval."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.inference.means import Mean
from splitbench.inference.totals import Totals

#: Each end is found to within a factor of two of its distance, and then to 1/16 of that, thrice.
_DOUBLINGS = 0.5 ** np.arange(32, 0, -1)[:, None, None]
_CUTS = np.arange(1, 16)[:, None, None] / 16


@attrs.frozen
class Relative:
    """A difference as a share of the baseline's size. Unbounded ends are infinite."""

    estimate: float = attrs.field(converter=float)
    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)


def relatives(
    totals: Totals, rows: Sequence[int], baseline: int, at_zero: Mean
) -> list[Relative | None]:
    """Compute relative performance (θ − θ₀)/|θ₀|, with the interval of Fieller's theorem.

    The interval holds every r for which the interval of θ − θ₀ − r·|θ₀| covers zero. So it
    excludes 0 exactly when the difference's does, and is unbounded when θ₀ may be zero. See
    Fieller, "Some Problems in Interval Estimation". ``at_zero`` holds the rows' θ − θ₀.

    Returns
    -------
    list
        One for each row. They are None where the baseline's estimate is zero.
    """
    index, error_rate = np.array(rows), 1 - totals.policy.confidence_level
    base = _plain(totals.many([baseline], baseline, 0.0))
    (centre,) = base.estimate.tolist()
    if abs(centre) <= totals.negligible:
        return [None] * len(rows)
    size, sign = abs(centre), math.copysign(1.0, centre)
    estimate = at_zero.estimate / size
    slopes = 1 + sign * estimate
    alike = totals.from_products(index, baseline, -slopes)[2] & (index != baseline)
    sums = _sums(totals, index[alike], baseline, slopes[alike]) if alike.any() else ()

    def covers(ratio: Floats) -> Array:
        step, factor = ratio - estimate, -1 - sign * ratio
        powers = totals.from_products(index, baseline, factor)[:2]
        for power, exact in zip(powers, sums, strict=False):
            power[..., alike] = np.polynomial.polynomial.polyval(step[..., alike], exact, False)
        remainder = totals.assemble(index, baseline, factor, -step * size, *np.abs(powers))
        covered: Array = remainder.p_value >= error_rate
        return covered

    plain = _plain(at_zero)
    side = np.array([[-1.0], [1.0]])
    ends = side * np.full(len(rows), np.inf)
    if base.p_value[0] < error_rate:
        # Search in angle, so that the far bracket is finite. Zero starts as a bracket, which
        # keeps the interval in step with the difference's.
        towards_zero, zero_covered = side * estimate <= 0, plain.p_value >= error_rate
        inside = np.where(towards_zero & zero_covered, 0.0, np.arctan(estimate))
        width = np.where(towards_zero & ~zero_covered, 0.0, side * np.pi / 2) - inside
        share = (covers(np.tan(inside + width * _DOUBLINGS)) * _DOUBLINGS).max(axis=0)
        inside, width = inside + width * share, width * share
        for _ in range(3):
            inside += width * (covers(np.tan(inside + width * _CUTS)) * _CUTS).max(axis=0)
            width *= _CUTS[0]
        ends = side * np.maximum(side * np.tan(inside), side * estimate)
    if base.p_value[0] < error_rate and at_zero.winsorized is not None:
        # A winsorized bound holds for one contrast, not for all that the search tries. So where
        # one is in force, the ratios of the two intervals' ends bound the ratio as well.
        level = totals.policy.confidence_level
        gaps, sizes = (m.estimate + side * np.array(m.reach(level)) for m in (at_zero, base))
        box = side * (side * gaps / np.abs(sizes)[:, None]).max(axis=0)
        tighter = np.not_equal(at_zero.reach(level), plain.reach(level))
        ends = np.where(tighter, side * np.minimum(side * ends, side * box), ends)
    ends = np.where(at_zero.is_zero & (at_zero.unseen_below == -at_zero.unseen_above), 0.0, ends)
    figures = np.vstack([estimate, ends])
    if totals.policy.nonnegative:
        figures = np.maximum(figures, -1.0)
    return [Relative(*row) for row in figures.T]


def _plain(mean: Mean) -> Mean:
    return attrs.evolve(mean, winsorized=None)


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
