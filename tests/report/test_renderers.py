"""Names stay text in every format, judged by a parser of that format."""

import csv
import io
import re
import xml.etree.ElementTree as ET
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from splitbench.report import formats
from splitbench.report.render import document as doc
from splitbench.report.render import markdown, page, plots, terminal
from splitbench.report.render.escaping import for_markdown, for_markup, printable
from tests.report.samples import AWKWARD_NAMES, every_block

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PUNCTUATED = st.text("ab1 \n\x1b\\`*_[]()<>|~$&#;:/.-+=!@", min_size=1, max_size=12)


def structure(text):
    tokens = MARKDOWN.parse(text)
    return [
        t.type for token in tokens for t in (token, *(token.children or ())) if t.type != "text"
    ]


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_never_changes_the_structure_of_markdown(name):
    plain, awkward = (markdown.render(every_block(n)) for n in ("plain", name))
    assert structure(awkward) == structure(plain)


@settings(max_examples=300, deadline=None)
@given(PUNCTUATED.filter(str.strip))
def test_markdown_gives_back_the_text(text):
    opening, inline, _ = MARKDOWN.parse(for_markdown(text))
    assert opening.type == "paragraph_open"
    assert {child.type for child in inline.children} == {"text"}
    assert "".join(child.content for child in inline.children) == printable(text).strip()


@given(st.text())
def test_xml_gives_back_the_text(text):
    element = ET.fromstring(f'<a b="{for_markup(text)}">{for_markup(text)}</a>')
    assert (element.text or "") == element.get("b") == printable(text)


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_never_adds_elements_to_a_page_or_a_notebook(name):
    for render in (page.render, page.fragment):
        plain, awkward = (render(every_block(n)) for n in ("plain", name))
        assert awkward.count("<") == plain.count("<")


def test_a_notebook_gets_tables_and_styles_of_its_own_alone():
    cell = ET.fromstring(page.fragment(every_block()))
    assert cell.find(".//table") is not None
    rules = cell.find("style").text.split("*/")[-1].split("}")[:-1]
    assert all(rule.strip().startswith(".splitbench") for rule in rules)


def test_formulas_stay_text_in_a_spreadsheet_and_numbers_stay_numbers():
    names = ["=1+1", "+a", "-a", "@a", " =a", "\t=a", "-1.5", "a,b", None]
    text = formats.csv(
        SimpleNamespace(to_frame=lambda: pd.DataFrame({"=name": names, "value": -2.5}))
    )
    head, *rows = csv.reader(io.StringIO(text))
    assert head == ["'=name", "value"]
    expected = ["'=1+1", "'+a", "'-a", "'@a", "' =a", "\\t=a", "-1.5", "a,b", ""]
    assert rows == [[name, "-2.5"] for name in expected]


def test_matplotlib_draws_every_chart_and_reads_no_mathematics():
    figure = plots.draw(every_block("$\\nosuch{$ 5"))
    assert len(figure.axes) == 7
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", [*AWKWARD_NAMES, "long" * 60, "結帳" * 60])
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_a_terminal_gets_no_codes_and_no_long_lines(name, encoding):
    section = every_block(name).blocks[0]
    wrapped = [block for block in section.blocks if not isinstance(block, doc.Code)]
    text = terminal.render(doc.Document(name, wrapped, finding=name), encoding=encoding)
    lines = text.encode(encoding).decode(encoding).split("\n")
    assert all(line.isprintable() and cell_len(line) <= 80 for line in lines)


def test_a_narrow_terminal_drops_columns_in_order_and_keeps_figures_whole():
    drops = {"kept": 0, "second": 1, "first": 2}
    columns = [doc.Column(title, "right", drop=drop) for title, drop in drops.items()]
    document = doc.Document("", [doc.Table(columns, [["-1,000,000 to +2,000,000"] * 3])])
    for width, titles in ((80, list(drops)), (60, ["kept", "second"]), (40, ["kept"])):
        head, _, row = terminal.render(document, width=width).splitlines()
        assert head.split() == titles
        assert row.count(" to ") == len(titles)


def test_colour_changes_no_text():
    coloured = terminal.render(every_block(), colour=True)
    for code in ("\x1b[0m", "\x1b[1m", "\x1b[2m"):
        assert code in coloured
        coloured = coloured.replace(code, "")
    assert coloured == terminal.render(every_block())


def test_parts_for_html_are_not_even_built_for_other_formats():
    built = []

    def costly():
        built.append(True)
        return [doc.Paragraph("detail")]

    document = doc.Document("Title", [doc.Section("Heading", [doc.HtmlOnly(costly)])])
    assert "Heading" not in terminal.render(document) + markdown.render(document)
    assert not built
    assert "detail" in page.render(document)


def test_a_page_keeps_an_option_with_its_value_and_a_number_whole():
    text = "Use --control first or --margin 45%. --horizon reads it: -4.2e-7. exp-1e-3"
    markup = page.render(doc.Document("Title", [doc.Paragraph(text)]))
    found = re.findall(r'<(?:code|span class="whole")>(.*?)</', markup)
    assert found == ["--control first", "--margin 45%", "--horizon", "-4.2e-7"]
