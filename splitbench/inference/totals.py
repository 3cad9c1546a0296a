"""Scores summed within experiments, from which any mean or paired contrast follows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.chunks import CHUNK, by_chunk, chunks
from splitbench.inference.means import Interval, Mean
from splitbench.policy import (
    DOMINATED_DEGREES,
    REDRAW_SHARE,
    REFIT_FACTOR,
    UNSEEN_OVER_SEEN,
    UNSEEN_STEPS,
    WINSORIZED_SHARE,
    IntervalPolicy,
    unseen_size,
)
from splitbench.scoring.scores import ROUNDING, Scores

_ALL = slice(None)


@attrs.frozen(eq=False, slots=False)
class Totals:
    """Each experiment's part of each methodology's mean score.

    Attributes
    ----------
    sums, multiplier
        M × G, and the factor that turns its rows into parts, which sum to the means.
    share, rounding
        Each experiment's share of the weight, and the size below which its part is zero.
    added_covariance
        M × M, from the noise of fitting and of measuring the standard errors.
    unseen, redrawn, sampled, error_slope, smoothed
        Each methodology's row of ``Imagined``, which is NaN where it has none.
    hindsight
        Whether intervals are about the corpus's own effects, and not those of future experiments.
    """

    sums: Floats
    multiplier: float
    share: Floats
    rounding: Floats
    added_covariance: Floats
    unseen: Floats
    redrawn: Floats
    sampled: Floats
    error_slope: Floats
    smoothed: Floats
    kish_size: float
    unseen_size: float
    unit: float
    allowance: float
    policy: IntervalPolicy
    hindsight: bool = False

    @classmethod
    def of(cls, scores: Scores, policy: IntervalPolicy | None = None) -> Self:
        policy = policy or IntervalPolicy()
        even = scores.weight.min() == scores.weight.max()  # which spares a copy of every score
        if even:
            weight = np.broadcast_to(1 / len(scores.weight), len(scores.weight))
        else:
            weight = scores.weight / scores.weight.sum()
        count = len(scores.names)
        # Rows from separate records may have been scored on other copies, and then do not pair.
        own = [(scores.imagined or {}).get(name) for name in scores.names]
        design = Counter(row.design for row in own if row).most_common(1)
        own = [row if row and row.design == design[0][0] else None for row in own]
        unseen = _stacked([row.unseen if row else () for row in own])
        slope = np.array([row.error_slope if row else np.nan for row in own])
        added = np.zeros((count, count))
        if scores.error_variance:
            added += scores.error_variance * np.nan_to_num(np.outer(slope, slope))
        if scores.refit:
            fitted = [scores.names.index(name) for name in scores.refit]
            gaps = scores.by_experiment(np.array(list(scores.refit.values())) * weight)
            added[np.ix_(fitted, fitted)] += REFIT_FACTOR * gaps @ gaps.T
        scale = scores.by_experiment(scores.scale * weight)
        unit = float(scale.max()) or 1.0
        total, squares = by_chunk(lambda own: _powers(own * (1 / unit)), scale).sum(axis=0)
        share, kish_size = scores.by_experiment(weight), total**2 / squares if total else len(scale)
        return cls(
            sums=scores.by_experiment(scores.values if even else scores.values * weight),
            multiplier=float(weight[0]) if even else 1.0,
            share=share,
            rounding=np.multiply(scale, ROUNDING, out=scale),
            added_covariance=added,
            unseen=np.empty((count, 0)) if scores.imagined is None else unseen,
            redrawn=_stacked([row.redrawn if row else () for row in own]),
            sampled=_stacked([row.sampled if row else () for row in own]),
            error_slope=slope,
            smoothed=np.array([row.smoothed if row else np.nan for row in own]),
            kish_size=float(kish_size),
            unseen_size=unseen_size(float(kish_size * np.einsum("g,g", share, share)), len(share)),
            unit=unit,
            allowance=scores.allowance,
            policy=policy,
        )

    @cached_property
    def means(self) -> Floats:
        sums: Floats = self.sums.sum(axis=1) * self.multiplier
        return sums

    @cached_property
    def negligible(self) -> float:
        """The size up to which a mean may be rounding alone."""
        return float(self.rounding.sum())

    @cached_property
    def _stretch(self) -> Floats:
        return _jackknife(self._shares, len(self.share)) * (self.policy.widening / self.unit)

    @cached_property
    def _shares(self) -> Floats:
        """``share``, or one value that stands for all where they are equal."""
        return self.share if any(self.share.strides) else self.share[:1]

    def contrast(self, first: int, second: int, factor: float, chunk: slice = _ALL) -> Floats:
        """Each experiment's part of ``first + factor × second``, without rounding."""
        one, other = self.sums[first, chunk], self.sums[second, chunk]
        parts: Floats = one - other if factor == -1 else one + factor * other
        parts *= self.multiplier
        # Beside a mean so much larger, rounding cannot show.
        if abs(self.means[first] + factor * self.means[second]) <= 1000 * self.negligible:
            parts[np.abs(parts) <= self.rounding[chunk]] = 0.0
        return parts

    def drivers(self, first: int, second: int, count: int) -> list[tuple[int, float]]:
        """The experiments that push ``first − second`` most the way it points, and their shares."""
        total = self.means[first] - self.means[second]
        if abs(total) <= 1000 * self.negligible:
            total = self.contrast(first, second, -1.0).sum()
        ahead, behind = (first, second) if total > 0 else (second, first)
        top = [(0.0, 0)] * count
        for chunk in chunks(len(self.share)) if total else ():
            parts = self.contrast(ahead, behind, -1.0, chunk)
            while parts[place := int(parts.argmax())] > top[-1][0]:
                top = sorted([*top[:-1], (parts[place], chunk.start + place)], key=lambda t: -t[0])
                parts[place] = 0.0
        return [(experiment, float(part / abs(total))) for part, experiment in top if part]

    def residuals(self, parts: Floats) -> Floats:
        """Centre the parts, in units of ``unit``."""
        centred: Floats = parts.sum(axis=-1, keepdims=True) * self.share
        np.subtract(parts, centred, out=centred)
        centred *= self._stretch
        return centred

    def mean(self, first: int, second: int = 0, factor: float = 0.0) -> Mean:
        """The mean of ``first + factor × second``: by default, of ``first`` alone."""
        parts = self.contrast(first, second, factor)
        mean = self.assemble(first, second, factor, *self._sums(parts))
        return self._with_winsorized(mean, first, second, factor)

    def _sums(self, parts: Floats) -> tuple[Any, Any, Any]:
        squares = self.residuals(parts)
        squares *= squares
        fourth_powers = np.einsum("...g,...g->...", squares, squares)
        return parts.sum(axis=-1), squares.sum(axis=-1), fourth_powers

    def _with_winsorized(self, mean: Mean, first: Any, second: Any, factor: float) -> Mean:
        """Add the one-sided winsorized mean, with the variance of Tukey and McLaughlin.

        It sets large experiments aside, so an unseen one may take their place with any effect.
        """
        count = len(self.share)
        pulled, usual = int(WINSORIZED_SHARE * count), self.unseen[:, 2 * UNSEEN_STEPS :]
        dominated = mean.effective_experiments < DOMINATED_DEGREES
        # Selection biases the ordinary experiments too, by more than their small spread shows.
        if not (pulled and usual.size and self.policy.widening == 1 and dominated.any()):
            return mean
        dominated &= np.isfinite(usual[first, 0] + usual[second, 0] * factor) & ~mean.is_zero
        one, other = (np.asarray(rows)[dominated] for rows in (first, second))
        sums, places = np.full((3, *np.shape(dominated)), np.nan), np.flatnonzero(dominated)
        widening = (1 - pulled / count) ** -np.array([[0], [2], [4]])
        for pairs in chunks(len(places), max(CHUNK // count, 1)):
            parts = (self.sums[one[pairs]] + factor * self.sums[other[pairs]]) * self.multiplier
            side = np.where(parts.max(axis=1) > -parts.min(axis=1), 1.0, -1.0)[:, None]
            parts *= side
            parts = side * np.minimum(parts, np.partition(parts, -pulled - 1)[:, [-pulled - 1]])
            sums.reshape(3, -1)[:, places[pairs]] = widening * self._sums(parts)
        winsorized = self.assemble(
            first, second, factor, sums[0], sums[1], sums[2], any_effect=True
        )
        return attrs.evolve(mean, winsorized=attrs.evolve(winsorized, noise_variance=np.nan))

    def many(self, first: Any, second: Any, factor: float) -> Mean:
        """The means for arrays of rows, from one pass over the experiments for all of them."""
        first, second = np.broadcast_arrays(first, second)
        estimate = self.means[first] + factor * self.means[second]
        squares, fourth_powers, cancels = self.from_products(first, second, factor)
        itself = (first == second) & (factor == -1)
        squares[itself] = fourth_powers[itself] = 0.0
        for pair in np.flatnonzero((cancels | (abs(estimate) <= self.negligible)) & ~itself):
            exact = self._sums(self.contrast(first[pair], second[pair], factor))
            estimate[pair], squares[pair], fourth_powers[pair] = exact
        mean = self.assemble(first, second, factor, estimate, squares, fourth_powers)
        return self._with_winsorized(mean, first, second, factor)

    def from_products(self, first: Any, second: Any, factor: Any) -> tuple[Floats, Floats, Array]:
        """Σe² and Σe⁴ of ``first + factor × second``, and where the rows cancel to rounding."""
        plain, cubed, squared = self._products
        squares = plain[first, first] + factor**2 * plain[second, second]
        squares += 2 * factor * plain[first, second]
        apart = squared[first, first] + factor**4 * squared[second, second]
        mixed = 4 * factor * (cubed[first, second] + factor**2 * cubed[second, first])
        fourth_powers = apart + mixed + 6 * factor**2 * squared[first, second]
        return squares, fourth_powers, fourth_powers < 1e-7 * apart

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield all rows' residuals, a few experiments at a time so that they stay in cache."""
        count, experiments = self.sums.shape
        step = max(CHUNK // count, 1024)
        centre = self.means[:, None] / self.multiplier
        for chunk in chunks(experiments, step):
            own = chunk if len(self._shares) > 1 else _ALL
            residuals = self.sums[:, chunk] - centre * self._shares[own]
            residuals *= self._stretch[own] * self.multiplier
            yield chunk, residuals

    @cached_property
    def _products(self) -> Floats:
        """Σab, Σa³b and Σa²b² for every two rows of residuals."""
        products = np.zeros((3, len(self.sums), len(self.sums)))
        for _, residuals in self.chunks():
            squares = residuals * residuals
            products[0] += residuals @ residuals.T
            products[2] += squares @ squares.T
            squares *= residuals
            products[1] += squares @ residuals.T
        return products

    def assemble(
        self,
        first: Any,
        second: Any,
        factor: Any,
        estimate: Any,
        squares: Any,
        fourth_powers: Any,
        any_effect: bool = False,
    ) -> Mean:
        """Complete the means of ``first + factor × second`` from their sums."""
        other = np.where(factor == 0, first, second)

        def variance(covariance: Floats) -> Any:
            if not covariance.any():
                return 0.0
            apart = covariance[first, first] + factor**2 * covariance[other, other]
            joint = apart + 2 * factor * covariance[first, other]
            return np.where(joint <= 1e-12 * apart, 0.0, joint)

        # A score that is the same on every experiment does not grow with its size.
        larger = np.where(squares > ROUNDING**2, self.unseen_size, 1.0)

        axes = max(map(np.ndim, (first, second, factor)))

        def gaps(values: Floats, size: Any = larger) -> Any:
            # NumPy reduces the first axis faster than a short last one.
            one, other = (values.T[:, np.array(rows, ndmin=axes)] for rows in (first, second))
            found = one + factor * other
            low, high = found.min(axis=0, initial=np.inf), found.max(axis=0, initial=-np.inf)
            return np.maximum([estimate - size * low, size * high - estimate], 0.0)

        unseen, usual = map(gaps, np.split(self.unseen, [2 * UNSEEN_STEPS], axis=1))
        # Where a few experiments hold the weight, even a usual effect may be absent from those.
        unseen = np.maximum(
            unseen, usual * (1 if any_effect else 1 - self.kish_size / len(self.share))
        )
        if not any_effect and np.isnan(unseen).any():
            unseen = np.where(np.isnan(unseen), gaps(self._beyond_the_seen, 1.0), unseen)
        below, above = np.where(unseen > self.negligible, unseen, 0.0)
        allowance = np.where(squares > 0, self.allowance**2, 0.0)
        noise = variance(self._noise_covariance) if self.hindsight else np.nan
        if self.hindsight and not np.isnan(self.sampled).all():
            # A sample can miss the few tests on which two rows differ. So where it holds less than
            # its share of their squared scores, its noise is scaled up to match: a ratio estimator.
            in_all = squares * self.unit**2 + estimate**2 * self._sum_of_squared_shares
            in_sample = variance(self.sampled @ self.sampled.T) + noise * REDRAW_SHARE**2
            with np.errstate(divide="ignore", invalid="ignore"):
                noise = np.where(in_all > in_sample, noise * np.divide(in_all, in_sample), noise)
        return Mean(
            estimate=estimate,
            sum_squares=squares,
            sum_fourth_powers=fourth_powers * (not self.policy.modelled),
            added_variance=variance(self.added_covariance) + allowance,
            unseen_below=below,
            unseen_above=above,
            noise_variance=noise,
            experiments=len(self.share),
            kish_size=self.kish_size,
            unit=self.unit,
            heavy_tails=self.policy.heavy_tails,
        )

    @cached_property
    def _sum_of_squared_shares(self) -> float:
        return float(self.share @ self.share)

    @cached_property
    def _noise_covariance(self) -> Floats:
        """Unknown where tails are so heavy that a test's own variance is in doubt."""
        covariance: Floats = self.redrawn @ self.redrawn.T * self.policy.widening**2
        return covariance * np.nan if self.policy.heavy_tails else covariance

    @cached_property
    def _beyond_the_seen(self) -> Floats:
        """Stand-ins for unseen experiments: the most extreme that were seen, further out."""
        centred = self.sums * self.multiplier - self.means[:, None] * self.share
        both = np.vstack([centred, centred - centred[0]])
        extreme = centred[:, np.union1d(both.argmin(axis=1), both.argmax(axis=1))]
        return self.means[:, None] + UNSEEN_OVER_SEEN * self.kish_size * extreme

    def difference_of_sizes(self, first: int, second: int) -> Interval:
        """Bound |first| − |second|, when neither sign need be certain.

        It is at most the larger of ±first − |second|, and at least the smaller of
        |first| ± second. By the triangle inequality it also lies within ±|first − second|.
        """
        level = self.policy.confidence_level
        gap, total = (self.mean(first, second, sign).interval(level) for sign in (-1.0, 1.0))
        one, other = self.means[first], self.means[second]
        high = max(gap.high, -total.low) if other >= 0 else max(-gap.low, total.high)
        low = min(gap.low, total.low) if one >= 0 else min(-gap.high, -total.high)
        reach = max(-gap.low, gap.high)
        error = (gap if one * other >= 0 else total).std_error
        return Interval(abs(one) - abs(other), error, max(low, -reach), min(high, reach))

    def mean_without(self, experiment: int, first: int, second: int, factor: float) -> Mean:
        """The mean of ``first + factor × second`` once one experiment is taken out."""
        rest, kept = 1 - self.share[experiment], np.arange(len(self.share)) != experiment
        rows = [first, second]
        return attrs.evolve(
            self,
            sums=self.sums[rows][:, kept],
            multiplier=self.multiplier / rest,
            share=self.share[kept] / rest,
            rounding=self.rounding[kept] / rest,
            added_covariance=self.added_covariance[np.ix_(rows, rows)] / rest**2,
            unseen=self.unseen[rows],
            redrawn=self.redrawn[rows] / rest,
            sampled=self.sampled[rows] / rest,
        ).mean(0, 1, factor)


def _powers(values: Floats) -> tuple[float, float]:
    return float(values.sum()), float(values @ values)


def _stacked(rows: Sequence[Any]) -> Floats:
    """Stack rows of one length, with NaN for each that is absent."""
    length = max(*map(len, rows), 1)
    return np.array([row if len(row) == length else np.full(length, np.nan) for row in rows])


def _jackknife(share: Floats, experiments: int) -> Floats:
    """Undo the pull of each experiment on the mean, which hides a dominant one's own residual.

    The factor is 1 where all weigh the same.
    """
    factor: Floats = (1 - 1 / max(experiments, 1)) / np.maximum(np.abs(1 - share), 1e-15)
    return factor
