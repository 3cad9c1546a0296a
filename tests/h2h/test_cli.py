import json

import pandas as pd
import pytest

import splitbench as sb
from splitbench.cli.main import main
from tests.h2h import samples

NAMES = ["=1+1", "<b>x</b>", "São Paulo, SP", "01234", "@home", "-north", "NA", 'say "hi"']


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.history(days=21, names=NAMES).to_csv("history.csv", index=False)


def h2h(line, *more):
    return main(["h2h", *line.split(), *more])


def test_names_stay_text_and_the_schedule_comes_back_as_results(tmp_path, capsys):
    assert h2h("design history.csv --seed 1 --save test --competitors =A ../B") == 0
    saved = {file.name for file in (tmp_path / "test").iterdir()}
    assert saved == {"plan.json", "plan.html", "schedule.csv", "changes-A.csv", "changes-B.csv"}
    assert "<b>x" not in (tmp_path / "test/plan.html").read_text()
    schedule = pd.read_csv("test/schedule.csv", dtype=str, keep_default_na=False)
    assert not schedule.stack().str.match("[-=+@]").any()
    schedule["outcome"] = samples.results(sb.h2h.read_plan("test"))["outcome"]
    # A spreadsheet drops the zero of a postal code.
    schedule.replace({"geo": {"01234": "1234"}}).to_csv("results.csv", index=False)
    capsys.readouterr()
    assert h2h("analyze test results.csv --format json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["winner"], found["missing"], found["notes"]) == ("../B", 0, [])


def test_a_file_for_each_vendor(capsys):
    assert h2h("design history.csv --seed 1 -o plan.json") == 0
    for name, rows in samples.results(sb.h2h.read_plan("plan.json")).groupby("competitor"):
        rows.drop(columns="competitor").to_csv(f"{name}.csv", index=False, sep=";")
    assert h2h("analyze plan.json Acme=A.csv Bolt=B.csv") == 0
    assert "Bolt wins" in capsys.readouterr().out
    assert h2h("analyze plan.json A.csv B.csv") == 0
    assert "B wins" in capsys.readouterr().out
    assert h2h("design history.csv --seed 2 -o plan.json") == 2


def test_an_unsaved_plan_says_how_to_keep_it(capsys):
    assert h2h("design history.csv --seed 7") == 0
    assert "--seed 7 --save" in capsys.readouterr().err


def test_the_page_has_the_command_that_draws_the_same_plan(tmp_path):
    assert h2h("design history.csv --save test") == 0
    plan = sb.h2h.read_plan("test")
    pinned = f"history.csv --save test --start {plan.start} --seed {plan.seed}"
    assert pinned in (tmp_path / "test/plan.html").read_text()
    assert h2h(f"design {pinned}") == 0


def test_compare_prints_the_rest_when_a_plugin_fails(tmp_path, capsys):
    (tmp_path / "bad.py").write_text(
        "import splitbench as sb\n"
        "@sb.protocol\nclass Bad:\n    draw = estimate = lambda *_: 1 / 0\n"
    )
    assert h2h("compare demo --replays 10 --plugin bad.py --format json") == 3
    found = json.loads(capsys.readouterr().out)
    assert found["failed"][0]["protocol"] == "bad" and len(found["boards"][0]["rows"]) >= 8


def test_every_result_has_every_format():
    history = samples.history(days=42)
    plan = sb.h2h.design(history, days=28, seed=1, lag=1, sale_days=[], start=samples.START)
    analysis = sb.h2h.analyze(plan, samples.results(plan))
    comparison = sb.h2h.compare(history, days=28, replays=10, protocols=["paired-swaps"])
    for result, word in ((plan, "g00"), (analysis, "winner"), (comparison, "paired-swaps")):
        assert all(word in result.render(format) for format in ("json", "csv"))
        assert all("paired-swaps" in result.render(f) for f in ("table", "markdown", "html"))
        assert result.plot().axes


@pytest.mark.parametrize(
    "line",
    [
        "design history.csv --seed 1 --save test --competitors B A",
        "design history.csv --seed 1 --save test --lower-is-better",
        "design history.csv --seed 1 -o test/plan.json --confidence-level 0.9",
        "design history.csv --seed 1 -o test/plan.json --format table",
        "design history.csv --seed 2 -o test/plan.json --format html",
        "design history.csv --seed 2 -o test/schedule.csv",
        "design history.csv --seed 2 -o test/plan.html",
        "analyze test results.csv -o test/plan.json",
        "analyze test results.csv -o test/changes-A.csv",
        "compare demo --replays 4 -o test/plan.json",
    ],
)
def test_no_command_replaces_a_saved_plans_files(tmp_path, line):
    assert h2h("design history.csv --seed 1 --save test") == 0
    samples.results(sb.h2h.read_plan("test")).to_csv("results.csv", index=False)
    before = {file: file.read_bytes() for file in (tmp_path / "test").iterdir()}
    assert h2h(line) == 2
    assert before == {file: file.read_bytes() for file in (tmp_path / "test").iterdir()}


def test_a_schedule_that_was_filled_in_survives_the_same_design(tmp_path):
    assert h2h("design history.csv --seed 1 --save test") == 0
    samples.results(sb.h2h.read_plan("test")).to_csv("test/schedule.csv", index=False)
    assert h2h("design history.csv --seed 1 --save test") == 2
    assert "outcome" in pd.read_csv("test/schedule.csv")


def test_overwriting_leaves_no_changes_of_the_old_plan(tmp_path):
    assert h2h("design history.csv --seed 1 --save test") == 0
    (tmp_path / "test/changes-notes.csv").write_text("mine")
    assert h2h("design history.csv --seed 2 --save test --competitors X Y --overwrite") == 0
    left = {file.stem for file in (tmp_path / "test").glob("changes-*")}
    assert left == {"changes-X", "changes-Y", "changes-notes"}
