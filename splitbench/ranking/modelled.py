"""Scores under a fitted distribution of effects, for tests that stopped on their results.

Splitting such a test is invalid, but its likelihood is as it would have been at a fixed horizon.
So each methodology is scored on made-up fixed-horizon tests of the sizes that the corpus has, and
those scores are averaged over the fitted distribution.
"""

from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.corpus.tests import Tests
from splitbench.inference.deconvolution import Deconvolution
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.pipeline import FittedPipeline
from splitbench.scoring.scorer import Scorer
from splitbench.splitting.normal import Normal
from splitbench.splitting.splitter import Splitter
from splitbench.storage import keys

#: How many tests stand for the corpus's sizes; and for its context too, where it has any.
_STRATA, _WITH_CONTEXT = 12, 48
#: Made-up estimates are this many standard errors apart, and reach this many steps each way.
_SPACING, _STEPS = 0.25, 22
_GOLDEN, _NODES = (5**0.5 - 1) / 2, 128


@attrs.frozen(eq=False)
class _Lattice:
    """Made-up tests that cover every outcome of every effect, in each stratum of sizes.

    Attributes
    ----------
    stratum, share
        Each real test's stratum, and each stratum's share of the weight.
    chances
        For each stratum, the chance of each of its outcomes (columns) given each effect (rows).
    """

    tests: Tests
    stratum: Integers
    share: Floats
    chances: list[Floats]

    @classmethod
    def of(cls, tests: Tests, effects: Floats) -> Self:
        order = np.lexsort((tests.key, tests.variance))
        count = _WITH_CONTEXT if tests.context else _STRATA
        # Strata hold equal weights of standard error, so the few noisy tests get theirs.
        size = np.cumsum((tests.weight * np.sqrt(tests.variance))[order])
        cuts = np.minimum(size / size[-1] * count, count - 1).astype(int)
        stratum = np.empty(len(tests), dtype=np.int64)
        _, first, stratum[order], members = np.unique(cuts, True, True, True)
        weight = np.bincount(stratum, tests.weight)
        variance = np.bincount(stratum, tests.weight * tests.variance) / weight
        outcomes, chances = [], []
        # Each stratum's lattice is shifted, so that no threshold falls alike on all of them.
        for index, z in enumerate(effects / np.sqrt(variance)[:, None]):
            near = np.round(z / _SPACING)[:, None] + np.arange(-_STEPS, _STEPS + 1)
            outcomes.append((np.unique(near) + index * _GOLDEN % 1) * _SPACING)
            chances.append(special.softmax(-((outcomes[-1] - z[:, None]) ** 2) / 2, axis=1))
        of = np.repeat(np.arange(len(outcomes)), [len(own) for own in outcomes])
        made_up = tests.take(order[first + members // 2][of])
        made_up = attrs.evolve(
            made_up,
            estimate=np.concatenate(outcomes) * np.sqrt(variance[of]),
            variance=variance[of],
            experiment=np.arange(len(of)),
            key=keys.mix(made_up.key, np.arange(len(of), dtype=np.uint64)),
        )
        return cls(made_up, stratum, weight / weight.sum(), chances)

    def expected(self, scores: Floats) -> Floats:
        """From the made-up tests' scores, the performance in each stratum at each effect."""
        parts = np.split(scores, np.cumsum([own.shape[1] for own in self.chances])[:-1])
        return np.array([own @ part for own, part in zip(self.chances, parts, strict=True)])


@attrs.frozen(eq=False)
class EffectsModel:
    """Gives each test a score: its influence on a methodology's performance under the model."""

    weight: Floats
    effects: Deconvolution
    lattice: _Lattice

    @classmethod
    def fit(cls, tests: Tests) -> Self:
        effects = Deconvolution.fit(tests.estimate, tests.variance)
        return cls(tests.weight, effects, _Lattice.of(tests, effects.effects))

    def fill(
        self,
        found: Mapping[tuple[FittedPipeline, Scorer], Floats],
        where: Array | slice,
        splitter: Splitter,
        alpha: float,
        evaluation: Evaluation,
    ) -> None:
        """Write the scores of the tests at ``where`` into ``found``."""
        lattice, runners = self.lattice, list(dict.fromkeys(fitted for fitted, _ in found))
        fine = Normal(rungs=splitter.ladder, looks=splitter.looks, nodes=_NODES)
        for key, scores in evaluation.score_block(lattice.tests, fine, alpha, runners).items():
            expected = lattice.expected(scores)
            by_size = expected @ self.effects.shares
            influence = self.effects.scores((lattice.share @ expected)[None])[0]
            influence -= lattice.share @ by_size
            # Every test informs the fit alike, whatever its weight on the board.
            influence *= self.weight.mean() / self.weight
            found[key][:] = (by_size[lattice.stratum] + influence)[where]
