"""``leaderboard``: the product's main call."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import attrs
import numpy as np

from splitbench.execution.threads import one_blas_thread
from splitbench.inference.standings import Inference, Standing
from splitbench.options.fields import RANKING, checked, takes
from splitbench.options.keywords import LeaderboardKeywords
from splitbench.ranking.boards import (
    Board,
    CurvePoint,
    Leaderboard,
    Returns,
    Row,
    Sensitivity,
)
from splitbench.ranking.costs import cutoff_curve
from splitbench.ranking.groups import prepare
from splitbench.ranking.learned import learned_on
from splitbench.ranking.scored import ScoredBoard, heading, score_boards
from splitbench.ranking.typical import typical_test
from splitbench.runs.jobs import resolve
from splitbench.runs.registry import Entry
from splitbench.runs.settings import Settings, options_about
from splitbench.runs.specification import Choices, Specification, specify
from splitbench.scoring.engine import Condition

FULL_SAMPLE = Condition(1.0)
ERROR_FACTORS = (0.9, 1.1)
#: Each holds out one of a whole number of folds, so unit corpora can be split at them too.
CURVE_ALPHAS = (0.5, 2 / 3, 0.8, 0.9, 1.0)


@takes(options_about(*RANKING))
def leaderboard(
    corpus: Any = None,
    methodologies: Any = None,
    *,
    performance: Any = None,
    baseline: Any = None,
    plugins: Any = None,
    registry: str | os.PathLike[str] | None = None,
    **options: Unpack[LeaderboardKeywords],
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
    plugins
        Plugin files, or marked objects that text in ``methodologies`` may then name.
    registry
        A registry's path. Every other argument overrides it.

    Returns
    -------
    Leaderboard
        A board for each corpus, metric, segment and performance function.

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
    choices = Choices(
        registry=registry,
        methodologies=methodologies,
        performance=performance,
        baseline=baseline,
        plugins=plugins,
        options=checked(options, options_about(*RANKING), "option"),
    )
    return rank(specify(corpus, choices))


@one_blas_thread()
def rank(specification: Specification) -> Leaderboard:
    """Run a specification, and rank its methodologies on every board."""
    jobs = resolve(specification)
    boards, runs = [], []
    for job in jobs:
        settings = job.settings
        main = Condition(settings.alpha)
        full = [FULL_SAMPLE] if settings.full_sample else []
        varied = [Condition(main.alpha, factor) for factor in ERROR_FACTORS if settings.sensitivity]
        along = [Condition(a) for a in sorted({main.alpha, *CURVE_ALPHAS}) if settings.curve]
        conditions = [main, *full, *varied, *along]
        entries = {name: each.entry for name, each in job.lineup.candidates.items()}
        prepared = prepare(job, [condition.alpha for condition in conditions])
        for own in filter(None, (prepared, typical_test(prepared) if settings.typical else None)):
            for scored in score_boards(own, conditions, settings.hindsight):
                board = board_of(scored, settings, entries, along)
                boards.append(attrs.evolve(board, cutoffs=cutoff_curve(job, scored)))
        runs.append(job.describe(prepared.corpus))
    return Leaderboard(
        boards=tuple(boards),
        problems=jobs[0].catalog.problems,
        runs=tuple(runs),
        details=any(job.settings.details for job in jobs),
    )


def board_of(
    scored: ScoredBoard,
    settings: Settings,
    entries: Mapping[str, Entry],
    along: Sequence[Condition] = (),
) -> Board:
    """Rank one board's scores. ``along`` are the conditions of its curve."""
    main = Condition(settings.alpha)
    inferences = {c: scored.inference(c) for c in scored.measured.scores if scored.names}
    full = inferences.get(FULL_SAMPLE) if settings.full_sample else None
    return Board(
        **heading(scored),
        summary=scored.scorer.function.summary.replace("`", ""),
        alpha=main.alpha,
        per_experiment=settings.per_experiment,
        rows=_rows(settings, entries, scored, inferences, main, full) if inferences else (),
        recommendation=inferences[main].recommendation() if inferences else None,
        curve=tuple(
            CurvePoint(c.alpha, inferences[c].comparisons()) for c in along if c in inferences
        ),
        inference=inferences.get(main),
        full_sample_inference=full,
    )


def _rows(
    settings: Settings,
    entries: Mapping[str, Entry],
    scored: ScoredBoard,
    inferences: dict[Condition, Inference],
    main: Condition,
    full: Inference | None,
) -> tuple[Row, ...]:
    standings = inferences[main].standings()
    on_full = {} if full is None else standings if main == FULL_SAMPLE else full.standings()
    varied = {c.error_factor: i.comparisons() for c, i in inferences.items() if c.error_factor != 1}
    hindsight = inferences[main].in_hindsight().comparisons() if settings.hindsight else {}
    returns = returns_of(scored, on_full or standings, inferences[main])
    rows = []
    for name, standing in standings.items():
        entry = entries[name]
        rows.append(
            Row(
                **attrs.asdict(standing, recurse=False),
                methodology=name,
                full_sample=on_full.get(name),
                hindsight=hindsight.get(name),
                returns=returns.get(name),
                learned=learned_on(scored, name),
                sensitivity=tuple(Sensitivity(f, found[name]) for f, found in varied.items()),
                owner=entry.owner,
                reference=entry.reference,
            )
        )
    return tuple(rows)


def returns_of(
    scored: ScoredBoard, standings: dict[str, Standing], inference: Inference
) -> dict[str, Returns]:
    """Each rule's totals, on the scale of a corpus whose weights average 1."""
    tests, measured = scored.tests, scored.measured
    if not measured.naive:
        return {}
    counts = np.ones(len(tests)) if tests.turns is None else 1 / tests.turns
    rescale = float(counts.sum() / tests.weight.sum())
    decisions = rescale * float(inference.scores.weight.sum())
    return {
        name: Returns(
            launches=float(launches @ counts),
            total=standings[name].performance.times(decisions),
            naive=rescale * measured.naive[name],
        )
        for name, launches in measured.launches.items()
    }
