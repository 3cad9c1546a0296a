"""A document as lines for a terminal."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import attrs

from splitbench.report.render import document as doc
from splitbench.report.render.charts import Tone
from splitbench.report.render.escaping import encodable, printable

_STYLES = {"good": "32", "bad": "31", "warning": "33", "muted": "2", "strong": "1"}
_GAP = 2
#: Prose is hard to read in longer lines, however wide the terminal.
_PROSE_WIDTH = 100
#: Text columns are wrapped to these widths before a column is dropped, before figures are
#: wrapped, and at the last.
_COMFORTABLE, _TIGHT, _NARROWEST = 22, 12, 8
#: Where a word too long for its line may break, the best places first.
_JOINTS = (re.compile(r"(?<=[:+,/])"), re.compile(r"(?<=\w[-_])"), re.compile(""))


def render(
    document: doc.Document, width: int = 80, colour: bool = False, encoding: str = "utf-8"
) -> str:
    """Lay the document out in ``width`` columns, in characters that ``encoding`` has."""
    screen = _Screen(max(width, 40), colour, encoding)
    head = [*screen.prose(document.title, "strong"), *screen.prose(document.subtitle, "muted")]
    finding = [screen.prose(text, document.tone or "strong") for text in document.finding]
    parts = [head, *screen.blocks(doc.shown(document.blocks, html=False)), *finding]
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrap(text: str, width: int) -> list[str]:
    if _length(text) <= width:
        return [text]
    lines = [""]
    for word in text.split(" "):
        for index, piece in enumerate(_pieces(word, width, _JOINTS)):
            joined = lines[-1] + (" " if lines[-1] and not index else "") + piece
            if _length(joined) <= width:
                lines[-1] = joined
            else:
                lines.append(piece)
    return lines


def _pieces(word: str, width: int, joints: Sequence[re.Pattern[str]]) -> list[str]:
    if _length(word) <= width or not joints:
        return [word] if word else []
    return [piece for part in joints[0].split(word) for piece in _pieces(part, width, joints[1:])]


def _pad(text: str, width: int, align: str) -> tuple[str, str]:
    """The spaces that go before and after ``text``."""
    room = " " * (width - _length(text))
    return (room, "") if align == "right" else ("", room)


@attrs.frozen
class _Screen:
    width: int
    colour: bool
    encoding: str

    def clean(self, text: str) -> str:
        return encodable(printable(text), self.encoding)

    def paint(self, text: str, tone: Tone) -> str:
        return f"\x1b[{_STYLES[tone]}m{text}\x1b[0m" if self.colour and tone and text else text

    def prose(self, text: str, tone: Tone = None, lead: str = "") -> list[str]:
        """Wrap text, with ``lead`` before its first line and as much space before the others."""
        if not text:
            return []
        indent = _length(lead)
        lines = _wrap(self.clean(text), min(self.width, _PROSE_WIDTH) - indent)
        leads = itertools.chain([lead], itertools.repeat(" " * indent))
        return [next(leads) + self.paint(line, tone) for line in lines]

    def blocks(self, blocks: Iterable[doc.Block]) -> Iterator[list[str]]:
        for block in blocks:
            match block:
                case doc.Section(title, inside, subtitle):
                    head = self.prose(title, "strong") + self.prose(subtitle, "muted")
                    first, *rest = self.blocks(inside)
                    yield from [head, first] if subtitle else [head + first]
                    yield from rest
                case doc.Paragraph(text, tone):
                    yield self.prose(text, tone)
                case doc.Notes(items, title, tone):
                    bullets = (line for item in items for line in self.prose(item, tone, "- "))
                    yield [*self.prose(title, "strong"), *bullets]
                case doc.Facts(items):
                    yield self.facts(items)
                case doc.Code(text):
                    yield [f"  {self.clean(line)}".rstrip() for line in text.split("\n")]
                case doc.Table():
                    yield self.table(block) + self.prose(block.caption, "muted")

    def facts(self, items: Sequence[tuple[str, doc.Cell]]) -> list[str]:
        labels = [self.clean(label) for label, _ in items]
        room = min(max(map(_length, labels)), self.width // 2)
        lines = []
        for label, (_, value) in zip(labels, items, strict=True):
            *above, last = _wrap(label, room)
            lead = last + " " * (room + _GAP - _length(last))
            lines += above + (self.prose(value.text, value.tone, lead) or [last])
        return lines

    def table(self, table: doc.Table) -> list[str]:
        table = doc.Table(
            [
                attrs.evolve(column, title=self.clean(column.title), group=self.clean(column.group))
                for column in table.columns
            ],
            [[doc.Cell(self.clean(cell.text), cell.tone) for cell in row] for row in table.rows],
        )
        table, widths = _fit(table, self.width)
        aligns = [column.align for column in table.columns]
        groups = list(_groups(table.columns, widths))
        rule = self.clean("─")
        lines = []
        if any(name for name, _ in groups):
            names = [doc.Cell(name, "muted") for name, _ in groups]
            lines += self.row(names, [span for _, span in groups], ["left"] * len(groups), True)
        lines += self.row([doc.Cell(c.title, "muted") for c in table.columns], widths, aligns, True)
        lines.append(self.paint((" " * _GAP).join(rule * span for _, span in groups), "muted"))
        return lines + [line for row in table.rows for line in self.row(row, widths, aligns)]

    def row(
        self,
        cells: Sequence[doc.Cell],
        widths: Sequence[int],
        aligns: Sequence[str],
        at_bottom: bool = False,
    ) -> list[str]:
        wrapped = [_wrap(cell.text, width) for cell, width in zip(cells, widths, strict=True)]
        height = max(map(len, wrapped))
        columns = []
        for cell, lines, width, align in zip(cells, wrapped, widths, aligns, strict=True):
            blank = [""] * (height - len(lines))
            columns.append(
                [
                    self.paint(line, cell.tone).join(_pad(line, width, align))
                    for line in (blank + lines if at_bottom else lines + blank)
                ]
            )
        return [(" " * _GAP).join(parts).rstrip() for parts in zip(*columns, strict=True)]


def _groups(columns: Sequence[doc.Column], widths: Sequence[int]) -> Iterator[tuple[str, int]]:
    for name, members in itertools.groupby(
        zip(columns, widths, strict=True), lambda pair: pair[0].group
    ):
        yield name, sum(width + _GAP for _, width in members) - _GAP


def _fit(table: doc.Table, room: int) -> tuple[doc.Table, list[int]]:
    """Choose columns and widths, giving up the least important thing first."""
    columns = table.columns
    texts = [[row[index].text for row in table.rows] for index in range(len(columns))]
    cells = [max(map(_length, column)) for column in texts]
    widths = [max(cell, _length(c.title), 1) for cell, c in zip(cells, columns, strict=True)]
    first = 0
    for _, members in itertools.groupby(column.group for column in columns):
        size = len(list(members))
        spanned = sum(widths[first : first + size]) + _GAP * (size - 1)
        widths[first] += max(_length(columns[first].group) - spanned, 0)
        first += size

    def longest_word(*phrases: str) -> int:
        return max(_length(word) for phrase in phrases for word in phrase.split(" "))

    def narrow(text_to: int, wrap_figures: bool = False) -> bool:
        """Take from the widest columns until the table fits, and say whether it does."""
        floors = []
        for column, cell, text in zip(columns, cells, texts, strict=True):
            figure = longest_word(*text) if wrap_figures else cell
            least = figure if column.align == "right" else min(cell, text_to)
            floors.append(max(least, min(longest_word(column.title), _TIGHT), 1))
        while sum(widths) + _GAP * (len(widths) - 1) > room:
            slack = [index for index, floor in enumerate(floors) if widths[index] > floor]
            if not slack:
                return False
            widths[max(slack, key=widths.__getitem__)] -= 1
        return True

    if narrow(room) or narrow(_COMFORTABLE):
        return table, widths
    if (highest := max(column.drop for column in columns)) > 0:
        return _fit(table.keeping(lambda column: column.drop < highest), room)
    if not (narrow(_TIGHT) or narrow(_TIGHT, wrap_figures=True)):
        narrow(_NARROWEST, wrap_figures=True)
    return table, widths
