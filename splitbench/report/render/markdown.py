"""A document as GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator

from splitbench.report.render import document as doc
from splitbench.report.render.escaping import for_markdown, printable


def render(document: doc.Document) -> str:
    parts = [
        f"# {for_markdown(document.title)}",
        for_markdown(document.subtitle),
        "\n>\n".join(f"> {for_markdown(text)}" for text in document.finding),
        *_blocks(doc.shown(document.blocks, html=False), 2),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _blocks(blocks: Iterable[doc.Block], depth: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case doc.Section(title, inside, subtitle):
                yield title and f"{'#' * depth} {for_markdown(title)}"
                yield for_markdown(subtitle)
                yield from _blocks(inside, depth + 1)
            case doc.Paragraph(text):
                yield for_markdown(text)
            case doc.Notes(items, title):
                yield _cell(doc.Cell(title, "strong"))
                yield "\n".join(f"- {for_markdown(item)}" for item in items)
            case doc.Facts(items):
                yield "\n".join(f"- {for_markdown(name)}: {_cell(cell)}" for name, cell in items)
            case doc.Code(text, language):
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
                yield "\n".join([fence + language, *map(printable, text.split("\n")), fence])
            case doc.Table(columns, rows, caption):
                titles = [": ".join(filter(None, (c.group, c.title))) for c in columns]
                lines = [
                    map(for_markdown, titles),
                    ("--:" if column.align == "right" else ":--" for column in columns),
                    *(map(_cell, row) for row in rows),
                ]
                yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
                yield for_markdown(caption)


def _cell(cell: doc.Cell) -> str:
    text = for_markdown(cell.text)
    return f"**{text}**" if text and cell.tone == "strong" else text
