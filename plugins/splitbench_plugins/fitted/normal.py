"""Empirical Bayes with a normal prior."""

import numpy as np

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.sample import Sample


@sb.estimator
class EmpiricalBayes:
    """The posterior mean under a normal prior, fitted by maximum likelihood.

    Attributes
    ----------
    prior_mean, prior_variance
        The fitted prior.
    """

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(history)
        variance = _most_likely_variance(sample)
        precision = sample.weight / (sample.variance + variance)
        share = precision / precision.sum()
        self.prior_mean = sample.centre + sample.unit * float((share * sample.estimate).sum())
        self.prior_variance = sample.unit**2 * variance
        self._doubt = sample.unit**2 * float((share**2 * (sample.variance + variance)).sum())

    def __call__(self, split: sb.Split) -> sb.Estimate:
        total = np.maximum(self.prior_variance + split.variance, np.finfo(float).tiny)
        kept = self.prior_variance / total
        # Doubt about the prior's mean keeps the variance positive where the prior has none.
        return sb.Estimate(
            self.prior_mean + kept * (split.estimate - self.prior_mean),
            kept * split.variance + (1 - kept) ** 2 * self._doubt,
        )


def _most_likely_variance(sample: Sample) -> float:
    """Scan the pooled tests, since the likelihood can have several peaks, then climb on all."""
    least = sample.variance.min() / 100
    steps = np.arange(0, np.log(8 * sample.reach**2 / least) + 1, 0.3)
    candidates = np.append(0, least * np.exp(steps))
    best = int(np.argmin(_deviances(sample.pooled(), candidates)))
    low, high = candidates[np.clip([best - 8, best + 8], 0, len(candidates) - 1)]
    variance = float(candidates[best])
    for _ in range(100):
        precision = 1 / (sample.variance + variance)
        once = sample.weight * precision
        twice = once * precision
        gap = sample.estimate - (once * sample.estimate).sum() / once.sum()
        pull = twice * gap
        slope = (pull * gap).sum() - once.sum()
        bend = 2 * ((pull * gap * precision).sum() - pull.sum() ** 2 / once.sum()) - twice.sum()
        last = variance
        variance = float(np.clip(last + slope / max(bend, twice.sum() / 10), low, high))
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
