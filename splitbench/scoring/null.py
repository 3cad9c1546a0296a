"""How much rules' mean scores would vary if every effect were zero.

A rule that rarely launches shows too few events to estimate its own variance, so this is the
least that its interval assumes.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.corpus.tests import Tests, run_members
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.scoring.scorer import Scorer
from splitbench.splitting.joint import correlate, is_scalar, random_vectors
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
    """Return the row of F for each rule and scorer. A rule that reads units itself has none."""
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
    coarse = splitter.approximation()
    per_test = np.repeat(stands_for, np.diff(sample.decision_starts, append=len(sample)))
    for index in coarse.blocks(sample):
        block = sample.take(index)
        if is_scalar(block):
            probability = np.exp(-(_Z_SCORES**2) / 2)
            probability /= probability.sum()
            estimates = np.outer(_Z_SCORES, np.sqrt(block.variance))
        else:
            z, probability = random_vectors(block, _VECTORS, seed=1)
            estimates = correlate(block.as_experiments().joint_covariance, z)
        imagined = block.copies(estimates.reshape(-1, len(block.metrics)))
        yield NullBlock(imagined, coarse, probability, per_test[index][block.decision_starts])
