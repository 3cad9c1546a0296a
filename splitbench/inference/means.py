"""Means of scores and of their contrasts, with variances clustered by experiment."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats
from splitbench.policy import FEW_EXPERIMENTS, HEAVY_TAILED_DEGREES, REFIT_FACTOR
from splitbench.scoring.scores import ROUNDING, Scores

_CHUNK_VALUES = 32_768


@attrs.frozen
class Interval:
    """An estimate with its confidence interval. What is unknown or unbounded is NaN or infinite."""

    estimate: float = attrs.field(converter=float)
    std_error: float = attrs.field(converter=float)
    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)

    def times(self, factor: float) -> "Interval":
        """Rescale by a positive factor."""
        return Interval(*(factor * value for value in attrs.astuple(self)))


@attrs.frozen(eq=False)
class Mean:
    """One mean, or an array of them, with the sums that its interval needs.

    ``squares`` and ``fourths`` are Σe² and Σe⁴ over the experiments' centred scores, in units of
    ``unit`` so that fourth powers neither overflow nor vanish. ``added_variance`` is what the
    scores cannot show: the noise of a fit, and any allowance for bias.
    """

    estimate: Any
    squares: Any
    fourths: Any
    added_variance: Any
    null_variance: Any
    experiments: int
    unit: float
    heavy_tails: bool = False

    @property
    def effective_experiments(self) -> Any:
        """ν = min(G − 1, (Σe²)²/Σe⁴): small when a few experiments dominate."""
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = np.where(self.fourths > 0, np.square(self.squares) / self.fourths, np.inf)
        most = min(self.experiments - 1, HEAVY_TAILED_DEGREES if self.heavy_tails else np.inf)
        return np.minimum(np.maximum(spread, 1), most)

    @property
    def std_error(self) -> Any:
        return np.maximum(*self._errors())

    def half_width(self, confidence_level: float) -> Any:
        upper = (1 + confidence_level) / 2
        seen, under_null = self._errors()
        by_t = seen * special.stdtrit(self.effective_experiments, upper)
        return np.maximum(by_t, under_null * special.ndtri(upper))

    @property
    def p_value(self) -> Any:
        """Two-sided, against zero. It is below 1 − level exactly when the interval excludes 0."""
        size = np.abs(self.estimate)
        seen, under_null = self._errors()
        with np.errstate(divide="ignore", invalid="ignore"):
            by_t = special.stdtr(self.effective_experiments, -size / seen)
            tail = np.maximum(by_t, special.ndtr(-size / under_null))
        return np.where(np.isnan(tail), 1.0, 2 * tail)

    @property
    def is_zero(self) -> Any:
        """Whether every score is zero."""
        return (self.estimate == 0) & (self.squares == 0)

    def interval(self, confidence_level: float) -> Interval:
        half = self.half_width(confidence_level)
        return Interval(self.estimate, self.std_error, self.estimate - half, self.estimate + half)

    def __getitem__(self, index: int) -> "Mean":
        sums = ("estimate", "squares", "fourths", "added_variance", "null_variance")
        return attrs.evolve(self, **{name: getattr(self, name)[index] for name in sums})

    def _errors(self) -> tuple[Any, Any]:
        count = self.experiments
        unbias = count / (count - 1) if count > 1 else np.nan
        seen = np.sqrt(unbias * self.squares * self.unit**2 + self.added_variance)
        rare = (self.effective_experiments < FEW_EXPERIMENTS) | (self.squares == 0)
        return seen, np.sqrt(np.where(rare, self.null_variance, 0.0))


@attrs.frozen(eq=False, slots=False)
class Totals:
    """Each experiment's part of each methodology's mean score.

    ``parts`` is M × G and its rows sum to the means. ``share`` is each experiment's share of the
    weight, and ``rounding`` the size below which its part is zero.
    """

    parts: Floats
    share: Floats
    rounding: Floats
    refit_covariance: Floats
    null_covariance: Floats
    unit: float
    heavy_tails: bool
    allowance: float

    @classmethod
    def of(cls, scores: Scores, heavy_tails: bool = False) -> Self:
        weight = scores.weight / scores.weight.sum()
        count = len(scores.names)
        refit = np.zeros((count, count))
        if scores.refit:
            fitted = [scores.names.index(name) for name in scores.refit]
            gaps = scores.by_experiment(np.array(list(scores.refit.values())) * weight)
            refit[np.ix_(fitted, fitted)] = REFIT_FACTOR * gaps @ gaps.T
        scale = scores.by_experiment(scores.scale * weight)
        null = scores.null_covariance
        return cls(
            parts=scores.by_experiment(scores.values * weight),
            share=scores.by_experiment(weight),
            rounding=ROUNDING * scale,
            refit_covariance=refit,
            null_covariance=np.zeros((count, count)) if null is None else null,
            unit=float(scale.max()) or 1.0,
            heavy_tails=heavy_tails,
            allowance=scores.allowance,
        )

    @cached_property
    def means(self) -> Floats:
        sums: Floats = self.parts.sum(axis=1)
        return sums

    @cached_property
    def negligible(self) -> float:
        """The size up to which a mean may be rounding alone."""
        return float(self.rounding.sum())

    @cached_property
    def _stretch(self) -> Floats:
        return _jackknife(self.share, len(self.share)) / self.unit

    def contrast(self, first: int, second: int, factor: float) -> Floats:
        """Each experiment's part of ``first + factor × second``, without rounding."""
        one, other = self.parts[first], self.parts[second]
        parts: Floats = one - other if factor == -1 else one + factor * other
        # Beside a mean so much larger, rounding cannot show.
        if abs(self.means[first] + factor * self.means[second]) <= 1000 * self.negligible:
            parts[np.abs(parts) <= self.rounding] = 0.0
        return parts

    def residuals(self, parts: Floats) -> Floats:
        """Centre the parts, in units of ``unit``."""
        centred: Floats = parts.sum(axis=-1, keepdims=True) * self.share
        np.subtract(parts, centred, out=centred)
        centred *= self._stretch
        return centred

    def mean(self, first: int, second: int = 0, factor: float = 0.0) -> Mean:
        """The mean of ``first + factor × second``: by default, of ``first`` alone."""
        parts = self.contrast(first, second, factor)
        squares = self.residuals(parts)
        squares *= squares
        return self.assemble(first, second, factor, parts.sum(), squares.sum(), squares @ squares)

    def many(self, first: Any, second: Any, factor: float) -> Mean:
        """The means for arrays of rows, from one pass over the experiments for all of them."""
        first, second = np.broadcast_arrays(first, second)
        plain, cubed, squared = self._products
        estimate = self.means[first] + factor * self.means[second]
        squares = plain[first, first] + factor**2 * plain[second, second]
        squares += 2 * factor * plain[first, second]
        apart = squared[first, first] + factor**4 * squared[second, second]
        mixed = 4 * factor * (cubed[first, second] + factor**2 * cubed[second, first])
        fourths = apart + mixed + 6 * factor**2 * squared[first, second]
        # Nearly equal rows cancel in these sums, so they are taken again from their difference.
        for pair in np.flatnonzero((fourths <= 1e-7 * apart) | (abs(estimate) <= self.negligible)):
            exact = self.mean(first[pair], second[pair], factor)
            estimate[pair], squares[pair] = exact.estimate, exact.squares
            fourths[pair] = exact.fourths
        return self.assemble(first, second, factor, estimate, squares, fourths)

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield all rows' residuals, a few experiments at a time so that they stay in cache."""
        count, experiments = self.parts.shape
        step = max(_CHUNK_VALUES // count, 1024)
        for start in range(0, experiments, step):
            chunk = slice(start, start + step)
            residuals = self.means[:, None] * self.share[chunk]
            np.subtract(self.parts[:, chunk], residuals, out=residuals)
            residuals *= self._stretch[chunk]
            yield chunk, residuals

    @cached_property
    def _products(self) -> Floats:
        """Σab, Σa³b and Σa²b² for every two rows of residuals."""
        products = np.zeros((3, len(self.parts), len(self.parts)))
        for _, residuals in self.chunks():
            squares = residuals * residuals
            products[0] += residuals @ residuals.T
            products[2] += squares @ squares.T
            squares *= residuals
            products[1] += squares @ residuals.T
        return products

    def assemble(
        self, first: Any, second: Any, factor: Any, estimate: Any, squares: Any, fourths: Any
    ) -> Mean:
        """Complete the means of ``first + factor × second`` from their sums."""

        def variance(covariance: Floats) -> Any:
            other = np.where(factor == 0, first, second)
            apart = covariance[first, first] + factor**2 * covariance[other, other]
            joint = apart + 2 * factor * covariance[first, other]
            return np.where(joint > 1e-12 * apart, joint, 0.0)

        refit, null = variance(self.refit_covariance), variance(self.null_covariance)
        refit = refit + np.where(squares > 0, self.allowance**2, 0.0)
        return Mean(
            estimate, squares, fourths, refit, null, len(self.share), self.unit, self.heavy_tails
        )

    def mean_without(self, experiment: int, first: int, second: int, factor: float) -> Mean:
        """The mean of ``first + factor × second`` once one experiment is taken out."""
        rest = 1 - self.share[experiment]
        parts = self.contrast(first, second, factor)
        parts[experiment] = 0.0
        estimate = parts.sum() / rest
        parts -= estimate * self.share
        parts[experiment] = 0.0
        parts *= _jackknife(self.share / rest, len(parts) - 1) / (rest * self.unit)
        parts *= parts
        mean = self.assemble(first, second, factor, estimate, parts.sum(), parts @ parts)
        return attrs.evolve(
            mean,
            added_variance=mean.added_variance / rest**2,
            null_variance=mean.null_variance / rest**2,
            experiments=mean.experiments - 1,
        )


def _jackknife(share: Floats, experiments: int) -> Floats:
    """Undo the pull of each experiment on the mean, which hides a dominant one's own residual.

    The factor is 1 where all weigh the same.
    """
    factor: Floats = (1 - 1 / max(experiments, 1)) / np.maximum(np.abs(1 - share), 1e-15)
    return factor
