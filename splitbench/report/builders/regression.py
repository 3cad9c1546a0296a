"""The reports of ``check`` and ``record``."""

import decimal
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from splitbench.phrases import counted, series
from splitbench.regression.outcomes import (
    STATUSES,
    BoardName,
    Change,
    Check,
    CheckedBoard,
    Decisions,
    Recorded,
)
from splitbench.report.render import numbers
from splitbench.report.render.charts import Axis, Entry, Forest, Mark, Tone
from splitbench.report.render.document import (
    Block,
    Cell,
    Code,
    Column,
    Document,
    Facts,
    HtmlOnly,
    Notes,
    Section,
    Table,
)

_TONES: dict[str, Tone] = {
    "failed": "bad",
    "gone": "bad",
    "regressed": "bad",
    "inconclusive": "warning",
    "improved": "good",
    "unchanged": "muted",
}
_BETTER = {"lower": "Lower", "higher": "Higher", "zero": "Nearer to zero"}
#: A pull request's comment has a limit on its length, so only this many rows get details.
_MOST_DETAILS = 20
_MOST_SENTENCES = 5
#: Past this many boards, those on which nothing moved get a line and not a table.
_FEW_BOARDS = 4


def check(result: Check) -> Document:
    if result.error:
        finding = ["Nothing was compared.", *result.error.splitlines()]
        return Document("Regression check", [], finding=finding, tone="bad")
    return Document(
        "Regression check",
        _check_blocks(result),
        subtitle=f"Against {result.record}, with a margin of {_margins(result)}",
        finding=_finding(result),
        tone="good" if result.ok else "bad",
    )


def _margins(result: Check) -> str:
    amounts = (f"{a:g}{f' on {name}' * bool(name)}" for name, a in result.absolute_margin.items())
    return ", or ".join([numbers.level(result.margin or 0), *amounts])


def recorded(result: Recorded) -> Document:
    if result.check is not None and not result.written:
        finding = [*_finding(result.check), f"So {result.record} was not extended."]
        return Document("Record", _check_blocks(result.check), finding=finding, tone="bad")
    several = _several_corpora(result.boards)
    table = Table(
        [Column("Board"), Column("Tests", "right"), Column("Methodologies")],
        [
            (title(board, several), f"{board.tests:,}", ", ".join(board.performances))
            for board in result.boards
        ],
    )
    labels = {label for board in result.boards for label in board.performances}
    what = counted(len(labels), "methodology", "methodologies")
    finding = [f"Recorded {what} in {result.record}."]
    if result.check is not None:
        added = counted(result.check.new_experiments, "new experiment")
        finding = [
            f"The check passed: {_tally(result.check)}.",
            f"Added {added} to {result.record}.",
        ]
        if restated := result.check.restated:
            finding.append(f"Took in as restated: {series(restated, _MOST_DETAILS)}.")
    blocks = [
        table,
        Notes(result.concerns, "Concerns", "warning"),
        _notes(result.notes, result.boards),
        _problems(result.problems),
    ]
    return Document("Record", blocks, finding=finding, tone="good")


def title(board: BoardName, with_corpus: bool) -> str:
    """Name a board by all that tells it from the others."""
    place = _place(board, with_corpus)
    return f"{board.performance} ({place})" if place else board.performance


def _place(board: BoardName, with_corpus: bool) -> str:
    metric = board.metric and f"metric {board.metric}"
    return ", ".join(filter(None, [board.corpus * with_corpus, metric, board.segment]))


def _notes(own: Sequence[str], boards: Sequence[BoardName]) -> Notes:
    """Say each board's note once, and where it applies unless that is everywhere."""
    several = _several_corpora(boards)
    everywhere = len({_place(board, several) for board in boards})
    places = defaultdict[str, dict[str, None]](dict)
    for board in boards:
        for note in board.notes:
            places[note][_place(board, several)] = None
    said = (
        note if len(where) == everywhere else f"On {'; '.join(where)}: {note}"
        for note, where in places.items()
    )
    return Notes([*own, *said], "Notes")


def _several_corpora(boards: Sequence[BoardName]) -> bool:
    return len({board.corpus for board in boards}) > 1


def _problems(problems: Sequence[str]) -> Notes:
    return Notes(problems, "Plugins that did not load", "bad")


