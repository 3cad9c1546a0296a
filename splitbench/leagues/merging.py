"""Make one scored board of several records' sheets, as if they had been scored together."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.performance import PerformanceFunction
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.reading import read_corpus
from splitbench.corpus.tests import Tests
from splitbench.leagues.members import Sheet
from splitbench.leagues.pairing import Paired, Version
from splitbench.phrases import listing
from splitbench.policy import IntervalPolicy
from splitbench.ranking.scored import ScoredBoard, about_paths, caveats
from splitbench.regression.matching import experiment_starts, tests_of
from splitbench.regression.stored import Findings, StoredFunction
from splitbench.runs.resolver import FIRST_PARTY
from splitbench.runs.settings import Settings
from splitbench.scoring.engine import BoardScores, Condition
from splitbench.scoring.scorer import Scorer
from splitbench.scoring.scores import Imagined, Scores
from splitbench.scoring.skew import skew_allowance


@attrs.frozen(eq=False, kw_only=True)
class _RecordedBoard(ScoredBoard):
    """Its performance function cannot be run, so what the policy asks of it was recorded."""

    nonnegative: bool

    @property
    def policy(self) -> IntervalPolicy:
        return attrs.evolve(super().policy, nonnegative=self.nonnegative)


def merged(
    sheets: Sequence[Paired],
    rows: Array,
    named: Mapping[str, Version],
    baseline: str,
    settings: Settings,
) -> ScoredBoard:
    """Return the board of the ``named`` versions, on these ``rows`` of the latest sheet."""
    latest, count = sheets[-1].sheet, int(rows.sum())
    boards, scorer = [each.sheet.board for each in sheets], _scorer(latest.function)
    tests = attrs.evolve(
        tests_of(latest.group.tests).take(latest.board.test[rows]),
        metric=latest.group.metric,
        segment=latest.group.segment,
    )
    tests = attrs.evolve(tests, **attrs.asdict(_findings(sheets, tests), recurse=False))
    # A record of just these tests has the fit, and the made-up tests, of a joint run.
    sources = {
        name: max(reversed(v.sheets), key=lambda each: len(each.sheet.board.test) == count)
        for name, v in named.items()
    }

    def gathered(field: str, *, per_test: bool) -> dict[str, Any]:
        found = {}
        for name, source in sources.items():
            value = getattr(source.sheet.board, field).get(named[name].label)
            if value is not None and (per_test or len(source.sheet.board.test) == count):
                found[name] = value[source.index[rows]] if per_test else value
        return found

    launches, naive = gathered("launches", per_test=True), gathered("naive", per_test=False)
    imagined = gathered("imagined", per_test=False)
    # Other records made up other tests, which do not pair. A slope needs no pairing.
    design = next((row.design for row in imagined.values()), 0)
    for name, source in sources.items():
        if name not in imagined and (own := source.sheet.board.imagined.get(named[name].label)):
            imagined[name] = Imagined(
                design=design, unseen=np.empty(0), error_slope=own.error_slope
            )
    scores = Scores(
        names=tuple(named),
        values=np.stack(list(gathered("scores", per_test=True).values())),
        starts=experiment_starts(latest.group.tests, latest.board.test[rows]),
        weight=latest.board.weight[rows],
        scale=_scale(sheets, rows, tests),
        refit=gathered("refit", per_test=True),
        imagined=None if tests.stopped_early else imagined,
        allowance=max(_allowance(each.sheet, tests) for each in sheets),
        error_variance=max(board.error_variance for board in boards),
    )
    if tests.contradiction:
        scores = attrs.evolve(scores, names=(), values=scores.values[:0], refit={})
    refitted = [name for name in scores.refit if len(sources[name].sheet.board.test) > count]
    has_looks = scorer.output.decides and "looks" in latest.group.splitting
    paths = about_paths(latest.group.splitting) if has_looks else ()
    return _RecordedBoard(
        corpus=latest.corpus.title,
        reading=ReadOptions(**latest.corpus.reading),
        tests=tests,
        scorer=scorer,
        baseline=baseline,
        confidence_level=settings.confidence_level,
        splitting=latest.group.splitting,
        measured=BoardScores(
            scores={Condition(settings.alpha): scores},
            launches=launches if launches.keys() == naive.keys() else {},
            naive=naive,
            skipped={},
            failed={},
        ),
        notes=(*_notes(sheets, refitted), *caveats(tests, scorer), *paths),
        nonnegative=_is_nonnegative(latest.function),
    )


def _findings(sheets: Sequence[Paired], tests: Tests) -> Findings:
    """The worst that the checks found when the records were made. The first release ran none."""
    if stored := [each.sheet.group.findings for each in sheets if each.sheet.group.findings]:
        return attrs.evolve(
            stored[-1],
            concerns=tuple({c.kind: c for each in stored for c in each.concerns}.values()),
            heavy_tails=any(each.heavy_tails for each in stored),
            widening=max(each.widening for each in stored),
        )
    table: dict[str, Array] = {"experiment": tests.experiment, "arm": np.arange(len(tests))}
    table |= {"estimate": tests.estimate, "variance": tests.variance, "weight": tests.weight}
    return Findings.of(read_corpus(table, repeats="keep").summarise().groups[0])


def _scorer(function: StoredFunction) -> Scorer:
    """A stand-in that says what the recorded function was, and scores nothing."""

    def absent(*_arguments: object) -> None:
        raise TypeError("a record holds no code")

    target = type("Recorded", (), {"__doc__": function.summary, "ideal": absent, "score": absent})
    contract = PerformanceFunction(
        name=function.step.name,
        target=target,
        kind=function.reads or function.kind,
        better=function.better,
        relative=function.relative,
    )
    return Scorer(function.label, contract, target())


def _is_nonnegative(function: StoredFunction) -> bool:
    """The first release did not record it, and had one such function."""
    ours = (function.step.distribution, function.step.name) == (FIRST_PARTY, "squared-error")
    return function.nonnegative or ours


def _scale(sheets: Sequence[Paired], rows: Array, tests: Tests) -> Floats:
    """The first release did not record it. A score is about a standard error, or its square."""
    for each in reversed(sheets):
        if each.sheet.board.scale is not None:
            return each.sheet.board.scale[each.index[rows]]
    return tests.variance ** (1 if _is_nonnegative(sheets[-1].sheet.function) else 0.5)


def _allowance(sheet: Sheet, tests: Tests) -> float:
    """The first release did not record it, but it follows from the tests."""
    if sheet.board.allowance is not None:
        return sheet.board.allowance
    normal = sheet.group.splitting.get("method") in ("nodes", "draws")
    return skew_allowance(tests) if normal and sheet.board.launches else 0.0


def _notes(sheets: Sequence[Paired], refitted: Sequence[str]) -> Iterator[str]:
    if refitted:
        yield (
            f"The fit behind {listing(refitted, 5)} saw all experiments of its own record, and so "
            "more than this board holds."
        )
    if any(each.sheet.group.splitting != sheets[-1].sheet.group.splitting for each in sheets):
        yield (
            "The records split their tests at different points, which adds a little noise to the "
            "differences between them. Give all the same --nodes to remove it."
        )
    if old := [each.sheet.member.name for each in sheets if each.sheet.board.allowance is None]:
        yield (
            f"{listing(old, 5)}: too old to hold hindsight, the tails of unit data, or what an "
            "unseen experiment could cost. Record again to add them."
        )
