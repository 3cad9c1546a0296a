"""The posterior under a prior that is a mixture of normal distributions."""

from typing import Self

import attrs
import numpy as np

from splitbench import Floats

CHUNK = 32_768  # values of working arrays, which then stay in cache
_LEAST_EXPONENT = -620  # numbers near underflow are slow, and an error in some databases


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
        step = max(CHUNK // (len(self.means) * int(np.prod(estimate.shape[1:]))), 1)
        parts = [
            self._posterior(estimate[start : start + step], variance[start : start + step])
            for start in range(0, len(estimate) or 1, step)
        ]
        mean, spread = (np.concatenate(each) for each in zip(*parts, strict=True))
        return mean, spread

    def _posterior(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """A model's SQL is traced from this, and repeats whatever is inside a sum for each term."""
        means, variances, shares = (
            part.reshape(-1, *[1] * estimate.ndim) for part in attrs.astuple(self)
        )
        total = variances + variance
        gap = estimate - (means if np.ptp(self.means) else self.means[0])
        odds = np.square(gap) * (-0.5 / total)
        np.exp(np.maximum(odds, _LEAST_EXPONENT, out=odds), out=odds)
        odds *= shares / np.sqrt(total)
        mass = odds.sum(axis=0)

        def expected(values: Floats) -> Floats:
            found: Floats = (odds * values).sum(axis=0) / mass
            return found

        reliability = variances / total
        if gap.ndim == estimate.ndim:
            kept = expected(reliability)
            varies = np.abs(expected(np.square(variance / total)) - np.square(1 - kept))
            return self.means[0] + kept * gap, kept * variance + varies * np.square(gap)
        mean = expected(means + reliability * gap)
        # Measured from the estimate, the moments lose no digits however large it is.
        second = expected(np.square(gap * (variance / total)) + reliability * variance)
        return mean, np.abs(second - np.square(mean - estimate))


def relative_density(gap: Floats, precision: Floats) -> Floats:
    """Return normal densities (component × test), each test's up to a factor that keeps it > 0."""
    exponent = gap * gap * precision
    exponent -= exponent.min(axis=0)
    np.minimum(exponent, 600, out=exponent)  # numbers near underflow are slow
    exponent *= -0.5
    density: Floats = np.exp(exponent, out=exponent) * np.sqrt(precision)
    return density