def _check_blocks(result: Check) -> list[Block]:
    several = _several_corpora(result.boards)
    moved = [(board, row) for board in result.boards for row in board.rows if row.movers]
    moved.sort(key=lambda pair: STATUSES.index(pair[1].status))
    detailed = {id(row) for _, row in moved[:_MOST_DETAILS]}
    quiet = [b for b in result.boards if all(row.status == "unchanged" for row in b.rows)]
    quiet = quiet if len(result.boards) > _FEW_BOARDS else []
    listed = Table(
        [Column("Board"), Column("Tests", "right"), Column("Methodologies", "right")],
        [(title(b, several), f"{b.tests:,}", f"{len(b.rows):,}") for b in quiet],
    )
    in_full = [board for board in result.boards if board not in quiet]
    sections = [
        Section(
            title(board, several),
            [
                _table(board),
                _chart(board),
                *(_details(row) for row in board.rows if id(row) in detailed),
            ],
            _subtitle(board),
        )
        for board in in_full
    ]
    edits = (f"{r.methodology}: {'; '.join(r.edits)}" for r in result.rows if r.edits)
    reasons = (f"{r.methodology} {r.reason}" for r in result.rows if r.reason)
    return [
        *sections,
        Section("Boards on which nothing moved", [listed]),
        Notes(dict.fromkeys(reasons), "Not compared", "bad"),
        Notes(dict.fromkeys(edits), "Edited since the record"),
        Notes((f"{a.methodology}: {a.reason}" for a in result.unchecked), "Not checked", "warning"),
        Notes(_some(result.restated), "Restated experiments, left out", "warning"),
        Notes(result.concerns, "Concerns", "warning"),
        Notes(result.plugin_files, "Plugin files that were run"),
        _notes(result.notes, result.boards),
        _problems(result.problems),
        HtmlOnly(lambda: [Section("How to run it again", _instructions(result))]),
    ]


def _some(names: Sequence[str]) -> list[str]:
    more = len(names) - _MOST_DETAILS
    return [*names[:_MOST_DETAILS], f"and {more:,} more, which the JSON lists" * (more > 0)]


def _instructions(result: Check) -> Iterator[Block]:
    def listed(pairs: Mapping[str, object]) -> str:
        return ", ".join(f"{name} {value}" for name, value in pairs.items() if value is not None)

    if result.command:
        yield Code(shlex.join(["splitbench", *result.command]))
    else:
        margins = f"margin={numbers.level(result.margin or 0)!r}"
        margins += f", absolute_margin={result.absolute_margin!r}" * bool(result.absolute_margin)
        yield Code(f"sb.check(against={result.record!r}, {margins})", "python")
    for run in result.runs:
        facts = {
            "Corpus": ", ".join(run["sources"]) or "A table in memory: pass it again",
            "Registry": run["registry"],
            "Plugin files": ", ".join(run["plugins"]),
            "Settings": listed({**run["reading"], **run["settings"]}),
            "Versions": listed(run["versions"]),
            "Recorded with": listed(result.recorded_versions),
        }
        yield Facts((name, text) for name, text in facts.items() if text)


def _subtitle(board: CheckedBoard) -> str:
    size = f"{counted(board.tests, 'test')} in {counted(board.experiments, 'experiment')}"
    if board.alpha is None:
        return f"{counted(board.tests, 'replay')} of the history. Lower is better."
    return f"{size}, at α = {board.alpha:g}. {_BETTER[board.better]} is better."


def _in_percent(board: CheckedBoard, row: Change) -> bool:
    """A share of a figure that may be zero would mislead."""
    return row.relative is not None and not row.near_zero and board.better != "zero"


def change_of(board: CheckedBoard, row: Change) -> str:
    if _in_percent(board, row):
        return numbers.interval(row.relative, as_percent=True)
    return numbers.interval(row.difference)


def _table(board: CheckedBoard) -> Table:
    has_change = any(row.status != "unchanged" and row.difference for row in board.rows)
    has_flips = any(row.decisions and row.decisions.flipped for row in board.rows)
    columns = [
        Column("Methodology"),
        Column("Status"),
        Column("In hindsight", drop=3),
        Column("Recorded", "right", drop=1),
        Column("Today", "right", drop=2),
        Column(f"Change ({numbers.level(board.confidence_level)} interval)"),
        Column("Flips", "right"),
    ]
    rows = [
        (
            row.methodology,
            Cell(row.status, _TONES.get(row.status)),
            row.hindsight.verdict if row.hindsight else "",
            "" if row.recorded is None else numbers.number(row.recorded),
            "" if row.today is None else numbers.number(row.today),
            change_of(board, row) if row.difference and row.status != "unchanged" else "",
            _launches(row.decisions.flipped) if row.decisions else "",
        )
        for row in board.rows
    ]
    shown = {2: any(row.hindsight for row in board.rows), 5: has_change, 6: has_flips}
    hidden = [columns[place] for place, has in shown.items() if not has]
    return Table(columns, rows).keeping(lambda column: column not in hidden)


