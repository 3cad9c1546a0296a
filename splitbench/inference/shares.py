"""Shares of tests under the distribution of effects, with bounds that assume no shape for it.

A share such as that of launches with no effect is only partly identified: a mass at zero cannot be
told from one just above it. So the interval holds every value that some distribution gives whose
likelihood is near the greatest. That is a profile likelihood interval, or in the terms of
Ignatiadis and Wager, "Confidence Intervals for Nonparametric Empirical Bayes Analysis", a
localization.
"""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy import optimize, sparse, special

from splitbench.contract.arrays import Floats, Integers
from splitbench.inference.deconvolution import Deconvolution

#: Larger z-scores are all alike to a launch rule.
LARGEST_Z = 12.0
#: The fit lies on a boundary, so the likelihood ratio exceeds χ² with one degree of freedom. With
#: that, 95% intervals on 100 tests covered as little as 90% (``tests.simulations.audit``).
_DEGREES = 2
#: Where tangents bound each bin's log-likelihood, in its standard errors. They overstate it by
#: about 1%, which widens the interval a little.
_HALF = np.array([0.1, 0.2, 0.35, 0.55, 0.8, 1.1, 1.5, 2.0, 2.7, 4.0])
_TANGENTS = np.concatenate([-_HALF, [0.0], _HALF])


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

    Tangents make the likelihood linear, and Charnes and Cooper's scaling does so for the ratio. The
    variables, all times that scale, are each effect's share, each bin's change of probability in
    standard errors, the curvature's part of each bin's log-likelihood, and the scale itself.
    """
    counts = np.concatenate([stratum.counts for stratum in strata])
    root, bins = np.sqrt(counts), len(counts)
    ratios = sparse.block_diag([stratum.ratios.T * (stratum.ratios.T > 1e-9) for stratum in strata])
    members = sparse.block_diag([np.ones((1, len(stratum.effects))) for stratum in strata])
    one, nothing = sparse.identity(bins), sparse.coo_matrix((1, bins))
    equalities = sparse.bmat(
        [
            [sparse.diags(root) @ ratios, -one, None, -root[:, None]],
            [members, None, None, -np.ones((len(strata), 1))],
            [whole[None], None, nothing, None],
        ]
    )
    at = np.exp(_TANGENTS[:, None] / root)
    slopes = sparse.vstack([sparse.diags(row) for row in root * (1 - 1 / at)])
    heights = (counts * (np.log(at) + 1 / at - 1)).reshape(-1, 1)
    inequalities = sparse.bmat(
        [
            [None, slopes, sparse.vstack([one] * len(at)), -heights],
            [np.zeros((1, len(part))), -root[None], -np.ones((1, bins)), np.array([[-drop]])],
        ]
    )
    sums = np.append(np.zeros(equalities.shape[0] - 1), 1)
    limits = [(0, None)] * len(part) + [(None, None)] * (2 * bins) + [(0, None)]

    def extreme(sign: float) -> float:
        cost, zeros = sign * np.pad(part, (0, 2 * bins + 1)), np.zeros(inequalities.shape[0])
        for method in ("highs-ipm", "highs-ds"):
            found = optimize.linprog(cost, inequalities, zeros, equalities, sums, limits, method)
            if found.success:
                return float(np.clip(sign * found.fun, 0, 1))
        return float(sign < 0)  # all that is known is that this is a share

    return extreme(1), extreme(-1)
