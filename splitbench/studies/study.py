"""What the studies of a corpus share: a board's heading, and a result made of such boards."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

import attrs
import pandas as pd

from splitbench.corpus.corpus import once_each
from splitbench.ranking.boards import Heading
from splitbench.results import Result, plain

Row = TypeVar("Row")


@attrs.frozen(kw_only=True, eq=False)
class StudyBoard(Heading, Generic[Row]):
    """One performance function on one metric and segment, with a study's rows."""

    rows: tuple[Row, ...]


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
    def concerns(self) -> tuple[str, ...]:
        """The boards' concerns, each stated once."""
        return tuple(once_each(self.boards, [board.concerns for board in self.boards]))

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
