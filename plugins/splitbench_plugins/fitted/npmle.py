"""Empirical Bayes with a prior of any shape."""

import attrs
import numpy as np

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.mixture import Mixture, relative_density
from splitbench_plugins.fitted.normal import normal_parameters
from splitbench_plugins.fitted.posterior import Posterior, PosteriorMean
from splitbench_plugins.fitted.sample import Sample

_GRID = 80
#: For an effect unlike any seen: standard deviations, in units of the history's reach, and shares.
_WIDE = np.array([1.0, 10.0, 1000.0])
_WIDE_SHARES = np.array([0.8, 0.15, 0.05])
#: Beyond those, each tenfold width has a tenth of the share, as in Cauchy's distribution.
_TAIL = 10.0 ** np.arange(1, 15)


@sb.estimator
class Npmle(PosteriorMean):
    """The posterior mean under a prior of any shape: the nonparametric maximum likelihood mixture.

    This is the NPMLE of Kiefer and Wolfowitz, on a grid. Each point is blurred by half its
    spacing, so that a precise test is not pulled onto the grid. One test's worth of the prior is
    spread widely, so that an effect beyond all earlier ones is not cut down to their size.

    Attributes
    ----------
    prior
        The fitted mixture, with arrays ``means``, ``variances`` and ``shares``.
    """

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(history)
        cells = sample.binned
        means, variances = _grid(cells)
        precision = 1 / (variances[:, None] + cells.variance)
        density = relative_density(cells.estimate - means[:, None], precision)
        shares = sb.mixing_weights(density, cells.weight)
        used = shares > 0
        prior = Mixture(
            np.append(means[used], np.zeros(len(_WIDE))),
            np.append(variances[used], (_WIDE * sample.reach) ** 2),
            np.append(shares[used] * sample.size, _WIDE_SHARES) / (sample.size + 1),
        )
        tail = Mixture(0 * _TAIL, prior.variances[-1] * _TAIL**2, prior.shares[-1] / _TAIL)
        self._posterior = Posterior(prior, tail, sample.variance_range)
        self._centre, self._unit = sample.centre, sample.unit
        self.prior = Mixture(
            sample.centre + sample.unit * prior.means,
            sample.unit**2 * prior.variances,
            prior.shares,
        )

    def learned(self) -> dict[str, sb.Parameter]:
        means, variances, shares = (part[: -len(_WIDE)] for part in attrs.astuple(self.prior))
        mean = np.average(means, weights=shares)
        variance = np.average((means - mean) ** 2 + variances, weights=shares)
        return normal_parameters(mean, variance)


def _grid(sample: Sample) -> tuple[Floats, Floats]:
    """Return means that span the tests, closest together near the centre, and their variances."""
    fine = 2 / (sample.weight @ sample.variance**-0.5)
    ends = np.arcsinh(np.array([sample.estimate.min(), sample.estimate.max()]) / fine)
    places, step = np.linspace(ends[0] - 0.05, ends[1] + 0.05, _GRID, retstep=True)
    return fine * np.sinh(places), (fine * np.cosh(places) * step / 2) ** 2
