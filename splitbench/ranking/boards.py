"""The leaderboard's results."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Literal, TypeVar

import attrs
import pandas as pd

from splitbench.contract.errors import InputError, unknown_name
from splitbench.contract.methodology import Kind
from splitbench.contract.performance import Direction
from splitbench.corpus.corpus import once_each
from splitbench.inference.advice import Recommendation
from splitbench.inference.means import Interval
from splitbench.inference.standings import Comparison, Inference, Standing
from splitbench.ranking.costs import CostPoint
from splitbench.ranking.learned import Learned
from splitbench.results import Result, plain


@attrs.frozen
class Absence:
    """A methodology that is not on a board, and why."""

    methodology: str
    reason: str


@attrs.frozen
class Returns:
    """What a rule would have earned over the whole corpus, with weights scaled to average 1.

    Attributes
    ----------
    launches
        How many tests it launches on the data as they are.
    total
        The sum of its scores: on the full sample where that was measured, else at the board's α.
    naive
        The sum that its winners' own estimates claim. The gap is the winner's curse.
    """

    launches: float
    total: Interval
    naive: float


@attrs.frozen
class Sensitivity:
    """A comparison with the baseline, had the true standard errors been ``factor`` times these."""

    factor: float
    comparison: Comparison


@attrs.frozen
class CurvePoint:
    """Each methodology's comparison with the baseline at one α."""

    alpha: float
    comparisons: Mapping[str, Comparison]


@attrs.frozen(kw_only=True)
class Row(Standing):
    """A methodology's standing at the board's α, and whatever else was asked for.

    Attributes
    ----------
    hindsight
        Its comparison with the baseline on these very experiments, their true effects held fixed.
        The rest is about future experiments.
    """

    methodology: str
    full_sample: Standing | None = None
    hindsight: Comparison | None = None
    returns: Returns | None = None
    sensitivity: tuple[Sensitivity, ...] = ()
    learned: Learned | None = None
    owner: str | None = None
    reference: str | None = None


@attrs.frozen(kw_only=True, eq=False)
class Heading:
    """What a board is about, in a leaderboard or a study. ``splitting`` is the splitter's.

    Attributes
    ----------
    concerns
        What the checks of ``inspect`` found. If one is a ``contradiction``, there are no rows.
    method
        ``"split"``, or ``"model"`` where figures come from a fitted distribution of effects.
    scale, weight
        What each test was divided by, and the column or ``"precision"`` that weighed it.
    pooled
        The metrics that share the board, if several do.
    added_because
        Why a board for a typical test was added to those that were asked for.
    """

    performance: str
    kind: Kind
    better: Direction
    corpus: str
    metric: str | None
    segment: str | None
    baseline: str
    method: Literal["split", "model"] = "split"
    scale: str = "absolute"
    weight: str | None = None
    pooled: tuple[str, ...] = ()
    added_because: str | None = None
    confidence_level: float
    splitting: Mapping[str, Any]
    tests: int
    experiments: int
    notes: tuple[str, ...]
    concerns: tuple[str, ...] = ()
    contradiction: str | None = attrs.field(default=None, repr=False)
    skipped: tuple[Absence, ...]
    failed: tuple[Absence, ...]


