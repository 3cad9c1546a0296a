"""The marginal likelihood of a Student's t prior, and its maximum."""

from collections.abc import Callable

import numpy as np

from splitbench import Floats
from splitbench_plugins.fitted.mixture import Mixture, relative_density
from splitbench_plugins.fitted.sample import Sample

LEAST_DF, MOST_DF = 1.0, 30.0
_STEP = 0.5  # of the grid, in log variance
#: The tail's steps, which take it to 1e15 times the largest test.
_TAIL_STEPS = np.repeat([_STEP, 4.0], [52, 9])
#: A normal penalty on the slope and the power: its centres and precisions.
_TREND, _TREND_PRECISION = np.array([0.0, 0.5]), np.array([1.0, 4.0])


def degrees_of_freedom(tails: float) -> float:
    return float(LEAST_DF + (MOST_DF - LEAST_DF) / (1 + np.exp(-tails)))


class Likelihood:
    """The mean log-likelihood of (log scale², tails, location), and with a trend (slope, power).

    With a trend, the prior of a test with standard error τ is moved by slope·(τ − 1) and
    stretched by τ to the power. The location and the slope are in units of ``stride``.

    Student's t is a normal distribution whose variance is inverse-gamma, and that variance is
    integrated over a fixed grid. A penalty worth about one test keeps the scale off zero and the
    degrees of freedom off their limits, so there is always a peak to find.
    """

    def __init__(self, sample: Sample, *, trend: bool = False) -> None:
        self._sample, self._trend = sample, trend
        error = np.sqrt(sample.variance)
        reach = max(sample.reach, np.abs(sample.estimate / error).max() if trend else 0)
        self._logs = np.arange(np.log(sample.variance.min()) - 8, 2 * np.log(reach) + 6, _STEP)
        self._variances = np.exp(self._logs)[:, None]
        # A typical test's distance from the centre.
        sizes = np.log(sample.estimate**2 + sample.variance)
        self.stride = float(np.exp(sample.weight @ sizes / 2))
        # Each parameter moves one quantity of each test's prior, in proportion to a covariate.
        ones = np.ones(len(error))
        covariates = [ones, ones, self.stride * ones, self.stride * (error - 1), 2 * np.log(error)]
        self._moves = np.array([0, 1, 2, 2, 3][: 5 if trend else 3])
        self._covariates = np.array(covariates[: len(self._moves)])
        self._weighted = self._covariates * sample.weight
        self._products = self._weighted[:, None] * self._covariates
        self._precision = 1 / (self._variances + sample.variance)

    def maximum(self) -> tuple[Floats, Floats]:
        """Return the peak, and the standard errors that its curvature gives."""
        start = np.array([2 * np.log(self.stride) - 1.5, -2.0, 0.0, *_TREND])
        point, variances = _newton(self, start[: len(self._moves)])
        return point, np.sqrt(variances / self._sample.size)

    def prior(self, point: Floats, mean: float) -> tuple[Mixture, Mixture]:
        """Return the components on the grid, and those beyond it."""
        logs = np.append(self._logs, self._logs[-1] + np.cumsum(_TAIL_STEPS))
        shares = _shares(logs, point[0], degrees_of_freedom(point[1]), least=-550)
        shares[len(self._logs) :] *= _TAIL_STEPS / _STEP
        index = np.arange(len(logs))
        inside = (index < len(self._logs)) & (shares > 1e-60)
        body, tail = (
            Mixture(np.full(part.sum(), mean), np.exp(logs[part]), shares[part])
            for part in (inside, index > index[inside][-1])
        )
        return body, tail

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Return the value, the gradient and the Hessian."""
        value, gradients, hessians = self._of_each_test(point)
        moves, weighted = self._moves, self._weighted
        gradient = np.einsum("pi,pi->p", gradients[moves], weighted)
        hessian = np.einsum("pqi,pqi->pq", hessians[moves[:, None], moves], self._products)

        small, tails = np.log(self._sample.variance.min()) - point[0], point[1]
        away = point[3:] - _TREND[: len(point) - 3]
        precision = _TREND_PRECISION[: len(away)]
        penalty = np.logaddexp(0, [small, tails, -tails]).sum() + precision @ away**2
        slope = [-1 / (1 + np.exp(-small)), np.tanh(tails / 2), 0, *(2 * precision * away)]
        curvature = [-slope[0] * (1 + slope[0]), (1 - slope[1] ** 2) / 2, 0, *(2 * precision)]
        share = 1 / (2 * self._sample.size)
        return (
            float(self._sample.weight @ value - share * penalty),
            gradient - share * np.array(slope),
            hessian - share * np.diag(curvature),
        )

    def _of_each_test(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Return log-likelihoods, with derivatives in (log scale², tails, location, log stretch²).

        The derivatives are posterior moments of those within each component (Louis's identity).
        """
        sample, df = self._sample, degrees_of_freedom(point[1])
        gap = sample.estimate - point[2:4] @ self._covariates[2:4]
        precision = self._precision
        if self._trend:
            stretch = np.exp(point[4] * self._covariates[4])
            precision = 1 / (self._variances * stretch + sample.variance)
        shares = _shares(self._logs, point[0], df)
        posterior = relative_density(gap, precision) * shares[:, None]
        marginal = posterior.sum(axis=0)
        posterior /= marginal

        # The shares' scores are the same for every test.
        ratio = np.exp(np.minimum(point[0] - self._logs, 50))
        rate = (df - LEAST_DF) * (MOST_DF - df) / (MOST_DF - LEAST_DF)
        own = -0.5 * np.array([df * ratio, rate * (self._logs + ratio)])
        own -= (own @ shares)[:, None]
        mixed = -0.5 * rate * ratio
        second = own[:, None] * own + [[own[0], mixed], [mixed, -np.tanh(point[1] / 2) * own[1]]]
        second -= (second @ shares)[..., None]

        pull = gap * precision
        scores, curvatures = [pull], {(2, 2): -precision}
        if self._trend:
            explained, surprise = 1 - sample.variance * precision, gap * pull
            scores.append(explained * (surprise - 1) / 2)
            curvatures[2, 3] = -pull * explained
            curvatures[3, 3] = scores[1] * (1 - explained) - explained**2 * surprise / 2
        weighted = [posterior * score for score in scores]
        gradients = np.vstack([own @ posterior, *(part.sum(axis=0) for part in weighted)])
        moments = np.empty((len(gradients), *gradients.shape))
        moments[:2, :2] = second @ posterior
        for j, part in enumerate(weighted, 2):
            moments[:2, j] = moments[j, :2] = own @ part
        for (j, k), curvature in curvatures.items():
            within = scores[j - 2] * scores[k - 2] + curvature
            moments[j, k] = moments[k, j] = np.einsum("ki,ki->i", posterior, within)
        value = np.log(marginal) - gap * pull[-1] / 2
        return value, gradients, moments - gradients[:, None] * gradients


