"""Split summaries without their units, by proposition 1 of Kessler, McQueen and Rokkanen.

With λ = (1 − α)/α and z standard normal, training = δ̂ + τ√λ·z and proxy = δ̂ − τ·z/√λ are
independent, and distributed as the two parts of a random partition would be.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, Self

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats, Keys
from splitbench.contract.views import Proxy, Split
from splitbench.corpus.tests import Tests
from splitbench.splitting.layout import repeated, tiled
from splitbench.splitting.splitter import Piece, Splitter, extrapolation
from splitbench.storage import keys

USUAL_NODES, MOST_NODES = 32, 1024
#: Even these few are more precise than 30 random draws, and right in expectation.
FEWEST_NODES = 12
#: The nodes that a smooth methodology needs: at one α, and on the full sample's wider grid.
_SMOOTH, _SMOOTH_SHARED = 13, 26


def nodes_for(tests: int) -> int:
    """More nodes for fewer tests, where one test's error of integration does not average out."""
    if tests >= 250_000:
        return FEWEST_NODES
    return min(max(1 << int(math.log2(2**20 / tests)), 16), MOST_NODES)


def _least_nodes(noise: float) -> int:
    """The test's own noise must blur the gaps between nodes, which grow with λ."""
    return math.ceil(8 * math.sqrt(1 + noise))


@functools.lru_cache(maxsize=64)
def gaussian_nodes(count: int, variance: float = 1.0) -> tuple[Floats, Floats]:
    """Evenly spaced points, and Gaussian weights with exactly this variance of at most 1."""
    reach = min(max(4.6 + 0.3 * math.log2(count / 16), 4.6), 5.5)
    points = np.linspace(-reach, reach, count)
    squares = points**2
    weights = np.exp(-squares / (2 * variance))
    # A slight tilt makes up for the cut tails, so that linear estimators are scored exactly.
    moments = [weights @ squares**power for power in range(3)]
    flat, tilt = np.linalg.solve([moments[:2], moments[1:]], [1.0, variance])
    return points, weights * (flat + tilt * squares)


@functools.lru_cache(maxsize=64)
def _paired_nodes(count: int, variance: float = 1.0) -> tuple[Floats, Floats]:
    """The points of two quadratures that differ by one node, and a row of weights for each."""
    (first, one), (second, other) = (gaussian_nodes(n, variance) for n in (count, count + 1))
    return np.append(first, second), np.block([[one, 0 * other], [0 * one, other]])


def normal_draws(test_keys: Keys, count: int, seed: int) -> Floats:
    """``count`` standard normal draws for each key, along a new first axis."""
    salts = np.arange(count).reshape(-1, *[1] * test_keys.ndim).astype(np.uint64)
    draws: Floats = special.ndtri(keys.uniform(keys.mix(keys.mix(test_keys, seed), salts)))
    return draws


@attrs.frozen(kw_only=True)
class Normal(Splitter):
    """Integrates over z at ``nodes`` fixed points, or at ``draws`` random ones if that is set.

    If it is ``adaptive``, methodologies that need fewer nodes get fewer. The full sample's grid is
    shared by several α, so it has at least ``fewest_shared``. ``twice`` is set by ``paired``.
    """

    assumes_normality = True

    rungs: tuple[float, ...] = attrs.field(converter=tuple[float, ...])
    nodes: int = USUAL_NODES
    draws: int | None = None
    seed: int = 0
    error_factor: float = 1.0
    adaptive: bool = False
    fewest_shared: int = USUAL_NODES
    twice: bool = False

    @property
    def replicates(self) -> int:
        return self.draws or self.nodes * (1 + self.twice)

    @property
    def ladder(self) -> tuple[float, ...]:
        return self.rungs

    def describe(self) -> dict[str, Any]:
        points = {"draws": self.draws, "seed": self.seed} if self.draws else {"nodes": self.nodes}
        points |= {"adaptive": True} if self.adaptive else {}
        return {"method": next(iter(points)), **points, "ladder": self.rungs, **super().describe()}

    def with_errors(self, factor: float) -> Self:
        return attrs.evolve(self, error_factor=factor)

    def coarse(self, alpha: float, level: int = 0) -> Self:
        fewest = _SMOOTH_SHARED if alpha == 1 else max(_SMOOTH, _least_nodes(1 / alpha - 1))
        return attrs.evolve(self, nodes=fewest * 3**level, fewest_shared=fewest, adaptive=False)

    def paired(self, alpha: float, level: int = 0) -> Self | None:
        if self.adaptive and self.nodes >= 4 * (coarse := self.coarse(alpha, level)).nodes:
            return attrs.evolve(coarse, twice=True)
        return None

    def lattice(self, alpha: float) -> tuple[float, float]:
        """The origin and step of z-scores that follow any score, which the split has smoothed.

        The step ends on a quarter of the nodes' spacing, so four neighbours' errors at a threshold
        cancel. The origin keeps nodes off zero, where rounding would decide who is launched.
        """
        shares = self.rungs if alpha == 1 else [alpha]
        spreads = [self.error_factor * math.sqrt(1 / share - 1) for share in shares]
        gap = max(spreads) * float(np.diff(gaussian_nodes(self.nodes)[0][:2])[0])
        return gap / 8, gap * (math.floor(min(*spreads, 0.5) / (3 * gap)) + 1 / 4)

    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        noise = (1 - alpha) / alpha
        z, weights = self._points(tests, noise)
        shift = z * self._true_error(tests, noise)
        proxy = self._proxy(tests, shift, alpha)
        yield Piece(self._training(tests, shift, alpha), [(proxy, weights)])

    def split_full(self, tests: Tests) -> Iterator[Piece]:
        if self.draws:
            yield from super().split_full(tests)
            return
        # One grid serves every rung, so each methodology is called once instead of once a rung.
        noises = [(1 - alpha) / alpha for alpha in self.rungs]
        widest, count = max(noises), max(self.nodes, self.fewest_shared)
        shift = self._nodes(count)[0][:, None] * self._true_error(tests, widest)
        proxies = [
            (self._proxy(tests, shift, alpha), factor * self._nodes(count, at / widest)[1])
            for alpha, at, factor in zip(self.rungs, noises, extrapolation(self.rungs), strict=True)
        ]
        yield Piece(self._training(tests, shift, 1.0), proxies)

    def _points(self, tests: Tests, noise: float) -> tuple[Floats, Floats]:
        if self.draws:
            return normal_draws(tests.key, self.draws, self.seed), np.full(
                self.draws, 1 / self.draws
            )
        points, weights = self._nodes(max(self.nodes, _least_nodes(noise)))
        return points[:, None], weights

    def _nodes(self, count: int, variance: float = 1.0) -> tuple[Floats, Floats]:
        return (_paired_nodes if self.twice else gaussian_nodes)(count, variance)

    def _true_error(self, tests: Tests, noise: float) -> Floats:
        error: Floats = np.sqrt(tests.variance * (noise * self.error_factor**2))
        return error

    def _training(self, tests: Tests, shift: Floats, share: float) -> Split:
        count = len(shift)
        return Split(
            (tests.estimate + shift).ravel(),
            tiled(tests.variance / share, count),
            context=repeated(tests.context, count),
            sizes=repeated(tests.sizes, count, share),
            share=share,
        )

    def _proxy(self, tests: Tests, shift: Floats, alpha: float) -> Proxy:
        estimate = shift * (-alpha / (1 - alpha))
        estimate += tests.estimate
        variance = tests.variance * (self.error_factor**2 / (1 - alpha))
        return Proxy(estimate.ravel(), tiled(variance, len(shift)))
