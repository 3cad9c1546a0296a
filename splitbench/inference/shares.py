"""Shares of tests under the distribution of effects, with bounds that assume no shape for it.

A share such as that of launches with no effect is only partly identified: a mass at zero cannot be
told from one just above it. So the interval holds every value that some distribution gives whose
likelihood is near the greatest. That is a profile likelihood interval, or in the terms of
Ignatiadis and Wager, "Confidence Intervals for Nonparametric Empirical Bayes Analysis", a
localization.
"""

from collections.abc import Callable, Sequence
from typing import Self

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats, Integers
from splitbench.inference.deconvolution import Deconvolution

#: Larger z-scores are all alike to a launch rule.
LARGEST_Z = 12.0
#: The fit lies on a boundary, so the likelihood ratio exceeds χ² with one degree of freedom. With
#: that, 95% intervals on 100 tests covered as little as 90% (``tests.simulations.audit``).
_DEGREES = 2
_MOST_STEPS, _TOLERANCE = 200, 1e-5


@attrs.frozen
class Share:
    """An estimate with its interval. An unbounded end is infinite."""

    estimate: float = attrs.field(converter=float)
    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)


@attrs.frozen(eq=False)
class SignalToNoise:
    """The distribution of δ/τ in one stratum of tests.

    Attributes
    ----------
    effects
        The fit's grid, and last of all an effect just above zero.
    ratios, counts
        Each effect's likelihood ratio in each bin of z, and the tests in the bin.
    """

    fit: Deconvolution
    experiment: Integers
    effects: Floats
    ratios: Floats
    counts: Floats

    @classmethod
    def of(cls, z: Floats, experiment: Integers) -> Self:
        width = np.clip(0.08 * (5000 / len(z)) ** 0.25, 0.04, 0.08)
        z = np.clip(z, -LARGEST_Z, LARGEST_Z)
        codes = np.round(np.arcsinh(z / 3) / width)
        _, first, code, counts = np.unique(codes, True, True, True)
        fit = Deconvolution.fit((np.bincount(code, z) / counts)[code], np.ones(len(z)))
        ratios = fit.ratios[:, fit.cell[first]]
        ratios = np.vstack([ratios, ratios[fit.effects == 0]])
        return cls(fit, experiment, np.append(fit.effects, 1e-9), ratios, 1.0 * counts)

    def total(self, values: Floats) -> float:
        return float(self.counts.sum() * self.fit.shares @ values[:-1])


def share(
    strata: Sequence[SignalToNoise],
    part: Sequence[Floats],
    whole: Sequence[Floats],
    level: float,
    smoothed: Sequence[Floats] | None = None,
) -> Share:
    """Return E[part]/E[whole], from their values at each stratum's ``effects``.

    ``smoothed`` stands in for a ``part`` that has a step, in the estimate alone.
    """
    smoothed = smoothed or part
    top, bottom = (
        sum(stratum.total(values) for stratum, values in zip(strata, each, strict=True))
        for each in (smoothed, whole)
    )
    estimate = top / bottom
    residuals = [a - estimate * b for a, b in zip(smoothed, whole, strict=True)]
    drop = special.chdtri(_DEGREES, 1 - level) / 2 * _design_effect(strata, residuals)
    above, below = (
        [
            stratum.counts.sum() * values / bottom
            for stratum, values in zip(strata, each, strict=True)
        ]
        for each in (part, whole)
    )
    low, high = _extremes(strata, np.concatenate(above), np.concatenate(below), drop)
    return Share(np.clip(estimate, low, high), low, high)


def _design_effect(strata: Sequence[SignalToNoise], residuals: Sequence[Floats]) -> float:
    """How much tests that share an experiment add to the variance (Rao and Scott's correction)."""
    scores = [s.fit.scores(r[None, :-1])[0] for s, r in zip(strata, residuals, strict=True)]
    centred = np.concatenate([each - each.mean() for each in scores])
    sums = np.bincount(np.concatenate([stratum.experiment for stratum in strata]), centred)
    return max(float(sums @ sums / (centred @ centred + 1e-300)), 1.0)


