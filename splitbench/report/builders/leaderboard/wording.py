"""What boards and their figures are called, and which figure each board shows."""

import math
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Literal, Self

import attrs

from splitbench.inference.standings import Comparison, Standing
from splitbench.phrases import series
from splitbench.ranking.boards import Board, Row
from splitbench.report.render import numbers
from splitbench.report.render.charts import Axis, Mark, Tone

NOUNS = {"estimator": "estimator", "rule": "launch rule"}
TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "baseline": "muted", "same": "muted"}
_DIRECTIONS = {
    "lower": "lower is better",
    "higher": "higher is better",
    "zero": "nearest zero is best",
}


def named(methodology: str) -> str:
    """Set a name off from the sentence around it, since many are plain words."""
    return f"“{methodology}”"


def some(methodologies: Sequence[str], limit: int | None = 3) -> str:
    return series(map(named, methodologies), limit)


def error_change(factor: float) -> str:
    return f"{100 * abs(factor - 1):.3g}% {'larger' if factor > 1 else 'smaller'}"


def corpus(board: Board) -> str:
    """The corpus's name, without its folders."""
    path = PurePath(board.corpus)
    return path.name if path.suffix else board.corpus


def quantity(board: Board) -> str:
    """``launch-only-value:cost=1`` as ``launch-only value (cost=1)``."""
    name, _, parameters = board.performance.partition(":")
    return " ".join(name.rsplit("-", 1 + ("-per-" in name))) + (
        f" ({parameters})" if parameters else ""
    )


def subject(board: Board) -> str:
    return f"{NOUNS[board.kind].capitalize()}s by {quantity(board)}"


def scored(board: Board) -> str:
    """What has one score on the board."""
    return "experiment" if board.per_experiment else "test"


def direction(board: Board) -> str:
    return _DIRECTIONS[board.better]


def place(board: Board, boards: Sequence[Board]) -> str:
    """Which data a board is about, among ``boards``: ``asos, metric 2, 2024``."""
    others = {other.corpus: corpus(other) for other in boards if other.corpus != board.corpus}
    source = board.corpus if corpus(board) in others.values() else corpus(board)
    metric = None if board.metric is None else f"metric {board.metric}"
    typical = "typical test" if board.added_because else None
    pooled = "all metrics" if board.pooled and not typical else None
    parts = (source if others else None, typical, pooled, metric, board.segment)
    return ", ".join(filter(None, parts))


def title(board: Board, boards: Sequence[Board]) -> str:
    rivals = {other.baseline for other in boards if other.performance == board.performance}
    against = f" against {board.baseline}" if len(rivals) > 1 else ""
    where = place(board, boards)
    return subject(board) + against + (f" ({where})" if where else "")


def share(alpha: float) -> str:
    """Name the share of each test that a methodology saw."""
    return "all of the data" if alpha == 1 else f"{100 * alpha:.4g}% of the data"


def sample(alpha: float) -> str:
    """`share`, as a heading and with its symbol."""
    return "All data (α = 1)" if alpha == 1 else f"{share(alpha)} (α = {alpha:.4g})"


def weighing(board: Board) -> str:
    """Say how much each test counts."""
    lead = "In a typical test" if board.added_because else "On each metric's board"
    scale = {
        "absolute": "tests count in the metric's own units, so noisy ones count for most",
        "relative": "each test is divided by its experiment's mean",
        "standardized": "each test is divided by its standard error, so all have an equal say",
    }[board.scale]
    if board.weight:
        scale = scale.partition(", so")[0] + f", and weighted by {board.weight}"
    if board.pooled:
        lead = "In a typical test" if board.added_because else "On the pooled board"
        scale += f", and {len(board.pooled)} metrics are pooled"
    why = f" It is added because {board.added_because}." if board.added_because else ""
    return f"{lead}, {scale}.{why}"


def full_sample(board: Board, row: Row) -> Standing | None:
    """A row's full-sample standing, where that is a second measurement."""
    return None if board.alpha == 1 else row.full_sample


def samples(board: Board) -> list[str]:
    """Name each measurement that the board's rows have."""
    both = bool(board.rows) and full_sample(board, board.rows[0]) is not None
    return [sample(board.alpha), *([sample(1)] if both else [])]


def standings(board: Board, row: Row) -> Iterator[Standing]:
    """A row's standing in each of `samples`."""
    yield row
    if full := full_sample(board, row):
        yield full


def challengers(board: Board) -> list[str]:
    """The methodologies that differ from the baseline, best first."""
    return [row.methodology for row in board.rows if row.verdict not in ("baseline", "same")]


def rank_range(standing: Standing) -> str:
    low, high = standing.rank_low, standing.rank_high
    return str(low) if low == high else f"{low}-{high}"


def is_bounded(figure: numbers.Estimated | None) -> bool:
    return figure is not None and math.isfinite(figure.low) and math.isfinite(figure.high)


@attrs.frozen
class Measure:
    """The figure that a board shows for each row, in units of 10 to the ``exponent``."""

    field: Literal["relative", "difference", "performance"]
    exponent: int = 0

    @classmethod
    def of(cls, board: Board, rows: Sequence[Row] | None = None) -> Self:
        """Percentages where they can be trusted for these rows, and else the metric's units."""
        found = [standing for row in rows or board.rows for standing in standings(board, row)]
        # A loss cannot fall by 100%. An estimate that says so is mostly noise.
        lowest = -1 if board.better == "lower" else -math.inf
        if all(s.relative is not None and s.relative.estimate > lowest for s in found):
            withheld = all(math.isnan(standing.performance.low) for standing in found)
            no_better = withheld and board.experiments > 1
            if no_better or all(is_bounded(standing.relative) for standing in found):
                return cls("relative")
        field: Literal["difference", "performance"]
        field = "performance" if board.better == "zero" else "difference"
        sizes = sorted(filter(None, (abs(getattr(row, field).estimate) for row in board.rows)))
        typical = sizes[len(sizes) // 2] if sizes else 1.0
        return cls(field, 0 if 0.1 <= typical < 1000 else math.floor(math.log10(typical)))

    @property
    def is_percent(self) -> bool:
        return self.field == "relative"

    @property
    def comparative(self) -> "Measure":
        """The measure for comparisons that have no performance of their own."""
        return Measure("difference", self.exponent) if self.field == "performance" else self

    @property
    def title(self) -> str:
        return {"relative": "Change", "difference": "Diff.", "performance": "Value"}[self.field]

    def describe(self, board: Board) -> str:
        what = {
            "relative": f"Change in {quantity(board)} against {named(board.baseline)}",
            "difference": f"Difference in {quantity(board)} from {named(board.baseline)}",
            "performance": f"Mean {quantity(board)}",
        }[self.field]
        return what + (f", in units of 1e{self.exponent}" if self.exponent else "")

    def axis(self, board: Board) -> Axis:
        return Axis(f"{self.describe(board)} ({direction(board)})", percent=self.is_percent)

    def point(self, comparison: Comparison) -> str:
        """The estimate as text. The baseline differs from itself by nothing worth writing."""
        if comparison.verdict == "baseline" and self.field != "performance":
            return ""
        return numbers.point(self.mark(comparison), as_percent=self.is_percent)

    def mark(self, comparison: Comparison) -> Mark:
        """The figure, toned by its verdict."""
        figure = getattr(comparison, self.field)
        if figure is None:
            return Mark(math.nan)
        unit = 10.0**self.exponent
        tone = TONES.get(comparison.verdict)
        return Mark(figure.estimate / unit, figure.low / unit, figure.high / unit, tone)
