"""The posterior under a prior that is a mixture of normal distributions."""

import math
from typing import Any, Self

import attrs
import numpy as np

from splitbench import Floats

CHUNK = 32_768  # values of working arrays, which then stay in cache
_SUM = "k...,k...->..."


@attrs.frozen(eq=False)
class Mixture:
    """Normal components with these means and variances, in these shares."""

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
        step = max(CHUNK * 2**estimate.ndim // (len(self.means) * math.prod(estimate.shape[1:])), 1)
        parts = [
            self._posterior(estimate[start : start + step], variance[start : start + step])
            for start in range(0, len(estimate) or 1, step)
        ]
        mean, spread = (np.concatenate(each) for each in zip(*parts, strict=True))
        return mean, spread

    def _posterior(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """A model's SQL is traced from this, and repeats whatever is inside a sum for each term."""
        along = (-1, *[1] * estimate.ndim)
        means, variances = self.means.reshape(along), self.variances.reshape(along)
        total = variances + variance
        centred = (self.means == self.means[0]).all()
        gap = estimate - (self.means[0] if centred else means)
        square = np.square(gap)
        density = square * (-0.5 / total)
        # Numbers near underflow are slow, and an error in some databases.
        least = np.floor(np.log(self.shares.min())) - 100
        np.exp(np.maximum(density, least, out=density), out=density)
        weight = self.shares.reshape(along) / np.sqrt(total)
        mass = np.einsum(_SUM, density, weight)

        def expected(constant: Floats, density: Floats = density) -> Any:
            return np.einsum(_SUM, density, weight * constant) / mass

        reliability, shrinkage = variances / total, variance / total
        kept = expected(reliability)
        if centred:
            varies = np.abs(expected(np.square(shrinkage)) - np.square(1 - kept))
            return self.means[0] + kept * gap, kept * variance + varies * square
        mean = kept * estimate + expected(shrinkage * means)
        # Measured from the estimate, the moments lose no digits however large it is.
        second = expected(np.square(shrinkage), density * square)
        return mean, kept * variance + np.abs(second - np.square(mean - estimate))


def relative_density(gap: Floats, precision: Floats) -> Floats:
    """Return normal densities (component × test), each test's up to a factor that keeps it > 0."""
    exponent = gap * gap * precision
    exponent -= exponent.min(axis=0)
    np.minimum(exponent, 600, out=exponent)  # numbers near underflow are slow
    exponent *= -0.5
    density: Floats = np.exp(exponent, out=exponent) * np.sqrt(precision)
    return density
