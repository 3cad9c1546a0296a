"""A check's reports."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

import splitbench as sb

FILES = ["--junit", "r.xml", "--markdown", "r.md", "--json", "r.json", "--html", "r.html"]


def test_a_failing_check_writes_every_report(project):
    project.record()
    project.code(estimate="split.estimate", launch="split.estimate < 0")
    status, out, _ = project.run("check", "--against", "base.record", *FILES)
    assert status == 1
    assert max(map(len, out.splitlines())) <= 80
    assert "The check failed: 2 regressed and 2 unchanged." in out

    rows = [
        row for board in json.loads(Path("r.json").read_text())["boards"] for row in board["rows"]
    ]
    first = rows[0]["movers"][0]["experiment"]
    for name in ("r.md", "r.html", "r.xml"):
        text = Path(name).read_text(encoding="utf-8")
        assert all(part in text for part in ("ours regressed", "decisions flipped", first))
    assert "Change since the record" in Path("r.html").read_text(encoding="utf-8")
    assert "splitbench check --against" in Path("r.html").read_text(encoding="utf-8")

    root = ElementTree.parse("r.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["4", "2", "0"]
    assert {case.get("name") for case in root.findall(".//testcase[failure]")} == {"ours", "gate"}

    project.run("check", "--against", "base.record", "-o", "r.csv")
    table = pd.read_csv("r.csv").set_index("methodology")
    assert table.loc["ours", "difference_low"] > 0
    assert table.loc["significant", "status"] == "unchanged"


def test_a_check_that_cannot_compare_replaces_stale_reports(project):
    project.record()
    assert project.run("check", "--against", "base.record", *FILES)[0] == 0
    project.save(project.tests.tail(599))
    status, out, error = project.run("check", "--against", "base.record", *FILES, "-o", "r.csv")
    assert (status, out, "lacks 1 experiment" in error) == (2, "", True)
    for name in (*FILES[1::2], "r.csv"):
        assert "lacks 1 experiment" in Path(name).read_text(encoding="utf-8")
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"
    assert json.loads(Path("r.json").read_text())["ok"] is False


def test_users_names_stay_text(project):
    name = '<b>&"|\x1b'
    table = project.tests.assign(experiment=name + project.tests["experiment"], metric=name)

    def mine(weight):
        return sb.estimator(lambda split: weight * split.estimate, name="mine")

    sb.record(table, "r", methodologies=mine(0.5), nodes=32)
    result = sb.check(table, "r", methodologies=mine(1))
    assert '<b>&"|' in ElementTree.fromstring(result.render("junit")).findtext(".//failure")
    assert "<b>&" not in result.render("html")
    assert "\x1b" not in result.render() + result.render("markdown")
    assert result.plot().axes


def test_one_experiment_is_inconclusive_at_any_margin(project):
    project.save(project.tests.head(1))
    project.record()
    assert project.check()[0] == 0
    project.code(estimate="0.4 * split.estimate")
    status, out, _ = project.run("check", "--against", "base.record", "--absolute-margin", "1e9")
    assert (status, "No margin would pass" in " ".join(out.split())) == (1, True)
