"""Late conversions in totals by date, which credit one competitor's work to the other.

They show as a difference that builds up over the days after each swap. A distributed-lag regression
says how well each delay fits, and the uplift's interval is a profile over those delays (Venzon and
Moolgavkar, "A Method for Computing Profile-Likelihood-Based Confidence Intervals").
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.protocol import Uplift
from splitbench.h2h.analysis.late import LONGEST, Lag, delayed
from splitbench.h2h.analysis.regression import SwapRegression, as_reported, fitted, less, unit
from splitbench.h2h.planning.plan import Plan

#: A lag must improve the fit by this much, as a χ² with about one degree of freedom.
_EVIDENT = 8.0
#: Where the campaigns' slow start shows the lag, the swaps may fit this much worse with it.
_TOLERATED = 2.0
#: If less than this share of a difference would show, the swaps are too frequent to measure it.
_LEAST_SHOWN = 0.2
#: A lag that is not evident is taken to leave this share of a difference to show, or as much as
#: an ordinary one would, if the swaps are so frequent that it leaves less.
_LEAST_SHOWN_UNSEEN = 0.5
_ORDINARY = (2 / 3) ** np.arange(LONGEST + 1) / 3
_SMALL_UPLIFT = 0.02


@attrs.frozen(eq=False, kw_only=True)
class CarryOver:
    """What totals by date say of a lag.

    Attributes
    ----------
    lag, weights
        The lag, if one is evident, and the share of the conversions that come after each delay.
    deviance
        How much worse each of the kernels fits than the best, as a χ².
    shown
        For each delay, the share of a small difference that the protocol's estimate shows.
    """

    lag: Lag | None
    weights: Floats
    deviance: Floats
    to_b: Array
    step: int
    shown: Floats = attrs.field(factory=lambda: np.ones(LONGEST + 1))

    def measured_by(self, estimate: Callable[[Floats], float]) -> Self:
        """Find what is ``shown``, from the uplifts of figures that have no noise."""
        none, *found = (
            math.log1p(estimate(1 + _SMALL_UPLIFT * self._exposure(weights)))
            for weights in np.eye(LONGEST + 2, LONGEST + 1, -1)
        )
        shown = (np.array(found) - none) / (found[0] - none)
        if self.lag and self.weights @ shown < _LEAST_SHOWN:
            raise NotApplicable(
                f"conversions come about {self.lag.mean_days:.1f} days late, which is too long "
                "for these swaps. Give each competitor's own results, by the day of the click if "
                "you can"
            )
        return attrs.evolve(self, shown=shown)

    def undone(self, values: Floats, diluted: float) -> Floats:
        """The figures as they would have been without the lag, given their ``diluted`` uplift."""
        true = _undiluted(1 + diluted, self.weights @ self.shown) - 1
        return np.asarray(
            values * (1 + true * self.to_b) / (1 + true * self._exposure(self.weights))
        )

    def profile(self, diluted: Uplift, late: Mapping[int, float], z: float) -> Uplift:
        """The uplift with the lag undone, and its interval. The p-value is left as it was.

        An end is the furthest uplift for which, under some kernel, the kernel's deviance and the
        estimate's squared z-score add up to z². ``late`` has the diluted uplift of each late part
        of the metric, by its exponent: 1 for a numerator and −1 for a denominator.
        """
        centre, first = max(1 + diluted.estimate, 1e-9), next(iter(late))

        def corrected(ratio: Floats, shown: Floats) -> Floats:
            found = ratio
            for power, uplift in late.items():  # the first late part bears the ratio's error
                part = max(1 + uplift, 1e-9) * (ratio / centre) ** (power * (power == first))
                found = found * (_undiluted(part, shown) / part) ** power
            return found - 1

        estimate = diluted.estimate
        if self.lag:
            estimate = float(corrected(np.array(centre), self.weights @ self.shown))
        if not diluted.has_interval:
            return Uplift(estimate)
        fits = self.deviance <= z**2
        reach = np.sqrt(1 - self.deviance[fits] / z**2)
        unseen = np.clip(_ORDINARY @ self.shown, _LEAST_SHOWN, _LEAST_SHOWN_UNSEEN)
        least = _LEAST_SHOWN if self.lag else unseen
        shown = np.maximum(_kernels()[fits] @ self.shown, least)
        low, high = (
            corrected(centre + (1 + end - centre) * reach, shown) if -1 < end < np.inf else end
            for end in (diluted.low, diluted.high)
        )
        ends = np.min(low, initial=estimate), np.max(high, initial=estimate)
        return Uplift(estimate, *ends, diluted.p_value)

    def _exposure(self, weights: Floats) -> Floats:
        """B's part in each geo's day."""
        (lags,) = np.nonzero(weights)
        return as_reported(delayed(self.to_b, LONGEST, 0.0)[..., lags] @ weights[lags], self.step)


def _undiluted(ratio: Floats | float, shown: Floats) -> Floats:
    """With a share f crossing over, B/A = r is measured as (r(1 − f) + f) / (1 − f + rf)."""
    f = (1 - shown) / 2
    true = (ratio * (1 - f) - f) / np.maximum(1 - f - ratio * f, 1e-3)
    return np.asarray(np.clip(true, np.minimum(ratio, 0.05), np.maximum(ratio, 20)))


def find_carry_over(values: Floats, plan: Plan, step: int) -> CarryOver | None:
    """Fit each delay to ``values``, which are NaN where they do not count.

    Each figure is the mean of the ``step`` days of its row. None if they have no noise and no lag.
    """
    kernels, fit = _kernels(), SwapRegression.of(values, plan, step)
    unknown = CarryOver(
        lag=None, weights=kernels[0], deviance=np.zeros(len(kernels)), to_b=plan.to_b, step=step
    )
    if fit is None or fit.is_exact:
        return None if fit else unknown
    lags = fit.within(np.moveaxis(delayed(fit.to_b, LONGEST, 0.0), -1, 0))
    explained, variance = _explained(fit, fit.y, lags)
    if fit.explained_by(lags[0], weekly := fit.by_weekday()) > explained.max() + 2 * 6 * variance:
        explained, variance = _explained(fit, *(x - fitted(x, weekly) for x in (fit.y, lags)))
    evidence = (explained - explained[0]) / variance
    ramp = _ramp_evidence(fit.relative, fit.known, kernels, step)
    support = evidence + ramp
    best = int(support.argmax())
    deviance, lag, weights = support[best] - support, None, kernels[0]
    if evidence[best] > (-_TOLERATED if ramp.any() else _EVIDENT):
        weights = np.average(kernels, axis=0, weights=np.exp(-deviance / 2))
        lag = Lag.of(weights, "modelled")
    # A slow start may have had another cause, and a lag that is not evident may be none.
    deviance[0] = np.clip(evidence[best], 0, deviance[0]) if lag else 0.0
    return attrs.evolve(unknown, lag=lag, weights=weights, deviance=deviance)


def _explained(fit: SwapRegression, y: Floats, lags: Floats) -> tuple[Floats, float]:
    """The sum of squares that each kernel explains, and the noise that tells the best from none."""
    kernels = _kernels()
    sizes = (kernels @ (lags @ lags.T) * kernels).sum(axis=1)
    explained = np.square(kernels @ (lags @ y)) / (sizes + 1e-300)
    best = kernels[explained.argmax()] @ lags
    return explained, fit.variance(less(y, best), unit(less(best, lags[0])))


def _ramp_evidence(relative: Floats, known: Array, kernels: Floats, step: int) -> Floats:
    """Campaigns that start from nothing trace out their lag. Each kernel's χ² of support, if so."""
    day, reported = np.arange(known.shape[1]), known.sum(axis=0) > 0
    level = relative.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    later, first = reported & (day >= 14), np.flatnonzero(reported[:14])
    usual = np.bincount(day % 7, level * later) / np.maximum(np.bincount(day % 7, later), 1)
    if later.sum() < 21 or not (usual[day[reported] % 7] > 0).all():
        return np.zeros(len(kernels))
    level = level / np.where(usual > 0, usual, 1)[day % 7]
    # Twice the later days' variance, as the market drifts and no kernel is exact.
    variance = 2 * level[later].var() + 1e-4
    expected = as_reported(kernels.cumsum(axis=1), step)[:, first]
    misfit = np.square(level[first] - expected).sum(axis=1) / (variance * step)
    clear = misfit[0] - misfit.min() > 4 * _EVIDENT and misfit.min() < 2 * len(first) / step
    return np.asarray((misfit[0] - misfit) * clear)


@functools.cache
def _kernels() -> Floats:
    """No delay, then some share that is delayed: fading day by day, evenly, or by fixed days."""
    lag = np.arange(LONGEST + 1)
    fading = [(mean / (1 + mean)) ** lag for mean in (*np.arange(0.5, 4.1, 0.25), 5, 6)]
    even = [(first <= lag) & (lag <= last) for first in (0, 1) for last in range(1, 11)]
    shapes = np.array([*fading, *even, lag == 2, lag == 3], dtype=float)
    shapes /= shapes.sum(axis=1, keepdims=True)
    late = np.linspace(0.1, 1, 10)[:, None, None]
    return np.vstack([lag == 0, *(late * shapes + (1 - late) * (lag == 0))])
