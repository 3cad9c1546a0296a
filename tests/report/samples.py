"""A document with every kind of block, and a result that shows it."""

import datetime
import math
from typing import ClassVar

import attrs
import pandas as pd

from splitbench.report import charts
from splitbench.report import document as doc
from splitbench.results import Result

#: Each would be obeyed by a browser, Markdown, a spreadsheet, a terminal or matplotlib.
AWKWARD_NAMES = [
    "<b id='intruder'>bold</b> & \"more\"",
    "</style></title><i id='intruder'>",
    "*a* | [b](c) `d` _e_ ~~f~~ &amp; \\",
    "# heading",
    "1. item",
    "=1+1",
    "\x1b[31mred\nline",
    "$\\nosuch{$ 5",
    "結帳頁面",
]


def every_block(name="plain"):
    """Put ``name`` wherever a document holds text."""
    axis = charts.Axis(name, percent=True)
    text = {"title": name, "caption": name}
    marks = [charts.Mark(0.2, 0.1, 0.3, "good"), charts.Mark(0.1, -math.inf, math.inf)]
    entries = [charts.Entry(name, marks, name), charts.Entry("b", [charts.Mark(math.nan), None])]
    line = charts.Line(name, [1, 10, 100], [0.1, None, 0.3], [0, 0, 0.2], [0.2, math.inf, 0.4])
    days = [datetime.date(2027, 3, day) for day in range(1, 15)]
    columns = [doc.Column(name, group=name), doc.Column("Value", "right")]
    blocks = [
        doc.Paragraph(name),
        doc.Notes([name], name),
        doc.Facts([(name, name)]),
        doc.Table(columns, [(doc.Cell(name, "strong"), "1.5")], name),
        doc.Code(name),
        charts.Forest(entries=entries, axis=axis, series=[name, "second"], **text),
        charts.Ranks(entries=[charts.Entry(n, [charts.Mark(1, 1, 2)]) for n in (name, "b")]),
        charts.Matrix(labels=[name, "b"], verdicts=[["", "better"], ["worse", ""]], **text),
        charts.Curve(lines=[line], x_axis=charts.Axis(name, log=True), y_axis=axis, **text),
        charts.Bars(bars=[charts.Bar(name, 0.5, note=name), charts.Bar("b", -0.1)], **text),
        charts.Histogram(edges=[0, 1, 2], counts=[3, 5], x_axis=axis, marker=1, **text),
        charts.Calendar(labels=[name], days=days, cells=[[0] * 7 + [1] * 7], legend=[name, "B"]),
    ]
    return doc.Document(name, [doc.Section(name, blocks, name)], finding=name, subtitle=name)
