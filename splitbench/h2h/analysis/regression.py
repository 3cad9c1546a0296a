"""The fixed-effects regression in which a test's figures show how they follow its swaps."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.protocol import daily_mean
from splitbench.h2h.planning.plan import Plan

_FITTED_GEOS = 200
_FEWEST_FIGURES = 100


@attrs.frozen(eq=False, slots=False)
class SwapRegression:
    """Weighted least squares on the largest geos, with effects for each geo's weekday and each day.

    Attributes
    ----------
    relative
        Each figure over its geo's mean, and 0 where it is not ``known``.
    step
        Each figure is the mean of so many days.
    weight
        One over each geo's noise, as a column.
    rhythm
        The usual level of each day's weekday, which every effect is in proportion to.
    """

    relative: Floats
    known: Array
    to_b: Array
    block: Integers
    step: int
    weight: Floats
    rhythm: Floats

    @classmethod
    def of(cls, values: Floats, plan: Plan, step: int) -> Self | None:
        """Take ``values`` that are NaN where they do not count. None if they are too few."""
        sizes = np.nansum(values, axis=1)
        rows = np.argsort(-sizes, kind="stable")[: min(_FITTED_GEOS, np.count_nonzero(sizes > 0))]
        known, to_b = ~np.isnan(values[rows]), plan.to_b[rows]
        if not np.diff(to_b).any() or known.sum() < _FEWEST_FIGURES:
            return None
        relative = np.nan_to_num(values[rows]) * (known.sum(axis=1) / sizes[rows])[:, None]
        block = np.arange(plan.days) // 14 if plan.drawn.block is None else plan.drawn.block
        even = cls(relative, known, to_b, block, step, np.ones((len(rows), 1)), rhythm_of(values))
        return even.weighted_by(less(even.y, even.within(to_b)))

    def weighted_by(self, residuals: Floats) -> Self:
        """The same, with each geo's noise measured from these residuals."""
        noise = np.square(residuals).reshape(self.to_b.shape).mean(1, keepdims=True) / self.weight
        floor = (
            0.2 * self.step * np.median(noise)
        )  # weekly rows are too few to trust each geo's own
        return attrs.evolve(self, weight=1 / (noise + floor + 1e-20))

    @cached_property
    def y(self) -> Floats:
        return self._demeaned(self.relative)

    @cached_property
    def is_exact(self) -> bool:
        """Whether the figures are made up, with no noise and no lag."""
        return bool(self.weight.min() > 1e19)

    def within(self, x: Array) -> Floats:
        """Regressors of shape … × geos × days, less the fixed effects, weighted and flattened."""
        return self._demeaned(as_reported(x, self.step) * self.rhythm)

    def _demeaned(self, x: Floats) -> Floats:
        known, weekdays = self.known, self._weekdays
        x = x * known
        x = (x - (x @ weekdays / np.maximum(known @ weekdays, 1)) @ weekdays.T) * known
        if (self.to_b != self.to_b[0]).any():
            x = (x - self.weight.T @ x / np.maximum(self.weight.T @ known, 1e-300)) * known
        return np.asarray((x * np.sqrt(self.weight)).reshape(*x.shape[:-2], -1))

    def by_weekday(self) -> Floats:
        """Regressors for an uplift that varies by weekday, which can look like a lag."""
        return self.within(self.to_b * (self._weekdays[:, 1:] - self._weekdays[:, :1]).T[:, None])

    def explained_by(self, *regressors: Floats) -> float:
        return float(self.y @ fitted(self.y, np.vstack(regressors)))

    def variance(self, residuals: Floats, directions: Floats) -> float:
        """The noise along orthonormal ``directions``, and at least that of independent figures.

        Days of one geo are not independent, so it is clustered by geo and block.
        """
        scores = (directions * residuals).reshape(-1, len(self.block))
        sums = scores @ (self.block[:, None] == np.unique(self.block))
        clustered = np.square(sums).sum() / len(directions) * self.known.sum()
        freedom = self.known.sum() - 7 * len(self.known) - len(self.block) - len(directions)
        return float(max(residuals @ residuals, clustered, 1e-12) / max(freedom, 1))

    @cached_property
    def _weekdays(self) -> Floats:
        return np.eye(7)[np.arange(len(self.block)) % 7]


def rhythm_of(values: Floats) -> Floats:
    """For each day, its weekday's mean over the mean of all days."""
    weekday, size = np.arange(values.shape[1]) % 7, daily_mean(values)
    found, usual = (
        np.bincount(weekday, x) for x in (np.nansum(values, 0), size @ ~np.isnan(values))
    )
    return np.asarray(np.divide(found, usual, np.ones(len(usual)), where=usual > 0)[weekday])


def fitted(y: Floats, design: Floats) -> Floats:
    """The projection of ``y``, or of each of its rows, on the rows of ``design``."""
    return np.asarray(y @ design.T @ np.linalg.pinv(design @ design.T, 1e-10, True) @ design)


def less(y: Floats, x: Floats) -> Floats:
    """The residual of ``y`` on one regressor."""
    return np.asarray(y - x * (x @ y) / (x @ x + 1e-300))


def unit(x: Floats) -> Floats:
    """One regressor as a direction."""
    return np.asarray(x[None] / np.sqrt(x @ x + 1e-300))


def as_reported(daily: Array, step: int) -> Array:
    """Each day as the mean of its row of ``step`` days."""
    if step == 1:
        return daily
    row = np.arange(daily.shape[-1]) // step
    return np.asarray(daily @ ((row[:, None] == row) / np.bincount(row)[row]))
