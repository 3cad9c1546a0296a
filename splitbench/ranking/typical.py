"""Boards for a typical test, added where a few noisy experiments would decide the plain ones.

The choice rests on standard errors alone, so it is no search among analyses.
"""

from collections.abc import Iterator

import attrs
import numpy as np

from splitbench.corpus.checks.size import dominant_experiments
from splitbench.corpus.reading import read_again
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.ranking.groups import Prepared, prepare
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.fitting import prepare as build
from splitbench.scoring.pipeline import Pipeline
from splitbench.scoring.scorer import Scorer
from splitbench.splitting.splitter import Splitter

#: Powers of two change a unit without rounding.
_UNITS = (1.0, 2.0**-12, 2.0**12)
_PROBED = 200


def typical_test(plain: Prepared) -> Prepared | None:
    """Prepare the run that ``--scale standardized --pool-metrics`` would be, if it is needed."""
    job, groups = plain.job, list(plain.groups.values())
    dominated = {tests: few for tests in groups if (few := dominant_experiments(tests))}
    if not dominated or plain.corpus.options.scale == "standardized":
        return None
    if any(tests.stopped_early or tests.contradiction for tests in groups):
        return None
    tests, splitter = next(plain.with_splitters())
    block = tests.take(
        next(iter(splitter.approximation().blocks(tests.take(next(tests.blocks(_PROBED))))))
    )
    with np.errstate(all="ignore"), guard.prints_to_stderr(), guard.time_limits():
        timeout = job.settings.timeout
        boards = [each for each in job.lineup.boards if _is_homogeneous(each[0], block, timeout)]
        bound = set(_unit_bound(plain, block, splitter.approximation()))
    boards = [(scorer, baseline) for scorer, baseline in boards if baseline not in bound]
    if not boards:
        return None
    pool = not job.settings.per_experiment
    reading = attrs.evolve(plain.corpus.options, scale="standardized", pool_metrics=pool)
    job = attrs.evolve(
        job,
        source=read_again(plain.corpus, reading),
        reading=reading,
        lineup=attrs.evolve(job.lineup, boards=tuple(boards)),
    )
    found = prepare(job, plain.alphas)
    worst = min(dominated, key=dominated.__getitem__)
    whose = "the" if len(groups) == 1 else "a board's"
    return attrs.evolve(
        found,
        pipelines=tuple(p for p in found.pipelines if p.label not in bound),
        skipped={**found.skipped, **dict.fromkeys(bound, "depends on the metric's unit")},
        added_because=f"{dominated[worst]} of {len(worst.starts):,} experiments "
        f"{'holds' if dominated[worst] == 1 else 'hold'} half of {whose} noise",
    )


def _in_unit(tests: Tests, unit: float) -> Tests:
    estimates = tests.as_experiments().estimates.reshape(len(tests), -1).copy()
    estimates[:, 0] *= unit
    return attrs.evolve(tests.copies(estimates), variance=tests.variance * unit**2)


def _is_homogeneous(scorer: Scorer, block: Tests, timeout: float | None) -> bool:
    """Whether a change of unit only rescales the score. A cost of launching has a unit."""
    plain, *others = (scorer.scale(_in_unit(block, unit), timeout) for unit in _UNITS)
    return all(np.allclose(own * plain.sum(), plain * own.sum(), 1e-9, 0) for own in others)


def _unit_bound(plain: Prepared, block: Tests, splitter: Splitter) -> Iterator[str]:
    """Name the methodologies with a constant in the metric's unit, such as a prior's variance."""
    evaluation = Evaluation([], plain.job.settings.timeout)
    for pipeline in plain.pipelines:
        for step in pipeline.steps:
            if step.fits or step.level != "summary":
                continue
            alone = Pipeline(pipeline.label, (step,))
            if (built := evaluation.attempt(alone, lambda: build(alone, None))) is None:  # noqa: B023
                continue
            found = [evaluation.launches(_in_unit(block, u), splitter, [built]) for u in _UNITS]
            values = [
                own[pipeline.label].value / (1 if alone.output.decides else unit)
                for own, unit in zip(found, _UNITS, strict=True)
                if own
            ]
            if not all(np.allclose(own, values[0], 1e-6, 0) for own in values):
                yield pipeline.label
