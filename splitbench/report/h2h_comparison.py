"""The report of a comparison of protocols."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from splitbench.report import numbers
from splitbench.report.charts import Axis, Entry, Forest, Mark, Tone
from splitbench.report.document import (
    Cell,
    Column,
    Document,
    Facts,
    Notes,
    Section,
    Table,
)
from splitbench.report.numbers import count, level, percent

if TYPE_CHECKING:
    from splitbench.h2h.comparison import ProtocolBoard, ProtocolComparison, ProtocolRow
    from splitbench.h2h.rates import Figure

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "baseline": "strong"}
_WHERE = {
    "constant": "",
    "varying": ", unevenly across geos",
    "largest": ", all in the largest geo",
}


def document(result: "ProtocolComparison") -> Document:
    failed = [f"{each.protocol}: {each.reason}" for each in result.failed]
    return Document(
        "Protocols, replayed on your history",
        [
            *(_section(result, board) for board in result.boards),
            Section("How to read this", [Facts(_legend(result))]) if result.boards else None,
            Notes([f"{each.protocol}: {each.reason}" for each in result.skipped], "Skipped"),
            Notes([*failed, *result.problems], "Failed", "bad"),
            Notes(result.notes, "Notes"),
        ],
        subtitle=(
            f"{count(result.replays, 'replay')} of {count(result.days, 'day')} in "
            f"{count(result.geos, 'geo')}, {result.first_day} to {result.last_day}; "
            f"lag {result.lag}, seed {result.seed}"
        ),
        finding=list(_finding(result)),
    )


def _finding(result: "ProtocolComparison") -> Iterator[str]:
    if not result.boards:
        yield "No protocol could be ranked."
        return
    board = result.boards[-1]
    sound = [
        row
        for row in board.rows
        if all(_covers(each[row.protocol], result.confidence_level) for each in result.boards)
    ]
    best = (sound or board.rows)[0]
    miss = f"its estimate typically misses by {percent(best.error.estimate)}"
    if not sound:
        yield f"No protocol gave an interval that holds. The closest is {best.protocol}: {miss}."
    else:
        wins = ""
        if best.power:
            uplift = percent(board.true_uplift, signed=True)
            wins = f", and it detects an uplift of {uplift} in {best.power.estimate:.0%} of replays"
        yield f"Of the protocols whose interval holds, {best.protocol} is the most precise: {miss}{wins}."
        close = [
            r.protocol
            for r in sound[1:]
            if board.inference.verdict(r.protocol, best.protocol) != "worse"
        ]
        if close:
            yield f"Its lead over {numbers.listing(close, 3)} may be chance."
    if not board.scenario.carry_over:
        yield (
            "These replays credit every conversion to the day's own competitor, which flatters "
            "frequent swaps. If some come a day late, see what that costs with --carry-over 0.2."
        )
    if result.stretches is None:
        yield (
            "The history is short, so all replays share days. The intervals and verdicts hold for "
            "these days alone, and other months may rank the protocols differently."
        )


def _covers(row: "ProtocolRow", confidence_level: float) -> bool:
    """Allow for chance and for a small shortfall, but not for a wide interval on a poor rate."""
    if row.coverage is None:
        return False
    rate, misses = row.coverage, 1 - confidence_level
    return rate.estimate >= 1 - 2 * misses and rate.high >= 1 - 1.3 * misses


def _title(board: "ProtocolBoard") -> str:
    scenario = board.scenario
    if not scenario.uplift:
        return "With no real difference"
    title = f"With an uplift of {percent(board.true_uplift, signed=True)}{_WHERE[scenario.shape]}"
    if scenario.carry_over:
        title += f", and {scenario.carry_over:.0%} carried over {count(scenario.carry_days, 'day')}"
    return title


def _point(figure: "Figure | None", signed: bool = False) -> str:
    return "–" if figure is None else percent(figure.estimate, signed=signed)


def _span(figure: "Figure | None", signed: bool = False) -> str:
    return "–" if figure is None else numbers.interval(figure, as_percent=True, signed=signed)


def _section(result: "ProtocolComparison", board: "ProtocolBoard") -> Section:
    real = bool(board.scenario.uplift)
    ranking = Table(
        [
            Column("Rank", "right"),
            Column("Protocol"),
            Column("Typical error", "right"),
            Column(f"Against {result.baseline}", "right", drop=1),
            Column("Verdict"),
        ],
        [
            [
                f"{row.rank} ({row.rank_low}–{row.rank_high})"
                if row.rank_low < row.rank_high
                else str(row.rank),
                row.protocol,
                _span(row.error),
                "" if row.verdict == "baseline" else _span(row.relative, signed=True),
                Cell(row.verdict, _TONES.get(row.verdict, "muted")),
            ]
            for row in board.rows
        ],
        f"Splitting users, which ad platforms do not allow, would miss by {_span(board.user_split)}."
        if board.user_split
        else "",
    )
    titles = {"bias": "Bias", "spread": "Spread", "coverage": "Coverage"}
    titles |= {"power": "Power"} if real else {}
    titles["wrong_winner"] = "Wrong winner"
    columns = [Column("Protocol"), *(Column(title, "right") for title in titles.values())]
    brief, full = (
        Table(
            columns,
            [
                [row.protocol, *(write(getattr(row, name), name == "bias") for name in titles)]
                for row in board.rows
            ],
        )
        for write in (_point, _span)
    )
    forest = Forest(
        entries=[
            Entry(
                row.protocol,
                [
                    Mark(
                        row.error.estimate,
                        row.error.low or 1e-300,
                        row.error.high,
                        _TONES.get(row.verdict),
                    )
                ],
                _point(row.error),
            )
            for row in board.rows
        ],
        title=_title(board),
        axis=Axis("Typical error of the uplift", percent=True, log=True),
        reference=None,
    )
    return Section(_title(board), [ranking, forest, full])


def _legend(result: "ProtocolComparison") -> Iterator[tuple[str, str]]:
    yield "Typical error", "how far the estimated uplift falls from the truth (root mean square)"
    yield "Bias, spread", "the part of that error that is systematic, and the part that is luck"
    yield (
        "Coverage",
        (
            f"how often the protocol's {level(result.confidence_level)} interval holds the truth; "
            "a dash means that it has no interval"
        ),
    )
    yield "Power", "how often it names the true winner"
    yield "Wrong winner", "how often it names a false one; with no interval, by the estimate's sign"
    basis = "the luck of the replays, and not for other months"
    if result.stretches:
        basis = (
            f"the luck of the replays and of the months: overlapping replays are not independent, "
            f"so they count as {result.stretches} separate stretches of history"
        )
    yield "In brackets", f"{level(result.confidence_level)} intervals, which allow for {basis}"
