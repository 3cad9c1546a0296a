"""Empirical Bayes with a prior of any shape."""

import numpy as np

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.mixture import Mixture, Posterior, relative_density
from splitbench_plugins.fitted.sample import Sample

_GRID = 80
_FINAL_GAP = 1e-14
#: For an effect unlike any seen: standard deviations, in units of the history's reach, and shares.
_WIDE = np.array([1.0, 10.0, 1000.0])
_WIDE_SHARES = np.array([0.8, 0.15, 0.05])


@sb.estimator
class Npmle:
    """The posterior mean under a prior of any shape: the nonparametric maximum likelihood mixture.

    This is Kiefer and Wolfowitz's estimator on a grid. Each grid point is blurred by half its
    spacing, so that a precise test is not pulled onto the grid. One test's worth of the prior is
    spread widely, so that an effect beyond all earlier ones is not cut down to their size.

    Attributes
    ----------
    prior
        The fitted mixture, with arrays ``means``, ``variances`` and ``shares``.
    """

    def fit(self, history: sb.History) -> None:
        sample = Sample.of(history)
        cells = sample.pooled()
        means, variances = _grid(cells)
        precision = 1 / (variances[:, None] + cells.variance)
        density = relative_density(cells.estimate - means[:, None], precision)
        shares = most_likely_shares(density, cells.weight)
        used = shares > 0
        prior = Mixture(
            np.append(means[used], np.zeros(len(_WIDE))),
            np.append(variances[used], (_WIDE * sample.reach) ** 2),
            np.append(shares[used] * sample.size, _WIDE_SHARES) / (sample.size + 1),
        )
        self._posterior = Posterior(prior, sample)
        self.prior = Mixture(
            sample.centre + sample.unit * prior.means,
            sample.unit**2 * prior.variances,
            prior.shares,
        )

    def __call__(self, split: sb.Split) -> sb.Estimate:
        return self._posterior(split)


def _grid(sample: Sample) -> tuple[Floats, Floats]:
    """Return means that span the tests, closest together near the centre, and their variances."""
    fine = 2 / (sample.weight @ sample.variance**-0.5)
    ends = np.arcsinh(np.array([sample.estimate.min(), sample.estimate.max()]) / fine)
    places, step = np.linspace(ends[0] - 0.05, ends[1] + 0.05, _GRID, retstep=True)
    return fine * np.sinh(places), (fine * np.cosh(places) * step / 2) ** 2


def most_likely_shares(density: Floats, weight: Floats) -> Floats:
    """Return the shares that maximise ``weight @ log(shares @ density)``; ``weight`` sums to 1.

    The problem is convex. It is solved by a primal-dual interior-point method, as Koenker and
    Mizera advise, with Mehrotra's predictor and corrector. Subtracting the sum of the shares from
    the objective makes them add up to 1 at the optimum, so only their signs need constraints.
    """
    count = len(density)
    shares, slack = np.full(count, 1 / count), np.ones(count)
    root = np.sqrt(weight)
    for _ in range(200):
        scaled = density * (root / (shares @ density))
        gradient = scaled @ root - 1
        gap = shares @ slack / count
        if gap < 1.001 * _FINAL_GAP and np.abs(gradient + slack).max() < 1e-12:
            break
        system = scaled @ scaled.T + np.diag(slack / shares)
        move = np.linalg.solve(system, gradient)
        slack_move = -slack - slack / shares * move
        length = min(_room(shares, move), _room(slack, slack_move))
        hoped = (shares + length * move) @ (slack + length * slack_move) / count
        target = max(gap * (hoped / gap) ** 3, gap / 100, _FINAL_GAP)
        push = (target - (target > _FINAL_GAP) * length * move * slack_move) / shares
        move = np.linalg.solve(system, gradient + push)
        slack_move = push - slack - slack / shares * move
        shares = shares + _room(shares, move) * move
        slack = slack + _room(slack, slack_move) * slack_move
    shares[shares < slack] = 0
    shares /= shares.sum()
    return shares


def _room(values: Floats, move: Floats) -> float:
    """Return the longest part of ``move`` that leaves ``values`` safely positive."""
    return 1 / max(float((-move / values).max()) / 0.99, 1)
