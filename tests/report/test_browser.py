"""Pages as headless Chromium lays them out, at the widths of a phone and a desktop."""

import numpy as np
import pytest

from splitbench.report.render import page
from tests.report.browser import WIDTHS, measure
from tests.report.samples import AWKWARD_NAMES, board, every_block, result, scores


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    crowd = {"base": 1.0} | {f"rule-{i}": 1 + i / 100 for i in range(99)}
    pages = {
        "board": result(board(scores({"base": 1, "good": 1.8, "poor": 0.5}))).render("html"),
        "crowd": result(board(scores(crowd))).render("html"),
        "long": page.render(every_block("unbroken" * 20)),
        "markup": page.render(every_block(AWKWARD_NAMES[0])),
        "closing": page.render(every_block(AWKWARD_NAMES[1])),
    }
    return measure(pages, tmp_path_factory.mktemp("browser"))


def test_no_page_scrolls_sideways_or_crushes_its_chart(measured):
    assert {name: found["overflow"] for name, found in measured.items()} == dict.fromkeys(
        measured, 0
    )
    assert min(found["track"] for found in measured.values()) > 250


def test_pages_refer_to_nothing_outside_themselves(measured):
    assert not any(found["outside"] for found in measured.values())


def test_names_stay_text(measured):
    assert not any(found["intruders"] for found in measured.values())
    assert measured["markup 360"]["heading"] == AWKWARD_NAMES[0]


@pytest.mark.parametrize("width", WIDTHS)
def test_the_dots_of_a_forest_plot_read_as_their_estimates(measured, width):
    found = measured[f"board {width}"]
    percentages, pixels = np.transpose(found["ticks"])
    read = np.polyval(np.polyfit(pixels, percentages, 1), found["dots"])
    assert read == pytest.approx([80, 0, -50], abs=1)


def test_a_matrix_of_many_methodologies_takes_fewer_elements_than_it_has_cells(measured):
    assert measured["crowd 1200"]["elements"] < 100 * 100