@attrs.frozen(kw_only=True, eq=False)
class Board(Heading):
    """Methodologies ranked on one performance function and metric, against one baseline.

    Attributes
    ----------
    summary
        What the performance function measures, in a line.
    per_experiment
        Whether each experiment is scored once, on the one arm that a rule launches.
    splitting
        The splitter's method and settings.
    rows
        Best first. Empty if nothing could be scored.
    cutoffs
        With ``curve``, on a board of rules: the best cut-off at each cost of a launch.
    recommendation
        What to use, wherever there are rows.
    """

    summary: str
    alpha: float
    per_experiment: bool
    rows: tuple[Row, ...]
    recommendation: Recommendation | None = None
    curve: tuple[CurvePoint, ...] = ()
    cutoffs: tuple[CostPoint, ...] = ()
    inference: Inference | None = attrs.field(repr=False)
    full_sample_inference: Inference | None = attrs.field(repr=False)

    def __getitem__(self, methodology: str) -> Row:
        rows = {row.methodology: row for row in self.rows}
        if methodology not in rows:
            absent = (a for a in (*self.failed, *self.skipped) if a.methodology == methodology)
            why = " ".join(f"It is not ranked: {absence.reason}" for absence in absent)
            raise unknown_name(
                "methodology on this board:", methodology, rows, self.contradiction or why
            )
        return rows[methodology]

    def compare(self, methodology: str, against: str, *, full_sample: bool = False) -> Comparison:
        """Compare any two rows, with ``against`` as the baseline."""
        inference = self.full_sample_inference if full_sample else self.inference
        if inference is None:
            missing = "full-sample figures: pass full_sample=True" if self.rows else "rows"
            raise InputError(f"This board has no {missing}.")
        return inference.compare(methodology, against)


AnyBoard = TypeVar("AnyBoard", bound=Heading)


@attrs.frozen(kw_only=True, eq=False)
class Boards(Result, Generic[AnyBoard]):
    """What a leaderboard, an audit and the studies share."""

    boards: tuple[AnyBoard, ...]
    problems: tuple[str, ...] = ()
    runs: tuple[Mapping[str, Any], ...] = ()

    @property
    def concerns(self) -> tuple[str, ...]:
        """The boards' concerns, each stated once."""
        return tuple(once_each(self.boards, [board.concerns for board in self.boards]))

    @property
    def failures(self) -> list[str]:
        """A sentence for each plugin that failed."""
        failed = (f"{a.methodology} {a.reason}" for board in self.boards for a in board.failed)
        return [*self.problems, *failed]

    @property
    def ok(self) -> bool:
        """Whether no plugin failed."""
        return not self.failures


@attrs.frozen(kw_only=True, eq=False)
class Leaderboard(Boards[Board]):
    """Every board of a run.

    Attributes
    ----------
    problems
        Plugins that could not be loaded, and clashes of names.
    runs
        For each corpus, all that is needed to run it again: sources, options and versions.
    details
        Whether text reports give every board in full.
    """

    report: ClassVar[str] = "leaderboard"

    details: bool = attrs.field(default=False, repr=False)

    def to_frame(self) -> pd.DataFrame:
        """One line for each row of each board, with columns such as ``relative_low``."""
        return pd.DataFrame([_line(board, row) for board in self.boards for row in board.rows])


def _figures(comparison: Comparison, prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    blank = dict.fromkeys(("estimate", "low", "high"))
    return {
        f"{prefix}{name}_{part}": value
        for name in names
        for part, value in (plain(getattr(comparison, name)) or blank).items()
    }


def _line(board: Board, row: Row) -> dict[str, Any]:
    about = ("corpus", "metric", "segment", "performance", "baseline", "alpha", "tests")
    line = {name: getattr(board, name) for name in (*about, "experiments")}
    line["methodology"] = row.methodology
    for prefix, standing in (("", row), ("full_sample_", row.full_sample)):
        if standing is None:
            continue
        for name in ("rank", "rank_low", "rank_high", "verdict", "effective_experiments"):
            line[prefix + name] = getattr(standing, name)
        line |= _figures(standing, prefix, ("performance", "difference", "relative"))
    if row.hindsight is not None:
        line["hindsight_verdict"] = row.hindsight.verdict
        line |= _figures(row.hindsight, "hindsight_", ("difference", "relative"))
    line["recommended"] = getattr(board.recommendation, "methodology", None) == row.methodology
    if row.returns is not None:
        line |= {f"return_{part}": value for part, value in plain(row.returns.total).items()}
        line |= {"launches": row.returns.launches, "naive_return": row.returns.naive}
    return line | {"scale": board.scale, "method": board.method}