def _extremes(
    strata: Sequence[SignalToNoise], part: Floats, whole: Floats, drop: float
) -> tuple[float, float]:
    """Minimise and maximise the ratio while the log-likelihood falls by at most ``drop``.

    Charnes and Cooper's scaling makes the ratio linear, and the problem convex. Its variables are
    each effect's share times that scale, and last the scale itself.
    """
    stratum = np.repeat(np.arange(len(strata)), [len(each.effects) for each in strata])
    members = np.append(stratum, -1) == np.arange(len(strata))[:, None]
    counts = np.concatenate([each.counts for each in strata])
    own = np.repeat(members, [len(each.counts) for each in strata], axis=0)
    ratios = np.zeros(own.shape)
    ratios[own] = np.concatenate([each.ratios.T.ravel() for each in strata]).clip(1e-30)
    equalities = np.vstack([members, np.append(whole, 0)])
    equalities[:-1, -1] = -1
    # So little is spread over all effects that the likelihood stays within bounds.
    spread = min(drop / (2 * counts.sum()), 0.1)
    fitted = np.concatenate([np.append(each.fit.shares, 0) for each in strata])
    start = np.append((1 - spread) * fitted + spread / np.bincount(stratum)[stratum], 1)
    start /= equalities[-1] @ start

    def spare(x: Floats) -> tuple[float, Floats, Floats]:
        scale, marginal = x[-1], ratios @ x
        value = scale * (drop + counts @ np.log(marginal / scale))
        slopes = x * (ratios / marginal[:, None] - own / scale)
        gradient = scale * counts @ slopes
        gradient[-1] = value
        return value, gradient, (slopes.T * (scale * counts)) @ slopes

    low, high = (s * _minimum(s * np.append(part, 0), equalities, spare, start) for s in (1, -1))
    # Without an optimum, all that is known is that this is a share.
    return float(np.fmax(low, 0)), float(np.fmin(high, 1))


def _minimum(
    cost: Floats,
    equalities: Floats,
    concave: Callable[[Floats], tuple[float, Floats, Floats]],
    x: Floats,
) -> float:
    """Minimise cost·x where x and ``concave(x)`` are positive, and ``equalities``·x stays as it is.

    ``concave`` gives its value, gradient and negated Hessian, for steps in multiples of x. This is
    the primal-dual interior-point method of Nocedal and Wright, "Numerical Optimization", chapter
    19. It returns NaN if it does not converge.
    """
    size, barrier = len(x), 0.01
    # The constraint's slack comes after x, and its multiplier after those of x ≥ 0.
    primal = np.append(x, concave(x)[0] / 2)
    dual = barrier / primal
    system = np.zeros((size + len(equalities),) * 2)
    for _ in range(_MOST_STEPS):
        x, slack, price = primal[:-1], primal[-1], dual[-1]
        value, gradient, curvature = concave(x)
        system[:size, :size] = price * (curvature + np.outer(gradient, gradient / slack))
        system[range(size), range(size)] += x * dual[:-1]
        system[size:, :size] = equalities * x
        system[:size, size:] = system[size:, :size].T
        pull = barrier - cost * x + gradient * (barrier - price * (value - slack)) / slack
        change = np.linalg.solve(system, np.append(pull, np.zeros(len(equalities))))[:size]
        change = np.append(change, (gradient @ change + value) / slack - 1)
        dual_change = barrier / (primal * dual) - 1 - change
        steps = [-0.99 / min(each.min(), -0.99) for each in (change, dual_change)]
        primal, dual = primal * (1 + steps[0] * change), dual * (1 + steps[1] * dual_change)
        if min(steps) == 1:
            if barrier * size + price * abs(value - slack) < _TOLERANCE:
                return float(cost @ primal[:-1])
            barrier = max(barrier / 10, _TOLERANCE / (2 * size))
    return np.nan
