"""The league's site: as the workflow builds it, and as headless Chromium lays it out."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import splitbench as sb
from tests.report.browser import WIDTHS, measure

OWNER = '<img src=x id="intruder"> & co'
REGISTRY = f"""format = 1
nodes = 12
[[corpora]]
path = "tests.csv"
[[entries]]
name = "house-rule"
methodology = "significant:z={{z}}"
owner = '{OWNER}'
reference = "https://example.com/{"a-very-long-reference" * 8}"
[[entries]]
methodology = "positive"
"""


@pytest.fixture
def site(folder):
    """Commit three weeks' records, and run the workflow's step on them."""
    workflow = (sb.new("ours", source="x.whl") / ".github/workflows/test.yml").read_text()
    script = textwrap.dedent(
        re.search(r"Build the site\n +run: \|\n(.*?)\n      - ", workflow, re.S)[1]
    )
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for z in (3, 1, 0.2):
        Path("registry.toml").write_text(REGISTRY.format(z=z))
        sb.record(output="our league.record")
        subprocess.run([*git, "add", "our league.record"], check=True)
        subprocess.run([*git, "commit", "-qm", "Record"], check=True)
    command = f'splitbench() {{ "{sys.executable}" -m splitbench "$@"; }}\n{script}'
    variables = os.environ | {"RUNNER_TEMP": str(folder / "temp")}
    subprocess.run(["bash", "-e", "-c", command], env=variables, check=True, capture_output=True)
    return folder / "site"


def test_the_workflow_builds_a_site_that_fits_any_screen(site, tmp_path):
    league = json.loads((site / "league.json").read_text())
    history = league["provenance"][0]["history"]
    ranks = [
        p["rank"] for step in history for p in step["places"] if p["methodology"] == "house-rule"
    ]
    assert len(ranks) == 3 and ranks[0] == 3 > ranks[-1]
    assert {row["methodology"] for row in league["boards"][0]["rows"]} == {
        "house-rule", "positive", "significant"
    }  # fmt: skip

    measured = measure({"site": (site / "index.html").read_text()}, tmp_path)
    for width in WIDTHS:
        found = measured[f"site {width}"]
        assert (found["overflow"], found["intruders"], found["outside"]) == (0, 0, 0)
        for text in (OWNER, "splitbench 0.", "example.com", "How the standings moved", "↑"):
            assert text in found["text"]
