"""Algorithm 1 for a whole board at once: fit, split each block once, and score everyone on it."""

from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.contract.outputs import Answer
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.execution.threads import one_blas_thread
from splitbench.scoring.crossfit import Fold, cross_fit
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.imagined import MadeUpTests
from splitbench.scoring.pipeline import Pipeline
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
    """

    scores: Mapping[Condition, Scores]
    launches: Mapping[str, Floats]
    naive: Mapping[str, float]
    skipped: Mapping[str, str]
    failed: Mapping[str, str]


@one_blas_thread()
def score(
    tests: Tests,
    splitter: Splitter,
    pipelines: Sequence[Pipeline],
    scorers: Sequence[Scorer],
    conditions: Sequence[Condition],
    timeout: float | None = guard.DEFAULT_TIMEOUT,
    hindsight: bool = False,
) -> list[BoardScores]:
    """Score every pipeline with every scorer of its kind, under every condition.

    ``hindsight`` also measures the scores' noise, under the first condition.
    """
    # Freeing one large array makes glibc keep freed blocks, instead of faulting them in anew.
    np.empty(32 * BLOCK_VALUES)
    pipelines = sorted(pipelines, key=lambda pipeline: pipeline.label)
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
    sheets = {
        (condition, scorer): _Sheet.blank(pipelines, scorer, len(tests))
        for condition in splitters
        for scorer in scorers
    }
    launches = {p.label: np.zeros(len(tests)) for p in pipelines if p.output.decides}
    evaluation = Evaluation(scorers, timeout)
    with np.errstate(all="ignore"), guard.prints_to_stderr(), guard.time_limits():
        evaluation.examine_scorers(tests, pipelines)
        folds, on_all = cross_fit(tests, splitter, pipelines, evaluation, conditions[0].alpha)
        for fold in folds:
            runners = [*fold.unseen.values(), *on_all.values()]
            for block, where in _blocks(tests, fold, splitter):
                for condition, varied in splitters.items():
                    found = evaluation.score_block(block, varied, condition.alpha, runners)
                    for (fitted, scorer), scores in found.items():
                        sheet, label = sheets[condition, scorer], fitted.pipeline.label
                        target = sheet.on_all if fitted is on_all.get(label) else sheet.rows
                        target[label][where] = scores
            rules = [fitted for label, fitted in fold.unseen.items() if label in launches]
            for block, where in _blocks(tests, fold, splitter, 16 * BLOCK_VALUES) if rules else ():
                for label, answer in evaluation.launches(block, splitter, rules).items():
                    launches[label][where] = answer.value

        made_up = MadeUpTests(
            tests,
            splitter,
            Evaluation(scorers, timeout, dict(evaluation.failed), dict(evaluation.skipped)),
            list({**folds[0].unseen, **on_all}.values()),
            [fold for fold in folds if fold.index is not None],
        )
        imagined = made_up.imagine(list(dict.fromkeys(c.alpha for c in splitters)), hindsight)
        skew = skew_allowance(tests) if launches and splitter.assumes_normality else 0.0
        return [
            _board_scores(
                tests,
                evaluation,
                scorer,
                {c: sheets[c, scorer] for c in splitters},
                launches,
                imagined,
                skew,
            )
            for scorer in scorers
        ]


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
        return cls(values, rows, {p.label: np.zeros(tests) for p in own if p.fits})


def _blocks(
    tests: Tests, fold: Fold, splitter: Splitter, values: int | None = None
) -> Iterator[tuple[Tests, slice | Array]]:
    """Yield a fold's blocks, each with its place among all tests."""
    own = tests if fold.index is None else tests.take(fold.index)
    for within in splitter.blocks(own, values):
        yield own.take(within), within if fold.index is None else fold.index[within]


def _board_scores(
    tests: Tests,
    evaluation: Evaluation,
    scorer: Scorer,
    sheets: Mapping[Condition, _Sheet],
    launches: Mapping[str, Floats],
    imagined: Mapping[float, Mapping[tuple[str, Scorer], Imagined]],
    skew: float,
) -> BoardScores:
    labels = list(next(iter(sheets.values())).rows)
    failed, skipped = (
        {k: why for k in labels if (why := found.get(k) or found.get((k, scorer.label)))}
        for found in (evaluation.failed, evaluation.skipped)
    )
    names = [label for label in labels if label not in failed and label not in skipped]
    scale, weight = scorer.scale(tests, evaluation.timeout), tests.weight
    rounding = ROUNDING * scale
    # A decision counts once: rules add its arms up, and estimators average them.
    times = None
    if tests.arms.max() > 1:
        weight = weight / tests.arms
        times = tests.arms if scorer.output.decides else None

    def finish(per_test: Floats) -> Floats:
        per_test[np.abs(per_test) <= rounding] = 0.0
        return per_test if times is None else np.multiply(per_test, times, out=per_test)

    allowance = 0.0
    if skew and names and scorer.output.decides:
        allowance = scorer.value_of_launching(skew, evaluation.timeout)
    scores = {}
    for condition, sheet in sheets.items():
        refit = {k: finish(sheet.rows[k] - seen) for k, seen in sheet.on_all.items() if k in names}
        for name in names:
            finish(sheet.rows[name])
        scores[condition] = Scores(
            names=names,
            values=sheet.values
            if names == labels
            else sheet.values[list(map(labels.index, names))],
            starts=tests.starts,
            weight=weight,
            scale=scale if times is None else scale * times,
            refit=refit,
            imagined={k: row for (k, by), row in imagined[condition.alpha].items() if by is scorer},
            allowance=allowance,
        )
    decided = {name: launches[name] for name in names if name in launches}
    return BoardScores(
        scores=scores,
        launches=decided,
        naive={
            k: scorer.naive_total(Answer(v), tests, evaluation.timeout) for k, v in decided.items()
        },
        skipped=skipped,
        failed=failed,
    )
