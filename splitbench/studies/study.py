"""What the studies of a corpus share: a board's heading, and a result made of such boards."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

import attrs
import pandas as pd

from splitbench.contract.methodology import Kind
from splitbench.contract.performance import Direction
from splitbench.ranking.boards import Absence
from splitbench.ranking.scored import ScoredBoard
from splitbench.results import Result, plain

Row = TypeVar("Row")


@attrs.frozen(kw_only=True, eq=False)
class StudyBoard(Generic[Row]):
    """One performance function on one metric and segment, with a study's rows."""

    performance: str
    kind: Kind
    better: Direction
    corpus: str
    metric: str | None
    segment: str | None
    baseline: str
    confidence_level: float
    splitting: Mapping[str, Any]
    tests: int
    experiments: int
    notes: tuple[str, ...]
    skipped: tuple[Absence, ...]
    failed: tuple[Absence, ...]
    rows: tuple[Row, ...]


def heading(scored: ScoredBoard) -> dict[str, Any]:
    """Return every field of a ``StudyBoard`` but its rows."""
    return {
        "performance": scored.judge.label,
        "kind": scored.judge.function.kind,
        "better": scored.judge.function.better,
        "corpus": scored.corpus,
        "metric": scored.tests.metric,
        "segment": scored.tests.segment,
        "baseline": scored.baseline,
        "confidence_level": scored.confidence_level,
        "splitting": scored.splitting,
        "tests": len(scored.tests),
        "experiments": len(scored.tests.starts),
        "notes": scored.notes,
        "skipped": tuple(Absence(*item) for item in sorted(scored.judged.skipped.items())),
        "failed": tuple(Absence(*item) for item in sorted(scored.judged.failed.items())),
    }


Board = TypeVar("Board", bound=StudyBoard[Any])


@attrs.frozen(kw_only=True, eq=False)
class Study(Result, Generic[Board]):
    """Every board of a study. ``problems`` and ``runs`` are as in a leaderboard."""

    boards: tuple[Board, ...]
    problems: tuple[str, ...] = ()
    runs: tuple[Mapping[str, Any], ...] = ()

    def run_by(self, command: Sequence[str]) -> Self:
        """Note the words of the command line that made it."""
        return attrs.evolve(self, runs=tuple({**run, "command": command} for run in self.runs))

    @property
    def failures(self) -> list[str]:
        """A sentence for each plugin that failed."""
        failed = (f"{a.methodology} {a.reason}" for board in self.boards for a in board.failed)
        return [*self.problems, *failed]

    def to_frame(self) -> pd.DataFrame:
        """One line for each row of each board, with columns such as ``difference_low``."""
        about = ("corpus", "metric", "segment", "performance", "baseline", "experiments")
        lines = [
            {name: getattr(board, name) for name in about} | plain(row)
            for board in self.boards
            for row in board.rows
        ]
        frame = pd.json_normalize(lines, sep="_")
        # A figure that is null as a whole leaves an empty column beside those of its parts.
        whole = [name for name in frame if f"{name}_estimate" in frame]
        return frame.drop(columns=whole)
