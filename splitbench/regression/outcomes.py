"""The results of ``check`` and ``record``."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeAlias

import attrs
import pandas as pd

from splitbench.contract.errors import unknown_name
from splitbench.contract.performance import Direction
from splitbench.corpus.corpus import once_each
from splitbench.inference.means import Interval
from splitbench.inference.relative import Relative
from splitbench.inference.standings import Comparison
from splitbench.ranking.boards import Absence
from splitbench.results import Result, plain

Status: TypeAlias = Literal[
    "failed", "gone", "regressed", "inconclusive", "improved", "equivalent", "new", "unchanged"
]
FAILING: tuple[Status, ...] = ("failed", "gone", "regressed", "inconclusive")
#: The most urgent first.
STATUSES: tuple[Status, ...] = (*FAILING, "improved", "equivalent", "new", "unchanged")


@attrs.frozen
class Mover:
    """An experiment that pushes a difference the way it points. All parts add up to the whole."""

    experiment: str
    part: float


@attrs.frozen(kw_only=True)
class Decisions:
    """A rule's launches on the data as they are. Probabilities count as parts of a launch.

    Attributes
    ----------
    flipped
        Decisions that differ. Launching another arm of an experiment is one flip.
    started, stopped
        Tests that launch today and did not, and the reverse.
    """

    total: int
    flipped: float
    started: float
    stopped: float


@attrs.frozen(kw_only=True)
class Change:
    """One methodology on one board, today against the record.

    Attributes
    ----------
    reason
        Why it has failed or gone.
    edits
        What is known to differ: steps, parameters and versions.
    recorded, today
        Its performance on the recorded tests.
    difference, relative
        Today minus the record, and that over the recorded size. Where zero is best, it is the
        difference of the distances from zero.
    hindsight
        The same on the recorded experiments alone, their true effects held fixed. It does not
        bear on the status, and is None if the record is too old to hold what it needs.
    near_zero
        Whether the recorded performance cannot be told from zero.
    margin
        The larger of the two margins, in the performance's unit.
    margin_needed, absolute_margin_needed
        The least of either margin that would let a failing comparison pass.
    """

    methodology: str
    status: Status
    reason: str | None = None
    edits: tuple[str, ...] = ()
    recorded: float | None = None
    today: float | None = None
    difference: Interval | None = None
    relative: Relative | None = None
    near_zero: bool = False
    effective_experiments: float | None = None
    hindsight: Comparison | None = None
    margin: float | None = None
    margin_needed: float | None = None
    absolute_margin_needed: float | None = None
    decisions: Decisions | None = None
    movers: tuple[Mover, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status not in FAILING


@attrs.frozen(kw_only=True)
class BoardName:
    """Which board this is, how large, and what its reader should know."""

    corpus: str
    metric: str | None
    segment: str | None
    performance: str
    tests: int
    experiments: int
    notes: tuple[str, ...] = ()
    concerns: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class CheckedBoard(BoardName):
    """Each methodology's change on one board, the most urgent first."""

    better: Direction
    alpha: float | None
    confidence_level: float
    rows: tuple[Change, ...]


@attrs.frozen(kw_only=True)
class Check(Result):
    """A regression check. It is true if it passed, so ``assert check(...)`` is a test.

    Attributes
    ----------
    margin, absolute_margin
        The share of each recorded performance's size that may be lost; and the amounts that may
        be, by board, with the empty name for every other board.
    new_experiments
        How many experiments the corpora hold that the record does not. They are not scored.
    restated
        The recorded experiments that are changed or missing today, and so were left out.
    unchecked
        The entries of the registry or the record that were not checked.
    plugin_files
        The plugin files that were run.
    problems
        Plugins that could not be loaded, and clashes of names.
    error
        Why nothing could be compared. Only the command line's reports have one; Python raises it.
    runs, recorded_versions, command
        For each corpus, its sources, settings and versions today; the versions that made the
        record; and the words of the command line.
    """

    report: ClassVar[str] = "regression:check"

    record: str | None
    margin: float | None = None
    absolute_margin: Mapping[str, float] = attrs.field(factory=dict)
    boards: tuple[CheckedBoard, ...] = ()
    new_experiments: int = 0
    restated: tuple[str, ...] = ()
    unchecked: tuple[Absence, ...] = ()
    plugin_files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    error: str | None = None
    runs: tuple[Mapping[str, Any], ...] = ()
    recorded_versions: Mapping[str, str | None] = attrs.field(factory=dict)
    command: tuple[str, ...] = ()

    @property
    def concerns(self) -> tuple[str, ...]:
        """The boards' concerns, each stated once."""
        return tuple(once_each(self.boards, [board.concerns for board in self.boards]))

    @property
    def rows(self) -> list[Change]:
        return [row for board in self.boards for row in board.rows]

    @property
    def ok(self) -> bool:
        """Whether something was compared, and every methodology passed."""
        return bool(self.rows) and all(row.ok for row in self.rows)

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, methodology: str) -> Change:
        """A methodology's most urgent row over all boards."""
        rows = [row for row in self.rows if row.methodology == methodology]
        if not rows:
            known = {row.methodology for row in self.rows}
            raise unknown_name("methodology in this check:", methodology, known)
        return min(rows, key=lambda row: STATUSES.index(row.status))

    def to_dict(self) -> dict[str, Any]:
        return {"format": None, "ok": self.ok} | super().to_dict()

    def to_frame(self) -> pd.DataFrame:
        """One line for each methodology on each board."""
        if self.error:
            return pd.DataFrame([{"methodology": None, "status": "error", "reason": self.error}])
        return pd.DataFrame([_line(board, row) for board in self.boards for row in board.rows])


def _about(board: BoardName) -> dict[str, Any]:
    return {
        name: getattr(board, name)
        for name in attrs.fields_dict(BoardName)
        if name not in ("notes", "concerns")
    }


def _line(board: CheckedBoard, row: Change) -> dict[str, Any]:
    nested = {"difference": Interval, "relative": Relative, "decisions": Decisions}
    line = _about(board)
    for name, value in plain(row).items():
        if name in nested:
            parts = value or dict.fromkeys(attrs.fields_dict(nested[name]))
            line |= {f"{name}_{part}": figure for part, figure in parts.items()}
        elif name == "hindsight":
            line["hindsight_verdict"] = value and value["verdict"]
        elif name != "movers":
            line[name] = "; ".join(value) if name == "edits" else value
    return line


@attrs.frozen(kw_only=True)
class RecordedBoard(BoardName):
    """Each recorded methodology's performance on one board."""

    performances: dict[str, float]


@attrs.frozen(kw_only=True)
class Recorded(Result):
    """What ``record`` wrote. It is true if the record was written.

    Attributes
    ----------
    check
        The check that came first, if the record was to be extended.
    """

    report: ClassVar[str] = "regression:recorded"

    record: str
    written: bool
    boards: tuple[RecordedBoard, ...] = ()
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    check: Check | None = None

    @property
    def concerns(self) -> tuple[str, ...]:
        """The boards' concerns, each stated once."""
        return tuple(once_each(self.boards, [board.concerns for board in self.boards]))

    def __bool__(self) -> bool:
        return self.written

    def to_frame(self) -> pd.DataFrame:
        """One line for each methodology on each board; or the check's, if that failed."""
        if self.check is not None and not self.written:
            return self.check.to_frame()
        return pd.DataFrame(
            _about(board) | {"methodology": label, "recorded": value}
            for board in self.boards
            for label, value in board.performances.items()
        )
