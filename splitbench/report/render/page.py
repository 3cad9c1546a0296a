"""A document as one HTML file that needs no network and no script, or as a notebook's cell."""

import itertools
import re
from collections.abc import Iterable, Iterator
from importlib import resources

from splitbench.report.render import document as doc
from splitbench.report.render.charts import Chart
from splitbench.report.render.page_charts import figure
from splitbench.report.render.tags import Content, Html, joined, optional, tag

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_SECTIONS_WITH_CONTENTS = 6
#: An option, with its value where that is plainly one, or a command.
_CODE = (
    r"(?<!\S)--[a-z][a-z-]{,24}"
    r"(?: (?:\d[\d.e-]{,12}(?<![.e-])%?|[A-Z]{2,9}|first|standardized)(?![\w=]))?"
    r"|\bsplitbench (?:power|record|inspect|plugins)\b"
)
_SCIENTIFIC = r"(?<![\w.-])[+-]?\d[\d.]{,8}e-\d{1,3}\b"
_UNBROKEN = re.compile(f"({_CODE})|({_SCIENTIFIC})")


def render(document: doc.Document) -> str:
    blocks = list(doc.shown(document.blocks, html=True))
    sections = {i: b for i, b in enumerate(blocks) if isinstance(b, doc.Section) and b.title}
    links = [tag("a", section.title, href=f"#part-{index}") for index, section in sections.items()]
    parts = [tag("div.part", _block(block, 2), id=f"part-{i}") for i, block in enumerate(blocks)]
    if len(links) >= _SECTIONS_WITH_CONTENTS:
        covers = sum(section.cover for section in sections.values())
        parts.insert(covers, tag("nav", links[covers:], aria_label="Contents"))
    body = tag("main.splitbench", tag("p.brand", "splitbench"), _header(document, 1), parts)
    head = joined([tag("title", document.title), _styles("text", "page", "charts")])
    return f"{_HEAD}{head}\n{body}\n</html>\n"


def fragment(document: doc.Document) -> str:
    more = list(doc.shown(document.notebook(), html=True))
    # Nested, the charts' rules reach nothing outside this cell.
    charts = tag("style", Html(f".splitbench {{\n{_css('charts')}}}")) if more else None
    # Without these classes Jupyter typesets whatever lies between two dollar signs.
    return tag(
        "div.splitbench.tex2jax_ignore.mathjax_ignore",
        _styles("text"),
        charts,
        _header(document, 3),
        _blocks([*doc.shown(document.blocks, html=False), *more], 4),
    )


def _styles(*names: str) -> Html:
    return tag("style", (Html(_css(name)) for name in names))


def _css(name: str) -> str:
    folder = resources.files("splitbench.report.render") / "styles"
    return (folder / f"{name}.css").read_text("utf-8")


def _header(document: doc.Document, depth: int) -> Html:
    finding = [_headed(text, not index) for index, text in enumerate(document.finding)]
    return tag(
        "header",
        tag(f"h{depth}", document.title),
        optional("p.subtitle", document.subtitle),
        tag("div.finding", finding, tone=document.tone) if finding else None,
    )


def _headed(paragraph: str, first: bool) -> Html:
    """Set in bold the first sentence of the finding, and of any paragraph that has several."""
    headline, stop, rest = paragraph.partition(". ")
    if first or (stop and " " in headline):
        return tag("p", tag("b", _prose(headline + stop)), _prose(rest))
    return tag("p", _prose(paragraph))


def _prose(text: str) -> Content:
    """Set options as code, and keep a line from breaking at their hyphens or a number's."""
    parts = zip(itertools.cycle(("", "code", "span.whole")), _UNBROKEN.split(text))
    return (tag(name, part) if name else part for name, part in parts if part)


def _blocks(blocks: Iterable[doc.Block], depth: int) -> Iterator[Content]:
    return (_block(block, depth) for block in blocks)


def _block(block: doc.Block, depth: int) -> Content:
    match block:
        case doc.Section(title, inside, subtitle):
            heading = optional(f"h{min(depth, 6)}", title)
            body = [subtitle and tag("p.subtitle", _prose(subtitle)), _blocks(inside, depth + 1)]
            if block.folded:
                return tag("details", tag("summary", heading), body)
            return tag("section.cover" if block.cover else "section", heading, body)
        case doc.Paragraph(text, tone):
            return tag("p", _prose(text), tone=tone)
        case doc.Notes(items, title, tone):
            bullets = tag("ul", (tag("li", _prose(item)) for item in items))
            return tag("div.notes", optional("p.strong", title), bullets, tone=tone)
        case doc.Facts(items):
            pairs = ((tag("dt", name), tag("dd", v.text, tone=v.tone)) for name, v in items)
            return tag("dl", pairs)
        case doc.Code(text):
            return tag("pre", ((line, Html("\n")) for line in text.split("\n")), tabindex=0)
        case doc.Table():
            caption = block.caption and tag("p.caption", _prose(block.caption))
            return tag("div.scroll", _table(block), tabindex=0), caption
        case Chart():
            return figure(block)
    return None


def _table(table: doc.Table) -> Html:
    kinds = [".figure" if column.align == "right" else "" for column in table.columns]
    groups = [
        tag("th.group" if name else "td", name, colspan=len(list(members)))
        for name, members in itertools.groupby(column.group for column in table.columns)
    ]
    titles = (
        tag(f"th{k}", c.title, scope="col") for k, c in zip(kinds, table.columns, strict=True)
    )
    rows = (
        tag("tr", (tag(f"td{k}", c.text, tone=c.tone) for k, c in zip(kinds, row, strict=True)))
        for row in table.rows
    )
    grouped = any(column.group for column in table.columns)
    head = tag("thead", tag("tr", groups) if grouped else None, tag("tr", titles))
    return tag("table.wide" if len(table.columns) > 3 else "table", head, tag("tbody", rows))