def _shares(logs: Floats, log_square: float, df: float, least: float = -300) -> Floats:
    """The inverse-gamma density of the log variance, on an even grid.

    Its log stays above ``least``, so that it outweighs a density that was kept from underflow.
    """
    exponent = -df / 2 * (logs + np.exp(np.minimum(log_square - logs, 50)))
    shares: Floats = np.exp(np.maximum(exponent - exponent.max(), least))
    return shares / float(shares.sum())


def _newton(
    objective: Callable[[Floats], tuple[float, Floats, Floats]], point: Floats
) -> tuple[Floats, Floats]:
    """Climb by Newton's method, with short steps that are halved until they gain.

    Return the peak, and the diagonal of the inverse curvature there.
    Importing ``scipy.optimize`` would take longer than all the fits of a usual run.
    """
    value, gradient, hessian = objective(point)
    for _ in range(100):
        curvatures, axes = np.linalg.eigh(hessian)
        inverse = axes / np.maximum(np.abs(curvatures), 1e-12) @ axes.T
        step = inverse @ gradient
        length = np.abs(step).max()
        if length < 1e-6:  # convergence is quadratic, so this step leaves an error near 1e-12
            return point + step, np.diag(inverse)
        step /= max(length / 2, 1)
        for _ in range(30):
            reached, gradient, hessian = objective(point + step)
            if reached >= value - 1e-13 * (1 + abs(value)):
                break
            step /= 2
        point, value = point + step, reached
    return point, np.diag(inverse)