def _chart(board: CheckedBoard) -> Forest:
    rows = [row for row in board.rows if row.difference]
    percent = all(_in_percent(board, row) or row.status == "unchanged" for row in rows)
    entries = []
    for row in rows:
        figure = (row.relative if percent else None) or row.difference
        assert figure is not None
        mark = Mark(figure.estimate, figure.low, figure.high, _TONES.get(row.status))
        entries.append(Entry(row.methodology, [mark], row.status))
    what = "distance from zero" if board.better == "zero" else board.performance
    direction = "higher" if board.better == "higher" else "lower"
    return Forest(
        title=f"Change since the record: {title(board, False)}",
        entries=entries,
        axis=Axis(f"Change in {what}; {direction} is better", percent=percent),
    )


def _launches(count: float) -> str:
    return f"{count:,.0f}" if abs(count - round(count)) < 1e-6 else f"{count:,.1f}"


def flips_of(decisions: Decisions) -> str:
    return (
        f"{_launches(decisions.flipped)} of {counted(decisions.total, 'launch decision')} "
        f"flipped: {_launches(decisions.started)} now launch, and "
        f"{_launches(decisions.stopped)} no longer do."
    )


def _details(row: Change) -> Section:
    table = Table(
        [Column("Experiments that moved most"), Column("Part of the change", "right")],
        [(mover.experiment, numbers.number(mover.part, signed=True)) for mover in row.movers],
    )
    said = [
        f"The change is {numbers.interval(row.difference)}.",
        _in_hindsight(row),
        flips_of(row.decisions) if row.decisions else "",
        advice(row),
    ]
    return Section(f"{row.methodology}: {row.status}", [table], " ".join(filter(None, said)))


def _in_hindsight(row: Change) -> str:
    if row.hindsight is None:
        return ""
    change = numbers.interval(row.hindsight.difference)
    return f"In hindsight, on these very experiments, it is {change}: {row.hindsight.verdict}."


def advice(row: Change) -> str:
    """Say which margin would let a failing comparison pass."""
    if row.status not in ("regressed", "inconclusive"):
        return ""
    if row.absolute_margin_needed is None:
        return "No margin would pass: these experiments put no bound on the loss."
    flags = [f"--absolute-margin {_rounded_up(row.absolute_margin_needed):g}"]
    if row.margin_needed is not None:
        flags.insert(0, _margin_flag(row.margin_needed))
    near_zero = "The recorded performance cannot be told from zero. " * row.near_zero
    return f"{near_zero}It would pass with {' or '.join(flags)}."


def _margin_flag(share: float) -> str:
    return f"--margin {_rounded_up(100 * share):g}%"


def _rounded_up(value: float) -> float:
    """Two digits, and never less than the value, so that the margin shown does pass."""
    context = decimal.Context(prec=2, rounding=decimal.ROUND_CEILING)
    return float(context.create_decimal(value * (1 + 1e-9)))


def sentence(board: CheckedBoard, row: Change, with_corpus: bool) -> str:
    """Say in one line how a row stands."""
    if row.reason:
        return f"{row.methodology} {row.reason.rstrip('.')}."
    verb = row.status if row.status in ("regressed", "improved") else f"is {row.status}"
    change = f": {change_of(board, row)}" if row.movers else ""
    return f"{row.methodology} {verb} on {title(board, with_corpus)}{change}."


def _tally(result: Check) -> str:
    worst = Counter(result[name].status for name in {row.methodology for row in result.rows})
    return series(f"{worst[status]:,} {status}" for status in STATUSES if worst[status])


def _finding(result: Check) -> Iterator[str]:
    yield f"The check {'passed' if result.ok else 'failed'}: {_tally(result)}."
    several = _several_corpora(result.boards)
    failing = [(board, row) for board in result.boards for row in board.rows if not row.ok]
    sentences = list(dict.fromkeys(sentence(board, row, several) for board, row in failing))
    yield from sentences[:_MOST_SENTENCES]
    if more := sentences[_MOST_SENTENCES:]:
        yield f"The tables show {counted(len(more), 'more failure')}."
    needed = [row.margin_needed for _, row in failing if row.margin_needed is not None]
    if len(failing) == 1:
        yield advice(failing[0][1])
    elif failing and len(needed) == len(failing):
        yield f"All would pass with {_margin_flag(max(needed))}."
    if failing:
        yield "To accept the change, run splitbench record again; -m NAME accepts one entry."
    if result.unchecked:
        yield f"It did not check {series([a.methodology for a in result.unchecked], 5)}."
    if result.restated:
        restated = counted(len(result.restated), "restated experiment")
        yield f"It left out {restated}, which splitbench record --extend takes in after a pass."
    if result.new_experiments:
        new = counted(result.new_experiments, "new experiment")
        yield f"The check left out {new}, which splitbench record --extend adds after a pass."
