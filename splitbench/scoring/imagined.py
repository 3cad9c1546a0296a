"""Score methodologies on made-up copies of some tests, for what their scores alone cannot show.

Moved beyond every z-score that was seen, copies show what an unseen experiment could cost. Redrawn
around their own estimates, they are a parametric bootstrap of the noise with true effects held
fixed. With larger errors than were reported, they show how far a result leans on those.
"""

import math
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.chunks import by_chunk
from splitbench.corpus.tests import Tests
from splitbench.policy import REDRAW_SHARE, SMALL_CORPUS
from splitbench.reduction.replay import Folds
from splitbench.scoring.crossfit import Fold
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.pipeline import FittedPipeline
from splitbench.scoring.sampling import Sample
from splitbench.scoring.scorer import Scorer
from splitbench.scoring.scores import Imagined
from splitbench.scoring.z_grid import by_effect, effect_shares, z_grid
from splitbench.splitting.joint import correlate, is_scalar, random_vectors
from splitbench.splitting.normal import Normal
from splitbench.splitting.splitter import Splitter

#: How many decisions stand for the corpus: for an unseen experiment, and for the rest.
_FEW, _MANY = 24, 160
#: In a large corpus an unseen experiment counts for little, so a rougher figure will do.
_FEWER = 8
#: Tests are spread over this range of z-scores, so that errors of integration average out.
_DITHER = 0.1
_REDRAWN_Z = np.linspace(-3.5, 3.5, 11)
_REDRAWS = 32

Rows: TypeAlias = dict[tuple[str, Scorer], Floats]


def _dependence(tests: Tests, index: Integers) -> Floats:
    """1 + Σ|ρ| over an experiment's other decisions: the most that they multiply one's variance.

    Functions of two normal estimates correlate no more than the estimates do (Gebelein's
    inequality). Their correlation is known where they share one control, and else counts as 1.
    """
    starts, control = tests.starts, tests.control_variance
    if len(starts) == len(tests):
        return np.ones(len(index))
    experiment = np.searchsorted(starts, index, side="right") - 1
    most: Floats = np.add.reduceat(1 / tests.arms, starts)[experiment]
    if control is None or tests.turns is not None or tests.arms.max() > 1:
        return most
    shared = np.minimum.reduceat(control, starts) == np.maximum.reduceat(control, starts)
    root = np.sqrt(control / tests.variance)
    others = np.add.reduceat(root, starts)[experiment] - root[index]
    return np.where(shared[experiment], 1 + root[index] * others, most)


