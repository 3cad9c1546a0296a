"""``leaderboard``: the product's main call."""

import os
from typing import Any

import attrs
import numpy as np

from splitbench.inference.standings import Inference, Standing
from splitbench.ranking.boards import (
    Board,
    CurvePoint,
    Leaderboard,
    Returns,
    Row,
    Sensitivity,
)
from splitbench.ranking.jobs import Job, plan
from splitbench.ranking.scored import ScoredBoard, heading, score_job
from splitbench.scoring.engine import Condition

FULL_SAMPLE = Condition(1.0)
ERROR_FACTORS = (0.9, 1.1)
#: Each holds out one of a whole number of folds, so unit corpora can be split at them too.
CURVE_ALPHAS = (0.5, 2 / 3, 0.8, 0.9, 1.0)


def leaderboard(
    corpus: Any = None,
    methodologies: Any = None,
    *,
    performance: Any = None,
    baseline: Any = None,
    alpha: float | None = None,
    confidence_level: float | None = None,
    full_sample: bool = False,
    sensitivity: bool = False,
    curve: bool = False,
    plugins: Any = None,
    registry: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Leaderboard:
    """Rank methodologies by how well they would have served on past experiments.

    Each is applied to one split of each test and scored on the other, as in algorithm 1 of Kessler,
    McQueen and Rokkanen, "Evaluating A/B Testing Methodologies via Sample Splitting".

    Parameters
    ----------
    corpus
        What ``read_corpus`` takes or returns, or ``"demo"``. With none, the corpora of the
        registry in the current folder.
    methodologies
        Marked functions and classes, or text such as ``"cuped+significant:z=2.5"``. By default
        the registry's entries, or else every installed methodology that can run.
    performance
        One performance function or several. By default ``"squared-error"`` for estimators and
        ``"launch-only-value"`` for rules.
    baseline
        What the others are compared with: one estimator, one rule, or one of each. By default
        ``"unbiased"`` and ``"significant"``.
    alpha
        The share of each test that a methodology sees: 0.9 by default, 1 for the full sample.
    confidence_level
        0.95 by default.
    full_sample
        Also measure at α = 1, into each row's ``full_sample``.
    sensitivity
        Also measure as if the true standard errors were 10% smaller and larger than reported.
    curve
        Also measure at several α, into each board's ``curve``.
    plugins
        Plugin files, or marked objects that text in ``methodologies`` may then name.
    registry
        A registry's path. Every other argument overrides it.
    **options
        Those of ``read_corpus``, and these:

        nodes, draws, seed
            Integrate over the split at fixed nodes, or average ``draws`` random splits.
        split
            ``"exact"`` or ``"normal"`` for tables of counts; ``"auto"`` goes by their events.
        per_experiment, reward
            Score each experiment once, on the one arm that is launched, and on this metric.
        jobs, scheduler, cache
            For unit corpora: local workers, a Dask scheduler's address, and where to keep each
            experiment's reduced output (False for nowhere).
        timeout
            The seconds that one call of a plugin may take.

    Raises
    ------
    InputError
        If a file, name or option is wrong. A plugin that fails is listed on its board instead.

    Examples
    --------
    >>> board = leaderboard("demo", ["shrinkage:weight=0.6"]).boards[0]
    >>> board["shrinkage:weight=0.6"].verdict
    'better'
    """
    jobs = plan(
        corpus,
        registry=registry,
        methodologies=methodologies,
        performance=performance,
        baseline=baseline,
        plugins=plugins,
        alpha=alpha,
        confidence_level=confidence_level,
        **options,
    )
    boards, runs = [], []
    for job in jobs:
        main = Condition(float(job.settings.alpha))
        full = [FULL_SAMPLE] if full_sample else []
        varied = [Condition(main.alpha, factor) for factor in ERROR_FACTORS if sensitivity]
        along = [Condition(a) for a in sorted({main.alpha, *CURVE_ALPHAS}) if curve]
        read = job.read()
        for scored in score_job(job, read, [main, *full, *varied, *along]):
            boards.append(_board(job, scored, main, full_sample, along))
        runs.append(job.describe(read))
    return Leaderboard(boards=tuple(boards), problems=jobs[0].catalog.problems, runs=tuple(runs))


def _board(
    job: Job, scored: ScoredBoard, main: Condition, full_sample: bool, along: list[Condition]
) -> Board:
    inferences = {c: scored.inference(c) for c in scored.judged.scores if scored.names}
    full = inferences.get(FULL_SAMPLE) if full_sample else None
    return Board(
        **heading(scored),
        summary=scored.scorer.function.summary.replace("`", ""),
        alpha=main.alpha,
        per_experiment=job.settings.per_experiment,
        rows=_rows(job, scored, inferences, main, full) if inferences else (),
        curve=tuple(
            CurvePoint(c.alpha, inferences[c].comparisons()) for c in along if c in inferences
        ),
        inference=inferences.get(main),
        full_sample_inference=full,
    )


def _rows(
    job: Job,
    scored: ScoredBoard,
    inferences: dict[Condition, Inference],
    main: Condition,
    full: Inference | None,
) -> tuple[Row, ...]:
    standings = inferences[main].standings()
    on_full = {} if full is None else standings if main == FULL_SAMPLE else full.standings()
    varied = {c.error_factor: i.comparisons() for c, i in inferences.items() if c.error_factor != 1}
    returns = _returns(scored, on_full or standings, inferences[main])
    rows = []
    for name, standing in standings.items():
        entry = job.lineup.players[name].entry
        rows.append(
            Row(
                **attrs.asdict(standing, recurse=False),
                methodology=name,
                full_sample=on_full.get(name),
                returns=returns.get(name),
                sensitivity=tuple(Sensitivity(f, found[name]) for f, found in varied.items()),
                owner=entry.owner,
                reference=entry.reference,
            )
        )
    return tuple(rows)


def _returns(
    scored: ScoredBoard, standings: dict[str, Standing], inference: Inference
) -> dict[str, Returns]:
    """Each rule's totals, on the scale of a corpus whose weights average 1."""
    tests, judged = scored.tests, scored.judged
    if not judged.launches:
        return {}
    counts = np.ones(len(tests)) if tests.turns is None else 1 / tests.turns
    rescale = float(counts.sum() / tests.weight.sum())
    decisions = rescale * float(inference.scores.weight.sum())
    return {
        name: Returns(
            launches=float(launches @ counts),
            total=standings[name].performance.times(decisions),
            naive=rescale * judged.naive[name],
        )
        for name, launches in judged.launches.items()
    }
