"""Time each format: ``python -m tests.benchmarks.reports``.

The peers are the usual ways to show a table (rich, pandas) and a chart (matplotlib's SVG).
"""

import io
import tempfile
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.table import Table

import splitbench as sb
from splitbench.report import formats
from splitbench.report.render import document as doc
from tests.benchmarks.timing import command, python, seconds, versus_floor, versus_peer


def tables_in(blocks):
    for block in blocks:
        if isinstance(block, doc.Section):
            yield from tables_in(block.blocks)
        elif isinstance(block, doc.Table):
            yield block


def with_rich(result):
    console = Console(file=io.StringIO(), width=80)
    for table in tables_in(doc.shown(formats.document(result).blocks, html=False)):
        drawn = Table(*(column.title for column in table.columns))
        for row in table.rows:
            drawn.add_row(*(cell.text for cell in row))
        console.print(drawn)


def with_pandas_and_matplotlib(result):
    """The table and the forest plots alone, which is far less than the page holds."""
    result.to_frame().to_html()
    result.plot().savefig(io.StringIO(), format="svg")


def through_python(label, methodologies):
    run = partial(sb.leaderboard, "demo", methodologies, full_sample=True)
    scoring = seconds(run, 1)
    result, rich_result = run(), run(sensitivity=True, curve=True)
    for name in ("table", "json", "csv", "markdown", "html"):
        took = seconds(partial((rich_result if name == "html" else result).render, name))
        versus_floor(f"{label}: {name}", took, "the scoring", scoring)
        if name == "table":
            versus_peer(f"{label}: {name}", took, "rich", seconds(partial(with_rich, result)), 2)
        if name == "html":
            theirs = seconds(partial(with_pandas_and_matplotlib, result), 2)
            versus_peer(f"{label}: {name}", took, "pandas and matplotlib", theirs, 2)
    print(f"{label}: the page has {len(rich_result.render('html').encode()) / 1000:,.0f} kB")


def through_the_command_line():
    floor = seconds(python("-c", "import pandas, scipy.special"))
    with tempfile.TemporaryDirectory() as folder:
        for name, limit in (("txt", 4), ("json", None), ("html", None)):
            job = command("leaderboard", "demo", "-o", Path(folder) / f"report.{name}")
            label = f"splitbench leaderboard demo -o report.{name}"
            versus_floor(label, seconds(job), "importing pandas and scipy", floor, limit)


def main():
    through_python("every built-in", None)
    through_python("200 methodologies", [f"shrinkage:weight={k / 200}" for k in range(200)])
    through_the_command_line()


if __name__ == "__main__":
    main()
