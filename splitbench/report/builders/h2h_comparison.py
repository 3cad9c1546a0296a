"""The report of a comparison of protocols."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from splitbench.phrases import counted, series
from splitbench.report.builders.h2h_plan import rerun
from splitbench.report.render.charts import Axis, Entry, Forest, Mark, Tone
from splitbench.report.render.document import (
    Cell,
    Column,
    Document,
    Facts,
    Notes,
    Section,
    Table,
)
from splitbench.report.render.numbers import level, percent

if TYPE_CHECKING:
    from splitbench.h2h.comparison.boards import ProtocolBoard, ProtocolComparison, ProtocolRow
    from splitbench.h2h.comparison.monte_carlo import Figure

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "baseline": "strong"}
#: A protocol is of no use with an interval this wide on each side, or with less power than this.
_USELESS, _WEAK = 0.25, 0.5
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
            *(_section(board) for board in result.boards),
            Section("How to read this", [Facts(_legend(result))]) if result.boards else None,
            Notes([f"{each.protocol}: {each.reason}" for each in result.skipped], "Skipped"),
            Notes([*failed, *result.problems], "Failed", "bad"),
            Notes(result.notes, "Notes"),
            rerun(result.command),
        ],
        subtitle=(
            f"{counted(result.replays, 'replay')} of {counted(result.days, 'day')} in "
            f"{counted(result.geos, 'geo')}, {result.first_day} to {result.last_day}; "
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
    # An interval also holds by being too wide to tell anything, so the narrowest leads.
    margin = {row.protocol: math.inf if row.margin is None else row.margin for row in board.rows}
    sound = [row for row in sound if math.isfinite(margin[row.protocol])]
    sound.sort(key=lambda row: margin[row.protocol])
    best = (sound or board.rows)[0]
    miss = f"its estimate typically misses by {percent(best.error.estimate)}"
    uplift = percent(board.true_uplift, signed=True)
    if not sound:
        yield (
            f"No protocol gave a bounded interval that holds. The closest is {best.protocol}: "
            f"{miss}."
        )
    elif margin[best.protocol] > _USELESS or (best.power and best.power.estimate < _WEAK):
        goal = f"an uplift of {uplift}" if best.power else "any likely uplift"
        yield (
            f"No protocol detects {goal} reliably in {counted(result.days, 'day')}: the narrowest "
            f"interval that holds is typically ±{percent(best.margin)}. Try more days or geos."
        )
    else:
        wins = ""
        if best.power:
            wins = f", and it detects an uplift of {uplift} in {best.power.estimate:.0%} of replays"
        most = f"{best.protocol} has the narrowest, typically ±{percent(best.margin)}"
        yield f"Of the protocols whose interval holds, {most}: {miss}{wins}."
        close = [
            r.protocol
            for r in sound[1:]
            if board.inference.verdict(r.protocol, best.protocol) != "worse"
            if margin[r.protocol] <= _USELESS
        ]
        if close:
            yield f"In error, it is not shown to be ahead of {series(close, 3)}."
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
        title += (
            f", and {scenario.carry_over:.0%} carried over {counted(scenario.carry_days, 'day')}"
        )
    return title


def _short(value: float, sign: str = "") -> str:
    """Write a figure in few characters, with two significant digits down to 0.10."""
    places = 2 if abs(value) < 0.995 else 1 if abs(value) < 9.95 else 0
    return f"{value:{sign}.{places}f}" if round(value, 2) else "0"


def _range(figure: "Figure", scale: float = 100, shift: float = 0) -> str:
    low, high = (scale * end + shift for end in (figure.low, figure.high))
    if math.isfinite(high):
        return f"{_short(low)}–{_short(high)}"
    return f"over {_short(low)}" if low >= 0.005 else "unbounded"


def _error(figure: "Figure") -> str:
    return f"{_short(100 * figure.estimate)}% ({_range(figure)})"


def _section(board: "ProtocolBoard") -> Section:
    entries = [
        Entry(
            row.protocol,
            [Mark(row.error.estimate, row.error.low, row.error.high, _TONES.get(row.verdict))],
            percent(row.error.estimate),
        )
        for row in board.rows
        if row.error.estimate > 1e-9
    ]
    axis = Axis("Typical error of the uplift", percent=True, log=True)
    forest = Forest(entries=entries, axis=axis, reference=None)
    return Section(_title(board), [_ranking(board), forest, _details(board)])


def _ranking(board: "ProtocolBoard") -> Table:
    rows: list[list[str | Cell]] = []
    for row in board.rows:
        ranks = f" ({row.rank_low}–{row.rank_high})" * (row.rank_low < row.rank_high)
        times = ""
        if row.relative and row.verdict != "baseline":
            times = f"{_short(1 + row.relative.estimate)}× ({_range(row.relative, 1, 1)})"
        verdict = Cell(row.verdict, _TONES.get(row.verdict, "muted"))
        rows.append([f"{row.rank}{ranks}", row.protocol, _error(row.error), times, verdict])
    figures = Column("Typical error", "right"), Column("Against baseline", "right")
    caption = ""
    if board.user_split:
        caption = f"Splitting users, which ad platforms rule out, gives {_error(board.user_split)}."
    return Table([Column("Rank"), Column("Protocol"), *figures, Column("Verdict")], rows, caption)


def _details(board: "ProtocolBoard") -> Table:
    """Each figure has its interval on the line below, so that all five fit a terminal."""
    names = ["spread", "coverage", *["power"] * bool(board.scenario.uplift), "wrong_winner"]
    rows: list[list[str | Cell]] = []
    for row in board.rows:
        figures = [getattr(row, name) for name in names]
        points = [f"{_short(100 * each.estimate)}%" if each else "–" for each in figures]
        ranges = [f"±{_short(50 * (row.bias.high - row.bias.low))}"]
        ranges += [_range(each) if each else "" for each in figures]
        rows.append([row.protocol, f"{_short(100 * row.bias.estimate, '+')}%", *points])
        rows.append(["", *(Cell(f"({text})" if text else "", "muted") for text in ranges)])
    titles = (name.replace("_", " ").capitalize() for name in ["bias", *names])
    return Table([Column("Protocol"), *(Column(title, "right") for title in titles)], rows)


def _legend(result: "ProtocolComparison") -> Iterator[tuple[str, str]]:
    yield "Typical error", "how far the estimated uplift falls from the truth, on average"
    yield (
        "Bias, spread",
        "the error's systematic part (its mean), and its luck (standard deviation)",
    )
    yield (
        "Coverage",
        (
            f"how often the protocol's {level(result.confidence_level)} interval holds the truth; "
            "a dash means that it has no interval"
        ),
    )
    yield "Power", "how often it names the true winner"
    yield "Wrong winner", "how often it names a false one; with no interval, by the estimate's sign"
    yield "Verdict", "holds for all protocols at once, so it is more cautious than one interval"
    basis = "the luck of the replays, and not for other months"
    if result.stretches:
        basis = (
            f"the luck of the replays and of the months: overlapping replays are not independent, "
            f"so they count as {result.stretches} separate stretches of history"
        )
    yield "In brackets", f"{level(result.confidence_level)} intervals, which allow for {basis}"
