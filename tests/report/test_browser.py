"""Pages as headless Chromium lays them out, at the widths of a phone and a desktop."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from splitbench.report.render import page
from tests.report.samples import AWKWARD_NAMES, board, every_block, result, scores

WIDTHS = (360, 1200)
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Pages forbid scripts, so they are measured from outside, each in a frame of its own.
MEASURE = """<body><script>onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    all("details").forEach(part => part.open = true);
    const middle = element => (box => box.left + box.width / 2)(element.getBoundingClientRect());
    const first = query => [...page.querySelector("figure").querySelectorAll(query)];
    found[frame.name] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      intruders: all("#intruder, script").length,
      outside: all("[src], [href]:not([href^='#'])").length,
      elements: all("*").length,
      heading: page.querySelector("h1").textContent,
      track: first(".track")[0].getBoundingClientRect().width,
      dots: first(".track .dot").map(middle),
      ticks: first(".ticks span").map(tick => [parseFloat(tick.textContent), middle(tick)]),
    };
  }
  document.body.textContent = JSON.stringify(found);
}</script>"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("chromium is not on PATH")
    crowd = {"base": 1.0} | {f"rule-{i}": 1 + i / 100 for i in range(99)}
    pages = {
        "board": result(board(scores({"base": 1, "good": 1.8, "poor": 0.5}))).render("html"),
        "crowd": result(board(scores(crowd))).render("html"),
        "long": page.render(every_block("unbroken" * 20)),
        "markup": page.render(every_block(AWKWARD_NAMES[0])),
        "closing": page.render(every_block(AWKWARD_NAMES[1])),
    }
    frames = (
        f'<iframe name="{name} {width}" width="{width}" srcdoc="{html.escape(text)}"></iframe>'
        for name, text in pages.items()
        for width in WIDTHS
    )
    folder = tmp_path_factory.mktemp("browser")
    (folder / "frames.html").write_text("<meta charset=utf-8>" + MEASURE + "".join(frames), "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    words = [browser, *FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    done = subprocess.run(
        [*words, (folder / "frames.html").as_uri()], capture_output=True, check=True, timeout=120
    )
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode())[1]))
    assert len(found) == len(pages) * len(WIDTHS)
    return found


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
