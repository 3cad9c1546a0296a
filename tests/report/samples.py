"""A document with every kind of block, and leaderboards whose scores a test chooses."""

import datetime
import math

import attrs
import numpy as np

from splitbench.inference.standings import Inference
from splitbench.ranking.boards import Board, Leaderboard, Row
from splitbench.report.render import charts
from splitbench.report.render import document as doc
from splitbench.scoring.scores import Scores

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


def scores(means, experiments=400, seed=0):
    """Scores with unit variance and exactly these means, so that no verdict depends on luck."""
    noise = np.random.default_rng(seed).normal(size=(len(means), experiments))
    noise = (noise - noise.mean(axis=1, keepdims=True)) / noise.std(axis=1, keepdims=True)
    return {name: mean + row for (name, mean), row in zip(means.items(), noise, strict=True)}


def board(split, full=None, baseline="base", better="higher", **fields):
    """A board of launch rules from each one's scores, on the split and on the full sample."""

    def infer(values):
        table = Scores(names=list(values), values=np.array(list(values.values())))
        return Inference(table, better=better, baseline=baseline, label="exp-{}".format)

    main, whole = infer(split), full and infer(full)
    on_full = whole.standings() if whole else {}
    size = len(split[baseline])
    rows = tuple(
        Row(**attrs.asdict(found, recurse=False), methodology=name, full_sample=on_full.get(name))
        for name, found in main.standings().items()
    )
    usual = {
        "performance": "launch-only-value",
        "summary": "The true effect of what is launched.",
        "kind": "rule",
        "corpus": "tests.csv",
        "metric": None,
        "segment": None,
        "alpha": 0.9,
        "confidence_level": 0.95,
        "splitting": {},
        "per_experiment": False,
        "notes": (),
        "skipped": (),
        "failed": (),
    }
    return Board(
        **usual | fields,
        better=better,
        baseline=baseline,
        tests=size,
        experiments=size,
        rows=rows,
        recommendation=main.recommendation(),
        inference=main,
        full_sample_inference=whole,
    )


def result(*boards, details=False):
    return Leaderboard(boards=boards, details=details)


def prose(text):
    """Text without its line breaks and quotation marks."""
    return " ".join(text.replace("“", "").replace("”", "").split())
