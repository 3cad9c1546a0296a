"""What a report says, apart from how any format shows it.

A result names its builder in the class attribute ``report``: a module of `report.builders`, whose
function ``document(result)`` is called, or ``"module:function"``. It is imported on first use.

Every string is plain text. Renderers escape it, so builders never do. Charts are blocks like any
other, but appear only in HTML and in ``.plot()``: say in a table or a sentence whatever a terminal
must show. Empty tables, notes and sections are left out, as is ``None`` in place of a block.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeAlias

import attrs

from splitbench.report.render.charts import Chart, Tone


def _present(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(item for item in items if item is not None)


def _sentences(given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, [given] if isinstance(given, str) else given))


@attrs.frozen
class Paragraph:
    text: str
    tone: Tone = None


@attrs.frozen
class Notes:
    """A bulleted list."""

    items: tuple[str, ...] = attrs.field(converter=_sentences)
    title: str = ""
    tone: Tone = None


@attrs.frozen
class Cell:
    """Text with a tone. Wherever a cell is asked for, a plain string will do."""

    text: str
    tone: Tone = None


def _cell(given: str | Cell) -> Cell:
    return given if isinstance(given, Cell) else Cell(str(given))


def _facts(pairs: Iterable[tuple[str, str | Cell]]) -> tuple[tuple[str, Cell], ...]:
    return tuple((label, _cell(value)) for label, value in pairs)


def _rows(rows: Iterable[Iterable[str | Cell]]) -> tuple[tuple[Cell, ...], ...]:
    return tuple(tuple(map(_cell, row)) for row in rows)


@attrs.frozen
class Facts:
    """Labelled values, such as ``[("Tests", "5,000")]``."""

    items: tuple[tuple[str, Cell], ...] = attrs.field(converter=_facts)


@attrs.frozen
class Column:
    """The head of a table's column.

    Attributes
    ----------
    align
        Right-aligned columns hold figures and never wrap. Left-aligned ones wrap where they must.
    drop
        A narrow terminal drops columns with a positive ``drop``, the highest first.
    group
        A heading over neighbouring columns that share it.
    """

    title: str
    align: Literal["left", "right"] = "left"
    drop: int = attrs.field(default=0, kw_only=True)
    group: str = attrs.field(default="", kw_only=True)


@attrs.frozen
class Table:
    columns: tuple[Column, ...] = attrs.field(converter=_present)
    rows: tuple[tuple[Cell, ...], ...] = attrs.field(converter=_rows)
    caption: str = ""

    def __attrs_post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"Every row needs {len(self.columns)} cells, one for each column.")

    def keeping(self, keep: Callable[[Column], bool]) -> "Table":
        """Return the table with only some of its columns."""
        kept = [index for index, column in enumerate(self.columns) if keep(column)]
        rows = [[row[index] for index in kept] for row in self.rows]
        return Table([self.columns[index] for index in kept], rows, self.caption)


@attrs.frozen
class Code:
    """Lines to copy, such as the command that reruns the result. They are never wrapped."""

    text: str
    language: str = "console"


@attrs.frozen
class Section:
    """A heading over blocks, which may be sections too.

    HTML shows a ``folded`` one closed, and ends the printed page after a ``cover``.
    """

    title: str
    blocks: tuple["Block", ...] = attrs.field(converter=_present)
    subtitle: str = ""
    folded: bool = attrs.field(default=False, kw_only=True)
    cover: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen
class HtmlOnly:
    """Blocks for HTML and ``.plot()`` alone. Give a function if they are costly to build.

    Every other format shows ``otherwise``.
    """

    blocks: Iterable["Block | None"] | Callable[[], Iterable["Block | None"]]
    otherwise: Callable[[], Iterable["Block | None"]] = tuple


Block: TypeAlias = Paragraph | Notes | Facts | Table | Code | Section | HtmlOnly | Chart


@attrs.frozen
class Document:
    """A whole report.

    Attributes
    ----------
    finding
        What the reader should take away: a sentence, or several paragraphs. It ends the terminal's
        output, and opens every other format.
    tone
        The finding's: ``"good"`` for a check that passed, ``"bad"`` for one that failed.
    notebook
        Gives what a notebook shows after the text's blocks. It may hold charts.
    """

    title: str
    blocks: tuple[Block, ...] = attrs.field(converter=_present)
    finding: tuple[str, ...] = attrs.field(default=(), converter=_sentences, kw_only=True)
    subtitle: str = attrs.field(default="", kw_only=True)
    tone: Tone = attrs.field(default=None, kw_only=True)
    notebook: Callable[[], Iterable[Block]] = attrs.field(default=tuple, kw_only=True)


def shown(blocks: Iterable[Block | None], *, html: bool) -> Iterator[Block]:
    """Yield the blocks that a format shows, with nothing empty and no `HtmlOnly` left."""
    for block in blocks:
        match block:
            case HtmlOnly(inner) if html:
                yield from shown(inner() if callable(inner) else inner, html=html)
            case HtmlOnly(otherwise=instead):
                yield from shown(instead(), html=html)
            case Section():
                if inside := tuple(shown(block.blocks, html=html)):
                    yield attrs.evolve(block, blocks=inside)
            case Table(rows=()) | Notes(items=()) | Facts(items=()) | Paragraph(text=""):
                pass
            case Chart():
                if html and not block.empty:
                    yield block
            case Table() | Notes() | Facts() | Paragraph() | Code():
                yield block
