"""Empirical Bayes with fat-tailed priors, which may follow each test's precision."""

import numpy as np

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.likelihood import LEAST_DF, MOST_DF, Likelihood, degrees_of_freedom
from splitbench_plugins.fitted.posterior import Posterior, PosteriorMean
from splitbench_plugins.fitted.sample import Sample


@sb.estimator
class StudentT(PosteriorMean):
    """The posterior mean under a fat-tailed Student's t prior, fitted by maximum likelihood.

    δ = location + scale·t. After Azevedo, Deng, Montiel Olea, Rao and Weyl, "A/B Testing with
    Fat Tails".

    Attributes
    ----------
    location, scale, df
        The fitted prior. ``df`` is between 1 and 30; the lower, the fatter the tails.
    """

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(history)
        likelihood = Likelihood(sample.binned)
        point = self._maximise(likelihood, sample)
        prior = likelihood.prior(point, point[2] * likelihood.stride)
        self._posterior = Posterior(*prior, sample.variance_range)

    def _maximise(self, likelihood: Likelihood, sample: Sample) -> Floats:
        self._centre, self._unit, self._stride = sample.centre, sample.unit, likelihood.stride
        self._point, self._errors = likelihood.maximum()
        self.scale, self.df, self.location = self._natural(self._point)[:3]
        return self._point

    def _natural(self, point: Floats) -> list[float]:
        """Return the scale, df and location, and with a trend the slope and power."""
        location, scale = self._unit * self._stride * point[2], self._unit * np.exp(point[0] / 2)
        values = [scale, degrees_of_freedom(point[1]), self._centre + location]
        return [*map(float, (*values, *point[3:4] * self._stride, *point[4:]))]

    def _parameter(self, index: int, *limits: float) -> sb.Parameter:
        def quantile(z: float) -> float:
            with np.errstate(over="ignore"):
                return self._natural(self._point + z * self._errors)[index]

        return sb.Parameter(quantile(0), *limits, quantile=quantile)

    def learned(self, unit: str = "") -> dict[str, sb.Parameter]:
        return {
            f"prior width{unit}": self._parameter(0, 0),
            f"prior centre{unit}": self._parameter(2),
            "degrees of freedom": self._parameter(1, LEAST_DF, MOST_DF),
        }


@sb.estimator
class ScaledT(StudentT):
    """The posterior mean under a Student's t prior on the effect over its standard error.

    δ/τ = location + scale·t, which suits teams that size each test to the effect they expect.
    After van Zwet and Gelman, "A Proposal for Informative Default Priors Scaled by the Standard
    Error of Estimates".

    Attributes
    ----------
    location, scale, df
        The fitted prior, in standard errors of the whole test.
    """

    def fit(self, history: sb.History) -> None:
        z = np.clip(history.estimate / np.sqrt(history.variance + 1e-300), -1e15, 1e15)
        super().fit(sb.History(z, np.ones(len(z)), weight=_evenly(history)))

    def _location_and_scale(self, variance: Floats) -> tuple[Floats, Floats]:
        error = np.sqrt(variance)
        return self._centre * error, error

    def learned(self, unit: str = " in standard errors") -> dict[str, sb.Parameter]:
        return super().learned(unit)


@sb.estimator
class Close(StudentT):
    """The posterior mean under a prior whose location and scale follow precision (CLOSE).

    With τ₀ the median standard error, δ = location + slope·(τ − τ₀) + scale·(τ/τ₀)^power·t. This
    is the conditional location-scale model of Chen, "Empirical Bayes When Estimation Precision
    Predicts Parameters", with parametric parts so that a hundred tests can fit it.

    Attributes
    ----------
    location, scale, df
        The fitted prior of a test with the median standard error.
    slope, power
        How it follows τ. A ``power`` of 0 is as in ``student-t``, and 1 as in ``scaled-t``.
    """

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(sb.History(history.estimate, history.variance, weight=_evenly(history)))
        likelihood = Likelihood(sample.binned, trend=True)
        point = self._maximise(likelihood, sample)
        self.slope, self.power = self._natural(point)[3:]
        # The trend is carried a little past the errors that were seen, and then held.
        least, most = sample.variance_range
        stretch = (most / least) ** np.array([-0.25, 0.25])
        self._limits = sample.unit * np.sqrt(sample.variance_range * stretch)
        variances = sample.variance_range ** (1 - self.power)
        self._posterior = Posterior(*likelihood.prior(point, 0.0), variances)

    def _location_and_scale(self, variance: Floats) -> tuple[Floats, Floats]:
        error = np.sqrt(variance).clip(*self._limits)
        location = error * self.slope + (self.location - self.slope * self._unit)
        return location, error**self.power * self._unit ** (1 - self.power)

    def learned(self, unit: str = " of a typical test") -> dict[str, sb.Parameter]:
        return super().learned(unit) | {
            "power of the standard error in the width": self._parameter(4),
            "rise of the centre with the standard error": self._parameter(3),
        }


def _evenly(history: sb.History) -> Floats:
    """A prior that follows precision has no use for weights, which would only waste tests."""
    return np.sign(history.weight)
