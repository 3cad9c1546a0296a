"""Empirical Bayes with a normal prior."""

import numpy as np

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.sample import Sample


@sb.estimator
class EmpiricalBayes:
    """The posterior mean under a normal prior, fitted by maximum likelihood.

    E[δ | δ̂] = μ + σ²/(σ² + τ²)·(δ̂ − μ). See Morris, "Parametric Empirical Bayes Inference".

    Parameters
    ----------
    criterion
        ``"likelihood"``, or ``"sure"`` for the prior with the least squared error whatever the
        effects' shape, by Stein's unbiased risk estimate (Xie, Kou and Brown, "SURE Estimates for
        a Heteroscedastic Hierarchical Model").

    Attributes
    ----------
    prior_mean, prior_variance
        The fitted prior.
    """

    def __init__(self, criterion: str = "likelihood") -> None:
        if criterion not in ("likelihood", "sure"):
            raise sb.InputError(f"criterion must be likelihood or sure, not {criterion!r}.")
        self.criterion = criterion

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(history)
        if self.criterion == "sure":
            variance = _least_risk_variance(sample)
            precision = sample.weight / (1 + variance / sample.variance) ** 2
        else:
            variance = _maximum_likelihood_variance(sample)
            precision = sample.weight / (sample.variance + variance)
        share = precision / precision.sum()
        self.prior_mean = sample.centre + sample.unit * float((share * sample.estimate).sum())
        self.prior_variance = sample.unit**2 * variance
        self._variance_of_mean = sample.unit**2 * float(share**2 @ (sample.variance + variance))
        information = sample.size * sample.weight @ (sample.variance + variance) ** -2.0 / 2
        self._error_of_variance = sample.unit**2 / float(information) ** 0.5

    def __call__(self, split: sb.Split) -> sb.Estimate:
        total = np.maximum(self.prior_variance + split.variance, np.finfo(float).tiny)
        reliability = self.prior_variance / total
        # The error of the prior's mean keeps the variance positive where σ² is 0.
        return sb.Estimate(
            self.prior_mean + reliability * (split.estimate - self.prior_mean),
            reliability * split.variance + (1 - reliability) ** 2 * self._variance_of_mean,
        )

    def learned(self) -> dict[str, sb.Parameter]:
        return normal_parameters(self.prior_mean, self.prior_variance, self._error_of_variance)


def normal_parameters(mean: float, variance: float, error: float = 0.0) -> dict[str, sb.Parameter]:
    """``error`` is the standard error of the variance."""

    def quantile(z: float) -> float:
        return float(max(variance + z * error, 0) ** 0.5)

    return {
        "prior standard deviation": sb.Parameter(quantile(0), low=0, quantile=quantile),
        "prior mean": sb.Parameter(mean),
    }


def _candidates(sample: Sample) -> Floats:
    """Prior variances to scan, since either criterion can have several optima."""
    least = sample.variance.min() / 100
    return np.append(0, least * np.exp(np.arange(0, np.log(8 * sample.reach**2 / least) + 1, 0.3)))


def _least_risk_variance(sample: Sample) -> float:
    from scipy.optimize import minimize_scalar

    def risk(variance: float) -> float:
        shrinkage = sample.variance / (sample.variance + variance)
        mean = np.average(sample.estimate, weights=sample.weight * shrinkage**2)
        moved = shrinkage * (sample.estimate - mean)
        return float(sample.weight @ (moved**2 - 2 * shrinkage * sample.variance))

    candidates = _candidates(sample)
    best = int(np.argmin([risk(variance) for variance in candidates]))
    low, high = candidates[np.clip([best - 1, best + 1], 0, len(candidates) - 1)]
    return float(minimize_scalar(risk, bounds=(low, high), options={"xatol": 1e-9 * high}).x)


def _maximum_likelihood_variance(sample: Sample) -> float:
    """Scan the binned tests, then climb on all by Newton's method."""
    candidates = _candidates(sample)
    best = int(np.argmin(_deviances(sample.binned, candidates)))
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
