"""The posterior under a prior that is a mixture of normal distributions."""

from typing import Self

import attrs
import numpy as np

from splitbench import Floats

CHUNK = 32_768  # values of working arrays, which then stay in cache


@attrs.frozen(eq=False)
class Mixture:
    """Normal components with these means and variances, in these shares. The last is the widest."""

    means: Floats
    variances: Floats
    shares: Floats

    def joined(self, other: Self) -> Self:
        parts = zip(attrs.astuple(self), attrs.astuple(other), strict=True)
        return type(self)(*map(np.concatenate, parts))

    def posterior(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the posterior mean and variance of each effect.

        ``variance`` has as many axes as ``estimate``, and the same length along the first.
        """
        step = max(CHUNK // (len(self.means) * int(np.prod(estimate.shape[1:]))), 1)
        parts = [
            self._posterior(estimate[start : start + step], variance[start : start + step])
            for start in range(0, len(estimate) or 1, step)
        ]
        mean, spread = (np.concatenate(each) for each in zip(*parts, strict=True))
        return mean, spread

    def _posterior(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        along = (-1, *[1] * len(estimate.shape))
        means, variances = self.means.reshape(along), self.variances.reshape(along)
        total = variances + variance
        gap = estimate - means
        # Odds against the widest component cannot all underflow, and need no maximum.
        exponent = np.square(gap) * (-0.5 / total)
        exponent -= exponent[-1].copy()
        odds = np.exp(np.maximum(exponent, -620, out=exponent), out=exponent)
        odds *= self.shares.reshape(along) / self.shares[-1] / np.sqrt(total)
        mass = odds.sum(axis=0)
        gap *= variances / total
        gap += means
        mean = (odds * gap).sum(axis=0) / mass
        # Measured from the estimate, the moments lose no digits however large it is.
        gap -= estimate
        second = (odds * (np.square(gap) + variances / total * variance)).sum(axis=0) / mass
        return mean, np.abs(second - np.square(mean - estimate))


def relative_density(gap: Floats, precision: Floats) -> Floats:
    """Return normal densities (component × test), each test's up to a factor that keeps it > 0."""
    exponent = gap * gap * precision
    exponent -= exponent.min(axis=0)
    np.minimum(exponent, 600, out=exponent)  # numbers near underflow are slow
    exponent *= -0.5
    density: Floats = np.exp(exponent, out=exponent) * np.sqrt(precision)
    return density
