"""Algorithm 1 for a whole board at once: fit, split each block once, and score everyone on it."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.contract.outputs import Answer
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.execution.memory import keep_freed_memory
from splitbench.execution.threads import one_blas_thread
from splitbench.scoring.crossfit import Fold, cross_fit
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.imagined import MadeUpTests
from splitbench.scoring.integration import Integral
from splitbench.scoring.one_by_one import with_keys
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.scoring.ratios import linearised
from splitbench.scoring.scorer import Scorer
from splitbench.scoring.scores import ROUNDING, Imagined, Scores
from splitbench.scoring.skew import skew_allowance
from splitbench.splitting.splitter import BLOCK_VALUES, Splitter

#: Tests × rows × conditions, for one metric and segment. Each takes about 16 bytes.
MOST_SCORES = 1_000_000_000


@attrs.frozen
class Condition:
    """What is measured: performance at α, if true standard errors are a factor of the reported."""

    alpha: float
    error_factor: float = 1.0


class Model(Protocol):
    """Scores tests without splitting them."""

    def fill(
        self,
        found: Mapping[tuple[FittedPipeline, Scorer], Floats],
        where: Array | slice,
        splitter: Splitter,
        alpha: float,
        evaluation: Evaluation,
    ) -> None: ...


@attrs.frozen(eq=False)
class BoardScores:
    """One performance function's scores.

    Attributes
    ----------
    scores
        For each condition that the splitter supports.
    launches
        For each rule, each test's probability of launching on its data as they are.
    naive
        For each rule, its weighted total if every estimate were the true effect.
    fits
        For each fitted methodology, its fit on all experiments and then that of each fold.
    """

    scores: Mapping[Condition, Scores]
    launches: Mapping[str, Floats]
    naive: Mapping[str, float]
    skipped: Mapping[str, str]
    failed: Mapping[str, str]
    fits: Mapping[str, Sequence[FittedPipeline]] = attrs.field(factory=dict)


@one_blas_thread()
def score(
    tests: Tests,
    splitter: Splitter,
    pipelines: Sequence[Pipeline],
    scorers: Sequence[Scorer],
    conditions: Sequence[Condition],
    timeout: float | None = guard.DEFAULT_TIMEOUT,
    hindsight: bool = False,
    model: Model | None = None,
) -> list[BoardScores]:
    """Score every pipeline with every scorer of its kind, under every condition.

    ``hindsight`` also measures the scores' noise, under the first condition. With a ``model``,
    scores come from it, and no real test is split.
    """
    keep_freed_memory()
    pipelines = sorted(pipelines, key=lambda pipeline: pipeline.label)
    tests = with_keys(tests, [step for pipeline in pipelines for step in pipeline.steps])
    splitters = {
        condition: varied
        for condition in conditions
        if (varied := splitter.with_errors(condition.error_factor)) is not None
    }
    rows = sum(scorer.takes(p) for p in pipelines for scorer in scorers)
    if (count := rows * len(tests) * len(splitters)) > MOST_SCORES:
        raise InputError(
            f"This run needs {count:,} scores at once, and the limit is {MOST_SCORES:,}. Compare "
            "fewer methodologies, or leave out the full sample, the curve and the sensitivity."
        )
    measures = [*scorers, *(scorer.denominator for scorer in scorers if scorer.denominator)]
    sheets = {
        (condition, scorer): _Sheet.blank(pipelines, scorer, len(tests))
        for condition in splitters
        for scorer in measures
    }
    decisions = {p.label: np.zeros((2, len(tests))) for p in pipelines if p.output.decides}
    evaluation = Evaluation(measures, timeout)
    with np.errstate(all="ignore"), guard.prints_to_stderr(), guard.time_limits():
        evaluation.examine_scorers(scorers, tests, pipelines)
        scales = {scorer: scorer.scale(tests, timeout) for scorer in measures}
        folds, on_all = cross_fit(tests, splitter, pipelines, evaluation, conditions[0].alpha)
        run = _Run(tests, evaluation, sheets, scales, decisions)
        for fold in folds:
            own = tests if fold.index is None else tests.take(fold.index)
            for condition, varied in splitters.items():
                run.score_fold(fold, own, condition, varied, model)
            run.count_launches(fold, own, splitter)

        made_up = MadeUpTests(
            tests,
            splitter,
            evaluation.aside(),
            list(({k: v for fold in folds for k, v in fold.unseen.items()} | on_all).values()),
            [fold for fold in folds if fold.index is not None and fold.unseen],
        )
        alphas = list(dict.fromkeys(c.alpha for c in splitters))
        imagined = {} if model else made_up.imagine(alphas, hindsight)
        skew = skew_allowance(tests) if decisions and splitter.assumes_normality else 0.0
        fits = {k: [on_all[k], *(f.unseen[k] for f in folds if k in f.unseen)] for k in on_all}
        run = attrs.evolve(run, imagined=imagined, fits=fits, skew=skew)
        return [run.board(scorer) for scorer in scorers]


@attrs.frozen(eq=False)
class _Sheet:
    """One board's scores under one condition, as they are filled in."""

    values: Floats
    rows: Mapping[str, Floats]
    on_all: Mapping[str, Floats]

    @classmethod
    def blank(cls, pipelines: Sequence[Pipeline], scorer: Scorer, tests: int) -> "_Sheet":
        own = [pipeline for pipeline in pipelines if scorer.takes(pipeline)]
        values = np.zeros((len(own), tests))
        rows = {pipeline.label: row for pipeline, row in zip(own, values, strict=True)}
        return cls(values, rows, {p.label: np.full(tests, np.nan) for p in own if p.fits})


