"""``audit``: what the launches of one rule were really worth."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Unpack

import attrs
import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.views import Split
from splitbench.execution import guard
from splitbench.inference.means import Interval
from splitbench.inference.shares import LARGEST_Z, Share, SignalToNoise, share
from splitbench.options.keywords import JobKeywords
from splitbench.ranking import groups
from splitbench.ranking.boards import Boards, Heading
from splitbench.ranking.learned import after_units
from splitbench.ranking.run import returns_of
from splitbench.ranking.scored import ScoredBoard, heading, score_boards
from splitbench.results import plain
from splitbench.runs.jobs import Job, jobs_for
from splitbench.runs.lineup import DEFAULT_BASELINE
from splitbench.runs.specification import Choices, specify
from splitbench.scoring.engine import Condition
from splitbench.scoring.fitting import PastTests, in_key_order, prepare
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.splitting.layout import repeated
from splitbench.splitting.splitter import Piece, Splitter
from splitbench.studies.study import flattened

_NOTHING = "splitbench/never-launch"
_STOPPED_EARLY = (
    "Tests that ended because of their results cannot be audited. Where snapshots exist, --horizon "
    "reads each at one age. splitbench leaderboard still ranks rules, under a model."
)
_STEP = 0.01
_Z = np.arange(-LARGEST_Z - 5, LARGEST_Z + 5, _STEP) + _STEP / 2
#: A rule is tried on this many tests of each stratum of standard errors.
_TRIED = 32
_MOST_STRATA, _STRATUM = 5, 40
_CRITICAL_Z = 1.959963984540054
#: The figures that come from a fitted distribution of effects. The others come from splitting.
MODEL_BASED = ("false_launches", "replication", "power")


@attrs.frozen(kw_only=True, eq=False)
class AuditBoard(Heading):
    """One rule's launches on one metric and segment. A figure that cannot be had is None.

    Attributes
    ----------
    launches
        How many tests the rule launches on the data as they are.
    gain, naive_gain
        The sum of their true effects, and of their estimates.
    exaggeration
        ``naive_gain`` over ``gain``: the winner's curse, or type M error.
    false_launches
        The share of them whose true effect is zero or harmful: the false discovery rate.
    replication
        The share of them that a second test of the same size would launch again.
    power
        A test's mean chance of finding its true effect, with the right sign, at two-sided 5%.
    model_based
        The figures that rest on a fitted distribution of effects.
    """

    rule: str
    launches: float | None = None
    gain: Interval | None = None
    naive_gain: float | None = None
    exaggeration: Share | None = None
    false_launches: Share | None = None
    replication: Share | None = None
    power: Share | None = None
    model_based: tuple[str, ...] = MODEL_BASED

    @property
    def rows(self) -> dict[str, Any]:
        """The figures that could be had, by name."""
        return {name: found for name in FIGURES if (found := getattr(self, name)) is not None}


FIGURES = ("launches", "gain", "naive_gain", "exaggeration", *MODEL_BASED)


@attrs.frozen(kw_only=True, eq=False)
class Audit(Boards[AuditBoard]):
    """The result of ``audit``. With one board, its figures are also keys of ``to_dict()``."""

    report: ClassVar[str] = "audit"

    def to_dict(self) -> dict[str, Any]:
        whole = super().to_dict()
        only = whole["boards"][0] if len(self.boards) == 1 else {}
        return whole | {key: only.get(key) for key in ("rule", *FIGURES, "model_based")}

    def to_frame(self) -> pd.DataFrame:
        """One line for each board, with columns such as ``false_launches_high``."""
        keys = ("corpus", "metric", "segment", "rule", "tests", "experiments", *FIGURES)
        return flattened([{key: plain(getattr(b, key)) for key in keys} for b in self.boards])


def audit(corpus: Any = None, rule: Any = None, **options: Unpack[JobKeywords]) -> Audit:
    """Say how many of a rule's launches did not help, and how far its winners are exaggerated.

    The gain is found by sample splitting. The shares come from the distribution of δ/τ, as in van
    Zwet, Schwab and Senn, "The Statistical Properties of RCTs and a Proposal for Shrinkage". Their
    intervals hold whether or not some effects are exactly zero.

    Parameters
    ----------
    corpus, **options
        As for ``leaderboard``.
    rule
        The launch rule in use: by default the registry's baseline, or else ``"significant"``.

    Returns
    -------
    Audit
        A board for each corpus, metric and segment.

    Examples
    --------
    >>> board = audit("demo", "significant:p=0.1").boards[0]
    >>> board.gain.high < board.naive_gain
    True
    """
    if options.keys() & {"performance", "baseline", "alpha"}:
        raise InputError(
            "An audit takes one rule on the full sample: no baseline, performance or α."
        )
    rule = _rule_in_use(corpus, options) if rule is None else rule
    fixed = {"performance": "splitbench/launch-only-value", "baseline": _NOTHING, "alpha": 1}
    jobs = jobs_for(corpus, methodologies=[rule], **options, **fixed)
    boards, runs = [], []
    for job in jobs:
        first, *more = (each.pipeline for each in job.lineup.candidates.values())
        if not first.output.decides or more[1:]:
            raise InputError(f"An audit takes one launch rule, such as significant, not {rule}.")
        prepared = groups.prepare(job)
        splitters = (splitter for _, splitter in prepared.with_splitters())
        for scored in score_boards(prepared, hindsight=True):
            boards.append(_board(job, scored, first, next(splitters)))
        runs.append(job.describe(prepared.corpus))
    return Audit(boards=tuple(boards), problems=jobs[0].catalog.problems, runs=tuple(runs))


def _rule_in_use(corpus: Any, options: Mapping[str, Any]) -> str:
    boards = specify(corpus, Choices.of(options)).registry.boards
    resolved = jobs_for(corpus, **options)[0].lineup.boards if boards else ()
    return next(
        (name for scorer, name in resolved if scorer.output.decides), DEFAULT_BASELINE["rule"]
    )


def _board(job: Job, scored: ScoredBoard, rule: Pipeline, splitter: Splitter) -> AuditBoard:
    concerns = tuple(concern.text for concern in scored.tests.concerns)  # and no word of verdicts
    board = attrs.evolve(AuditBoard(**heading(scored), rule=rule.label), concerns=concerns)
    for absent in board.skipped:
        if absent.methodology == rule.label:
            raise InputError(f"{rule.label} {absent.reason}.")
    if rule.label not in scored.names:
        return board
    if scored.tests.stopped_early:
        return attrs.evolve(board, concerns=(_STOPPED_EARLY,), contradiction=_STOPPED_EARLY)
    inference = scored.inference(Condition(1.0))
    returns = returns_of(scored, inference.in_hindsight().standings(), inference)[rule.label]
    gain, naive = returns.total, returns.naive
    board = attrs.evolve(board, launches=returns.launches, gain=gain, naive_gain=naive)
    if naive > 0 and gain.high > 0:
        ratios = (
            naive / end if end > 0 else math.inf for end in (gain.estimate, gain.high, gain.low)
        )
        board = attrs.evolve(board, exaggeration=Share(*ratios))
    if job.settings.per_experiment or rule.output.sequential:
        why = "Shares are given only for a rule that decides on each test once, and on its own."
        return attrs.evolve(board, notes=(*board.notes, why))

    # Where z-scores hint at selection, the policy widens intervals.
    level = 2 * ndtr(ndtri((1 + scored.confidence_level) / 2) * scored.policy.widening) - 1

    def shares() -> dict[str, Any]:
        past = PastTests(in_key_order(scored.tests), splitter)
        return _shares(prepare(rule, past), past, level, returns.launches)

    with guard.prints_to_stderr():
        return attrs.evolve(board, **guard.call(shares, timeout=job.settings.timeout))


def _shares(
    rule: FittedPipeline, past: PastTests, level: float, launches: float
) -> dict[str, Share]:
    tests = past.history_after(
        attrs.evolve(rule, functions=rule.functions[: len(rule.pipeline.reducer)])
    )
    order, rule = np.argsort(tests.variance, kind="stable"), after_units(rule)
    # Where the cut-off moves with the standard error, so may the distribution of δ/τ.
    varies = np.ptp(_decisions(rule, tests, order), axis=0).any()
    count = min(max(len(order) // _STRATUM, 1), _MOST_STRATA) if varies else 1
    strata, chances = [], []
    for index in np.array_split(order, count):
        z = tests.estimate[index] / tests.std_error[index]
        strata.append(SignalToNoise.of(z, tests.experiment[index]))
        kernel = np.exp(-np.square(_Z[:, None] - strata[-1].effects) / 2)
        chances.append(_decisions(rule, tests, index) @ (kernel / kernel.sum(axis=0)))

    found = [ndtr(np.abs(stratum.effects) - _CRITICAL_Z) for stratum in strata]
    figures = {"power": share(strata, found, [np.ones(len(each)) for each in found], level)}
    if launches >= 1:
        once = [chance.mean(axis=0) for chance in chances]
        twice = [np.square(chance).mean(axis=0) for chance in chances]
        # The estimate counts an effect too near zero for so many tests to place as half a failure.
        resolution = len(order) ** (-1 / 6)
        failed = [each * (s.effects <= 0) for each, s in zip(once, strata, strict=True)]
        nearly = [
            each * ndtr(-s.effects / resolution) for each, s in zip(once, strata, strict=True)
        ]
        false = share(strata, failed, once, level, nearly)
        # These very launches fail in whole numbers.
        low, high = math.floor(false.low * launches), math.ceil(false.high * launches)
        figures["false_launches"] = Share(false.estimate, low / launches, min(high / launches, 1))
        figures["replication"] = share(strata, twice, once, level)
    return figures


def _decisions(rule: FittedPipeline, tests: Split, index: Integers) -> Floats:
    """Return the rule's decision at each z, for an even sample of these tests."""
    index = index[((np.arange(_TRIED) + 0.5) * len(index) / _TRIED).astype(int)]
    context, sizes = (
        repeated({name: values[index] for name, values in columns.items()}, len(_Z))
        for columns in (tests.context, tests.sizes)
    )
    estimate = np.outer(_Z, tests.std_error[index]).ravel()
    view = Split(estimate, np.tile(tests.variance[index], len(_Z)), context=context, sizes=sizes)
    return rule(Piece(view, [])).value.reshape(len(_Z), -1).T
