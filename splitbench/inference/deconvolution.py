"""The distribution of true effects, fitted without assuming its shape, and means under it.

Optional stopping leaves the likelihood as it is, so this fit holds where sample splitting fails.
It assumes that a test's effect is unrelated to its planned size.
"""

from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.mixtures import mixing_weights

_GRID = 64
_FEW_TESTS = 5_000
#: A cell's width in z and in log variance. It blurs the noise by under 0.1% of its variance.
_CELL = [[0.05], [0.1]]


@attrs.frozen(eq=False)
class Deconvolution:
    """The nonparametric maximum likelihood estimate (NPMLE) of the distribution of effects.

    Attributes
    ----------
    effects, shares
        A grid of K effects that holds zero, and the probability of each.
    cell, weight
        Which of C cells each test is in, and each cell's share of the tests. In a large corpus,
        tests that are nearly alike share a cell.
    ratios
        K × C: each cell's likelihood at each effect, over its fitted marginal likelihood.
        Times ``shares`` it is the cell's posterior.
    """

    effects: Floats
    shares: Floats
    cell: Integers
    weight: Floats
    ratios: Floats

    @classmethod
    def fit(cls, estimate: Floats, variance: Floats) -> Self:
        cell = np.arange(len(estimate))
        if len(cell) > _FEW_TESTS:
            places = np.round([estimate / np.sqrt(variance), np.log(variance)] / np.array(_CELL))
            cell = np.unique(places[0] * 2**20 + places[1], return_inverse=True)[1]
        count = np.bincount(cell)
        estimate, variance = (np.bincount(cell, part) / count for part in (estimate, variance))
        effects = _grid(estimate, variance)
        exponent = np.square(estimate - effects[:, None]) / variance
        exponent -= exponent.min(axis=0)
        density = np.exp(-np.minimum(exponent, 600) / 2)
        weight = count / len(cell)
        shares = mixing_weights(density, weight)
        return cls(effects, shares, cell, weight, density / (shares @ density))

    def scores(self, values: Floats) -> Floats:
        """From M × K ``values`` at each effect, return M × T scores for their means.

        A score is the fitted mean plus the test's influence on it, so that the scores' spread
        gives its standard error. The information matrix is nearly singular, since close effects
        cannot be told apart. A Dirichlet process prior, worth one test, bounds those directions.
        """
        means = (values @ self.shares)[:, None]
        base = (self.ratios / self.ratios.sum(axis=0)) @ self.weight
        spread = np.sqrt(base / 2)
        gradients = spread[:, None] * (self.ratios - (self.ratios @ self.weight)[:, None])
        information = (gradients * self.weight) @ gradients.T + np.eye(len(base)) / len(self.cell)
        slopes = np.linalg.solve(information, ((values - means) * spread).T).T
        found: Floats = (means + slopes @ gradients)[:, self.cell]
        return found


def _grid(estimate: Floats, variance: Floats) -> Floats:
    """Span the estimates, with zero among the points and the closest of them around it."""
    fine = 2 / np.mean(variance**-0.5)
    low, high = np.arcsinh(np.array([min(estimate.min(), -fine), max(estimate.max(), fine)]) / fine)
    step = (high - low) / (_GRID - 2)
    grid: Floats = fine * np.sinh(step * np.arange(np.floor(low / step), np.ceil(high / step) + 1))
    return grid