@attrs.frozen(eq=False)
class _Run:
    """All that was measured. ``decisions`` holds each rule's launches over its shares of sample."""

    tests: Tests
    evaluation: Evaluation
    sheets: Mapping[tuple[Condition, Scorer], _Sheet]
    scales: Mapping[Scorer, Floats]
    decisions: Mapping[str, Floats]
    imagined: Mapping[float, Mapping[tuple[str, Scorer], Imagined]] = attrs.field(factory=dict)
    fits: Mapping[str, Sequence[FittedPipeline]] = attrs.field(factory=dict)
    skew: float = 0.0

    def score_fold(
        self, fold: Fold, own: Tests, condition: Condition, splitter: Splitter, model: Model | None
    ) -> None:
        where = slice(None) if fold.index is None else fold.index
        whole_rows = {
            (fitted, scorer): rows[label]
            for scorer in self.scales
            for sheet in [self.sheets[condition, scorer]]
            for runners, rows in ((fold.unseen, sheet.rows), (fold.seen, sheet.on_all))
            for label, fitted in runners.items()
            if label in rows
        }
        found = {key: row[where] for key, row in whole_rows.items()}
        if model is None:
            scales = {scorer: scale[where] for scorer, scale in self.scales.items()}
            Integral(own, splitter, condition.alpha, self.evaluation, scales).fill(found)
        else:
            model.fill(found, where, splitter, condition.alpha, self.evaluation)
        if fold.index is not None:  # an index copies, where a slice gives a view
            for key, scores in found.items():
                whole_rows[key][where] = scores

    def count_launches(self, fold: Fold, own: Tests, splitter: Splitter) -> None:
        rules = [fitted for label, fitted in fold.unseen.items() if label in self.decisions]
        for within in splitter.blocks(own, 16 * BLOCK_VALUES) if rules else ():
            place = within if fold.index is None else fold.index[within]
            for label, answer in self.evaluation.launches(
                own.take(within), splitter, rules
            ).items():
                launch, used = self.decisions[label]
                launch[place] = answer.value
                used[place] = 1 if answer.fraction is None else answer.fraction

    def board(self, scorer: Scorer) -> BoardScores:
        conditions = [condition for condition, by in self.sheets if by is scorer]
        labels, timeout = list(self.sheets[conditions[0], scorer].rows), self.evaluation.timeout
        failed, skipped = (
            {k: why for k in labels if (why := found.get(k) or found.get((k, scorer.label)))}
            for found in (self.evaluation.failed, self.evaluation.skipped)
        )
        names = [label for label in labels if label not in failed and label not in skipped]
        decided = {name: self.decisions[name] for name in names if name in self.decisions}
        allowance = scorer.value_of_launching(self.skew, timeout) if self.skew and decided else 0.0
        scores = {c: self._scores(c, scorer, names, allowance) for c in conditions}
        if below := scorer.denominator:
            scores = {c: linearised(s, self._scores(c, below, names)) for c, s in scores.items()}
        # A ratio, or a performance that launching leaves alone, adds up to no return.
        earns = decided and not below and scorer.value_of_launching(1.0, timeout)
        return BoardScores(
            scores=scores,
            launches={name: launch for name, (launch, _) in decided.items()},
            naive={
                name: scorer.naive_total(Answer(launch, fraction=used), self.tests, timeout)
                for name, (launch, used) in decided.items()
                if earns
            },
            skipped=skipped,
            failed=failed,
            fits={name: self.fits[name] for name in names if name in self.fits},
        )

    def _scores(
        self, condition: Condition, scorer: Scorer, names: list[str], allowance: float = 0.0
    ) -> Scores:
        sheet, scale, tests = self.sheets[condition, scorer], self.scales[scorer], self.tests
        refit = {k: sheet.rows[k] - seen for k, seen in sheet.on_all.items() if k in names}
        for gap in refit.values():
            gap *= math.sqrt(len(gap) / max(np.isfinite(gap).sum(), 1))  # for tests not sampled
            gap[~(np.abs(gap) > ROUNDING * scale)] = 0.0
        values, weight = sheet.values, tests.weight
        if len(names) < len(values):
            values = values[[label in names for label in sheet.rows]]
        # A decision counts once: rules add its arms up, and estimators average them.
        if tests.arms.max() > 1:
            weight = weight / tests.arms
            if scorer.output.decides:
                values, scale = values * tests.arms, scale * tests.arms
                refit = {name: gap * tests.arms for name, gap in refit.items()}
        imagined = self.imagined.get(condition.alpha)
        return Scores(
            names=names,
            values=values,
            starts=tests.starts,
            weight=weight,
            scale=scale,
            refit=refit,
            imagined=None
            if imagined is None
            else {name: row for (name, by), row in imagined.items() if by is scorer},
            allowance=allowance,
            error_variance=0.0
            if (doubt := self.tests.error_variance) is None
            else float(doubt.max()),
        )
