"""Empirical Bayes with a fat-tailed prior."""

from collections.abc import Callable

import numpy as np

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.mixture import Mixture, Posterior, relative_density
from splitbench_plugins.fitted.sample import Sample

_LEAST_DF, _MOST_DF = 1.0, 30.0


@sb.estimator
class StudentT:
    """The posterior mean under a fat-tailed Student's t prior, fitted by maximum likelihood.

    After Azevedo, Deng, Montiel Olea, Rao and Weyl, "A/B Testing with Fat Tails".

    Attributes
    ----------
    location, scale, df
        The fitted prior. ``df`` is between 1 and 30; the lower, the fatter the tails.
    """

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(history)
        likelihood = _Likelihood(sample.binned())
        location, log_square, tails = _maximise(likelihood, likelihood.start())
        self.location = sample.centre + sample.unit * float(location * likelihood.stride)
        self.scale = sample.unit * float(np.exp(log_square / 2))
        self.df = _degrees_of_freedom(tails)
        shares = likelihood.shares(log_square, self.df)
        used = shares > 1e-60
        means = np.full(used.sum(), location * likelihood.stride)
        self._posterior = Posterior(
            Mixture(means, likelihood.variances[used], shares[used]), sample
        )

    def __call__(self, split: sb.Split) -> sb.Estimate:
        return self._posterior(split)


def _degrees_of_freedom(tails: float) -> float:
    return float(_LEAST_DF + (_MOST_DF - _LEAST_DF) / (1 + np.exp(-tails)))


class _Likelihood:
    """The mean log-likelihood of (location, log scale², tails), with its gradient.

    Student's t is a normal distribution whose variance is inverse-gamma, and that variance is
    integrated over a fixed grid. A penalty worth about one test keeps the scale off zero and the
    degrees of freedom off their limits, so there is always a peak to find.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._logs = np.arange(
            np.log(sample.variance.min()) - 8, 2 * np.log(sample.reach) + 6, step=0.5
        )
        self.variances = np.exp(self._logs)
        self._precision = 1 / (self.variances[:, None] + sample.variance)
        # A typical test's distance from the centre: a step of the location is this long.
        sizes = np.log(sample.estimate**2 + sample.variance)
        self.stride = float(np.exp(sample.weight @ sizes / 2))
        self._densities: dict[float, tuple[Floats, Floats, Floats]] = {}

    def start(self) -> Floats:
        return np.array([0.0, 2 * np.log(self.stride) - 1.5, -2.0])

    def shares(self, log_square: float, df: float) -> Floats:
        exponent = -df / 2 * (self._logs + np.exp(log_square - self._logs))
        shares: Floats = np.exp(np.maximum(exponent - exponent.max(), -300))
        shares /= shares.sum()
        return shares

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        location, log_square, tails = point
        sample, df = self._sample, _degrees_of_freedom(tails)
        density, pull, factor = self._density(location * self.stride)
        shares = self.shares(log_square, df)
        marginal = shares @ density
        weight = sample.weight / marginal
        surplus = shares * (density @ weight - 1)
        ratio = np.exp(log_square - self._logs)
        df_slope = (df - _LEAST_DF) * (_MOST_DF - df) / (_MOST_DF - _LEAST_DF)
        gradient = [
            shares @ pull @ weight * self.stride,
            -df / 2 * surplus @ ratio,
            -df_slope / 2 * surplus @ (self._logs + ratio),
        ]
        small = np.log(sample.variance.min()) - log_square
        penalty = np.logaddexp(0, small) + np.logaddexp(0, tails) + np.logaddexp(0, -tails)
        penalty_slope = np.array([0, -1 / (1 + np.exp(-small)), np.tanh(tails / 2)])
        value = sample.weight @ (np.log(marginal) + factor) - penalty / (2 * sample.size)
        return float(value), gradient - penalty_slope / (2 * sample.size)

    def _density(self, location: float) -> tuple[Floats, Floats, Floats]:
        """Return densities, their slopes in the location, and the log of the factor left out."""
        if location not in self._densities:
            gap = self._sample.estimate - location
            density = relative_density(gap, self._precision)
            factor = -0.5 * gap**2 * self._precision[-1]
            self._densities = {location: (density, density * self._precision * gap, factor)}
        return self._densities[location]


def _maximise(objective: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    """Climb by Newton's method, with short steps that are halved until they gain."""
    value, gradient = objective(point)
    for _ in range(100):
        # The location goes last, so that the others reuse this point's densities.
        nudged = [objective(point + nudge)[1] for nudge in 1e-6 * np.eye(len(point))[::-1]]
        bends, axes = np.linalg.eigh((gradient - np.array(nudged[::-1])) / 1e-6)
        step = axes @ (axes.T @ gradient / np.maximum(np.abs(bends), 1e-12))
        length = np.abs(step).max()
        if length < 1e-8:
            return np.asarray(point + step)
        step /= max(length / 2, 1)
        for _ in range(30):
            reached, gradient = objective(point + step)
            if reached >= value - 1e-13 * (1 + abs(value)):
                break
            step /= 2
        point, value = point + step, reached
    return point