@attrs.frozen(eq=False, slots=False)
class MadeUpTests:
    """Scores made-up tests. A methodology that fails on them loses its ``Imagined``, and no more.

    Attributes
    ----------
    on_all, folds
        Every methodology, fitted on all experiments; and the folds, if there is any fitting.
    """

    tests: Tests
    splitter: Splitter
    evaluation: Evaluation
    on_all: Sequence[FittedPipeline]
    folds: Sequence[Fold]

    def imagine(
        self, alphas: Sequence[float], hindsight: bool
    ) -> dict[float, dict[tuple[str, Scorer], Imagined]]:
        """Return what is found at each α. Only the first has more than the unseen experiments."""
        pool, z = Sample.of(self.tests), z_grid(self.tests)
        count = _FEW if len(self.tests.starts) <= SMALL_CORPUS else _FEWER
        many, few = pool.thinned(_MANY, pool.tests.z), pool.thinned(count, pool.tests.variance)
        rounded = np.append(many.tests.z, z).astype(np.float32)
        design = zlib.crc32(many.tests.key.tobytes() + rounded.tobytes())
        found = {
            alpha: {
                key: Imagined(design=design, unseen=by_effect(row))
                for key, row in self._means(few, alpha, z).items()
            }
            for alpha in alphas
        }
        first, main = alphas[0], found[alphas[0]]
        plain, noisier = (self._means(many, first, None, f) for f in (1.0, math.sqrt(2)))
        redrawn, centred_on = self._redrawn(many, first) if hindsight else ({}, {})
        for key in main.keys() & plain.keys() & noisier.keys():
            slope = float(noisier[key][0] - plain[key][0])
            main[key] = attrs.evolve(main[key], error_slope=slope)
        for key in main.keys() & redrawn.keys():
            sampled = centred_on[key] if len(many.tests) < len(self.tests) else np.empty(0)
            main[key] = attrs.evolve(main[key], redrawn=redrawn[key], sampled=sampled)
        rules = [key for key in main if key[1].output.decides]
        if rules and (chance := effect_shares(self.tests, first)) is not None:
            for key in rules:
                smoothed = float(main[key].unseen[-len(chance) :] @ chance)
                main[key] = attrs.evolve(main[key], smoothed=smoothed)
        return found

    def _means(self, sample: Sample, alpha: float, z: Floats | None, factor: float = 1.0) -> Rows:
        """The mean scores with every z-score as it is, or at each of ``z`` in turn."""
        parts: list[Rows] = []
        splitter: Splitter
        for block in self._blocks(sample):
            tests = block.tests
            shift = np.zeros((1 if z is None else len(z), len(tests), len(tests.metrics)))
            if z is not None:
                dither = _DITHER * (tests.experiment * (5**0.5 - 1) / 2 % 1 - 0.5)
                shift[..., 0] = (z[:, None] + dither) * np.sqrt(tests.variance) - tests.estimate
            if isinstance(self.splitter, Folds):
                copies, splitter = self.splitter.moved(tests, alpha, shift[..., 0], factor)
            else:
                copies = _moved(tests, shift)
                splitter = self.splitter.approximation().with_errors(factor) or self.splitter
            found = self._parts(block, copies, splitter, alpha, self.on_all)
            parts.append({key: part @ block.stands_for for key, part in found.items()})
        # The sample's own total of weights makes a score that is constant come out exactly.
        tests = sample.tests
        share = sample.stands_for @ (tests.weight / tests.arms) / self.total_weight
        return {key: np.sum(rows, axis=0) / share for key, rows in _in_all(parts)}

    def _redrawn(self, sample: Sample, alpha: float) -> tuple[Rows, Rows]:
        """Each methodology's deviation in each redraw of each decision, and its mean over those."""
        fixed = [fitted for fitted in self.on_all if not fitted.pipeline.fits]
        parts, centres = [], []
        for block in self._blocks(sample):
            copies, splitter, probability = self._redraws(block.tests, alpha)
            found = self._parts(block, copies, splitter, alpha, fixed)
            # Each test is scored by the fit that has not seen it, as on the board.
            learned: Rows = {}
            for fold in self.folds:
                learners = [fitted for fitted in fold.unseen.values() if fitted.pipeline.fits]
                if fold.index is not None and (own := np.isin(block.index, fold.index)).any():
                    subset = copies.take(np.tile(own, len(probability)))
                    scored = self._parts(block.take(own), subset, splitter, alpha, learners)
                    for key, part in scored.items():
                        blank = np.full((len(probability), len(own)), np.nan)
                        learned.setdefault(key, blank)[:, own] = part
            starts = block.tests.decision_starts
            factor = block.stands_for[starts] * _dependence(self.tests, block.index[starts])
            spread = np.sqrt(np.outer(probability, factor)) / REDRAW_SHARE
            totals = {key: np.add.reduceat(p, starts, 1) for key, p in (found | learned).items()}
            parts.append({k: ((t - probability @ t) * spread).ravel() for k, t in totals.items()})
            centres.append({k: probability @ t * np.sqrt(factor) for k, t in totals.items()})
        return _joined(parts), _joined(centres)

    def _redraws(self, tests: Tests, alpha: float) -> tuple[Tests, Splitter, Floats]:
        """Copies of a block with fresh noise, their splitter, and each copy's probability."""
        splitter = self.splitter
        if isinstance(splitter, Folds):
            copies, splitter = splitter.redrawn(tests, alpha, _REDRAWS, REDRAW_SHARE)
            count = len(copies) // len(tests)
            return copies, splitter, np.full(count, 1 / count)
        if is_scalar(tests):
            probability = special.softmax(-(_REDRAWN_Z**2) / 2)
            shift: Floats = np.outer(_REDRAWN_Z, np.sqrt(tests.variance))
        else:
            z, probability = random_vectors(tests, _REDRAWS, seed=1)
            shift = correlate(tests.as_experiments().joint_covariance, z)
        # Random splits add noise of their own, which copies have too.
        if isinstance(splitter, Normal) and splitter.draws:
            splitter = attrs.evolve(splitter, draws=min(splitter.draws, 4 * _REDRAWS))
        else:
            splitter = splitter.approximation()
        shift = REDRAW_SHARE * shift.reshape(len(probability), len(tests), -1)
        return _moved(tests, shift), splitter, probability

    def _blocks(self, sample: Sample) -> Iterator[Sample]:
        return map(sample.take, self.splitter.approximation().blocks(sample.tests))

    def _parts(
        self,
        block: Sample,
        copies: Tests,
        splitter: Splitter,
        alpha: float,
        runners: Sequence[FittedPipeline],
    ) -> Rows:
        """Each copy's part of the mean score, copies × tests."""
        weight, arms = block.tests.weight / self.total_weight, block.tests.arms
        found: dict[tuple[FittedPipeline, Scorer], Floats] = {}
        for smooth, each in ((False, splitter), (True, splitter.coarse(alpha))):
            own = [
                f for f in runners if (self.evaluation.level.get(f.pipeline.label) == 0) == smooth
            ]
            found |= self.evaluation.score_block(copies, each, alpha, own) if own else {}
        return {
            (fitted.pipeline.label, scorer): scores.reshape(-1, len(weight))
            * (weight if scorer.output.decides else weight / arms)
            for (fitted, scorer), scores in found.items()
        }

    @cached_property
    def total_weight(self) -> float:
        return float(
            by_chunk(lambda w, arms: (w / arms).sum(), self.tests.weight, self.tests.arms).sum()
        )


def _in_all(parts: Sequence[Rows]) -> Iterator[tuple[tuple[str, Scorer], list[Floats]]]:
    for key in parts[0]:
        if all(key in part for part in parts):
            yield key, [part[key] for part in parts]


def _joined(parts: Sequence[Rows]) -> Rows:
    return {key: np.concatenate(rows) for key, rows in _in_all(parts)}


def _moved(tests: Tests, shift: Floats) -> Tests:
    """One copy of the tests for each row of ``shift``, which is copies × tests × metrics."""
    estimates = tests.as_experiments().estimates.reshape(shift.shape[1:]) + shift
    return tests.copies(estimates.reshape(-1, shift.shape[2]))
