"""Empirical Bayes with a normal prior."""

import numpy as np

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.sample import Sample


@sb.estimator
class EmpiricalBayes:
    """The posterior mean under a normal prior, fitted by maximum likelihood.

    E[δ | δ̂] = μ + σ²/(σ² + τ²)·(δ̂ − μ). See Morris, "Parametric Empirical Bayes Inference".

    Attributes
    ----------
    prior_mean, prior_variance
        The fitted prior.
    """

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(history)
        variance = _maximum_likelihood_variance(sample)
        precision = sample.weight / (sample.variance + variance)
        share = precision / precision.sum()
        self.prior_mean = sample.centre + sample.unit * float((share * sample.estimate).sum())
        self.prior_variance = sample.unit**2 * variance
        self._variance_of_mean = sample.unit**2 * float(share**2 @ (sample.variance + variance))

    def __call__(self, split: sb.Split) -> sb.Estimate:
        total = np.maximum(self.prior_variance + split.variance, np.finfo(float).tiny)
        reliability = self.prior_variance / total
        # The error of the prior's mean keeps the variance positive where σ² is 0.
        return sb.Estimate(
            self.prior_mean + reliability * (split.estimate - self.prior_mean),
            reliability * split.variance + (1 - reliability) ** 2 * self._variance_of_mean,
        )

    def learned(self) -> dict[str, sb.Parameter]:
        return normal_parameters(self.prior_mean, self.prior_variance)


def normal_parameters(mean: float, variance: float) -> dict[str, sb.Parameter]:
    return {
        "prior standard deviation": sb.Parameter(variance**0.5, low=0),
        "prior mean": sb.Parameter(mean),
    }


def _maximum_likelihood_variance(sample: Sample) -> float:
    """Scan the binned tests, since the likelihood can have several peaks, then climb on all."""
    least = sample.variance.min() / 100
    steps = np.arange(0, np.log(8 * sample.reach**2 / least) + 1, 0.3)
    candidates = np.append(0, least * np.exp(steps))
    best = int(np.argmin(_deviances(sample.binned(), candidates)))
    low, high = candidates[np.clip([best - 8, best + 8], 0, len(candidates) - 1)]
    variance = float(candidates[best])
    for _ in range(100):
        precision = 1 / (sample.variance + variance)
        once = sample.weight * precision
        twice = once * precision
        gap = sample.estimate - (once * sample.estimate).sum() / once.sum()
        score = twice * gap
        slope = (score * gap).sum() - once.sum()
        curvature = (
            2 * ((score * gap * precision).sum() - score.sum() ** 2 / once.sum()) - twice.sum()
        )
        last = variance
        variance = float(np.clip(last + slope / max(curvature, twice.sum() / 10), low, high))
        if abs(variance - last) < 1e-10 * once.sum() / twice.sum():
            break
    return variance


def _deviances(sample: Sample, variances: Floats) -> Floats:
    """Return −2 × the log-likelihood of each prior variance, at its best mean."""
    precision = 1 / (variances[:, None] + sample.variance)
    mean = precision @ (sample.weight * sample.estimate) / (precision @ sample.weight)
    terms = (sample.estimate - mean[:, None]) ** 2 * precision - np.log(precision)
    deviances: Floats = terms @ sample.weight
    return deviances
