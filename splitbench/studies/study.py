"""What the studies of a corpus share: a board's heading, and a result made of such boards."""

from typing import Any, Generic, TypeVar

import attrs
import pandas as pd

from splitbench.ranking.boards import Boards, Heading
from splitbench.results import plain

Row = TypeVar("Row")


@attrs.frozen(kw_only=True, eq=False)
class StudyBoard(Heading, Generic[Row]):
    """One performance function on one metric and segment, with a study's rows."""

    rows: tuple[Row, ...]


Board = TypeVar("Board", bound=StudyBoard[Any])


@attrs.frozen(kw_only=True, eq=False)
class Study(Boards[Board]):
    """Every board of a study."""

    def to_frame(self) -> pd.DataFrame:
        """One line for each row of each board, with columns such as ``difference_low``."""
        about = ("corpus", "metric", "segment", "performance", "baseline", "experiments")
        lines = [
            {name: getattr(board, name) for name in about} | plain(row)
            for board in self.boards
            for row in board.rows
        ]
        return flattened(lines)


def flattened(lines: list[dict[str, Any]]) -> pd.DataFrame:
    """Give each part of a figure a column. One that is null as a whole would add an empty one."""
    frame = pd.json_normalize(lines, sep="_")
    return frame.drop(columns=[name for name in frame if f"{name}_estimate" in frame])
