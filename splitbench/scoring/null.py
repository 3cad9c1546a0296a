"""How much rules' mean scores would vary if every effect were zero.

A rule that rarely launches shows too few events to estimate its own variance, so this is the
least that its interval assumes.
"""

from collections.abc import Iterator, Sequence
from typing import cast

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.corpus.multi_arm import MultiArmTests
from splitbench.corpus.tests import Tests, run_members
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.scoring.scorer import Scorer
from splitbench.splitting.joint import Joint, correlate, covariance_of, is_scalar, random_vectors
from splitbench.splitting.normal import Normal
from splitbench.splitting.splitter import Splitter
from splitbench.storage import keys

_DECISIONS = 24
_Z_SCORES = np.linspace(-6, 6, 41)
_VECTORS = 96


@attrs.frozen(eq=False)
class NullBlock:
    """X imagined outcomes, with their probabilities, of each of D decisions that stand for many."""

    tests: Tests
    splitter: Splitter
    probability: Floats
    stands_for: Floats

    def factor(self, scores: Floats) -> Floats:
        """From M × T scores of ``tests``, the F whose FFᵀ is the covariance of their sums."""
        shape = (len(scores), len(self.probability), len(self.stands_for), -1)
        totals = (scores * self.tests.weight).reshape(shape).sum(axis=-1)
        totals -= np.einsum("mxd,x->md", totals, self.probability)[:, None]
        spread: Floats = totals * np.sqrt(np.outer(self.probability, self.stands_for))
        return spread.reshape(len(scores), -1)


def null_factors(
    blocks: Sequence[NullBlock],
    alpha: float,
    rules: Sequence[FittedPipeline],
    evaluation: Evaluation,
) -> dict[tuple[str, Scorer], Floats]:
    """Return the row of F for each rule and judge. A rule that reads units itself has none."""
    # These inputs are made up, so a failure on them costs a rule its floor and nothing more.
    aside = Evaluation(evaluation.scorers, evaluation.timeout)
    runners = [_without_reducer(fitted) for fitted in rules if fitted.functions[-1] is not None]
    found = [aside.score_block(block.tests, block.splitter, alpha, runners) for block in blocks]
    return {
        (fitted.pipeline.label, scorer): np.concatenate(
            [b.factor(s[fitted, scorer][None])[0] for b, s in zip(blocks, found, strict=True)]
        )
        for fitted in runners
        for scorer in evaluation.scorers
        if all((fitted, scorer) in scores for scores in found)
    }


def _without_reducer(fitted: FittedPipeline) -> FittedPipeline:
    """Made-up tests have no units, so the plain estimate stands in for the reducer's."""
    pipeline = fitted.pipeline
    if pipeline.reducer is None:
        return fitted
    return FittedPipeline(Pipeline(pipeline.label, pipeline.steps[1:]), fitted.functions[1:])


def null_blocks(tests: Tests, splitter: Splitter) -> Iterator[NullBlock]:
    """Sample decisions in proportion to their noise, and imagine their outcomes under no effect."""
    starts = tests.decision_starts
    noise = np.add.reduceat(tests.weight**2 * tests.variance, starts)
    priority = noise / keys.uniform(keys.mix(tests.key[starts], _DECISIONS))
    chosen, threshold = np.flatnonzero(noise > 0), 0.0
    if len(chosen) > _DECISIONS:
        threshold = np.partition(priority, -_DECISIONS - 1)[-_DECISIONS - 1]
        chosen = np.argpartition(priority, -_DECISIONS)[-_DECISIONS:]
    chosen = chosen[np.argsort(tests.key[starts[chosen]], kind="stable")]
    stands_for = np.maximum(threshold / noise[chosen], 1.0)
    stands_for *= noise.sum() / (stands_for @ noise[chosen])
    sample = tests.take(run_members(starts, len(tests), chosen))
    if not isinstance(tests, MultiArmTests):
        yield _on_grid(sample, Normal(rungs=splitter.ladder), stands_for)
        return
    coarse = Joint(rungs=splitter.ladder)
    per_test = np.repeat(stands_for, np.diff(sample.decision_starts, append=len(sample)))
    for index in coarse.blocks(sample):
        block = cast(MultiArmTests, sample.take(index))
        imagine = _on_grid if is_scalar(block) else _at_random
        yield imagine(block, coarse, per_test[index][block.decision_starts])


def _on_grid(tests: Tests, splitter: Splitter, stands_for: Floats) -> NullBlock:
    probability = np.exp(-(_Z_SCORES**2) / 2)
    estimates = np.outer(_Z_SCORES, np.sqrt(tests.variance)).reshape(-1, 1)
    return NullBlock(
        _copies(tests, estimates), splitter, probability / probability.sum(), stands_for
    )


def _at_random(tests: Tests, splitter: Splitter, stands_for: Floats) -> NullBlock:
    contests = cast(MultiArmTests, tests)
    z, probability = random_vectors(contests, _VECTORS, seed=1)
    estimates = correlate(covariance_of(contests), z).reshape(-1, len(contests.metrics))
    return NullBlock(_copies(tests, estimates), splitter, probability, stands_for)


def _copies(tests: Tests, estimates: Array) -> Tests:
    copy, source = np.divmod(np.arange(len(estimates)), len(tests))
    copies = tests.take(source)
    copies = attrs.evolve(
        copies,
        estimate=estimates[:, 0],
        key=keys.mix(copies.key, copy.astype(np.uint64)),
        experiment=copies.experiment + copy * (int(tests.experiment.max()) + 1),
    )
    if isinstance(copies, MultiArmTests):
        contest = copies.contest + copy * (int(copies.contest.max()) + 1)
        return attrs.evolve(copies, estimates=estimates, contest=contest)
    return copies
