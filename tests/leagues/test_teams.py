"""Three teams share a registry for six weeks, each with its own packages."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import splitbench as sb
from tests.leagues.test_league import assert_same

CODE = """import splitbench as sb
import toolkit
assert toolkit.VERSION == {toolkit}

@sb.estimator(name="{team}-shrink")
def shrink(split):
    return {weight} * split.estimate
"""
ENTRY = """
[[entries]]
name = "{name}"
methodology = "{team}-shrink"
owner = "{team}"
requires = ["{team}-methods", "toolkit=={toolkit}"]
"""
#: No one environment can hold both of the first two.
TOOLKIT = {"search": 1, "checkout": 2, "ads": 2}


def install(site, name, version, code, plugin=False):
    """Lay a distribution out as pip does."""
    about = site / f"{name}.dist-info"
    about.mkdir(parents=True, exist_ok=True)
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (about / "entry_points.txt").write_text(f"[splitbench]\n{name} = {name}\n" * plugin)
    (site / f"{name}.py").write_text(code)


def release(team, version, weight):
    site, toolkit = Path(f"{team}-site"), TOOLKIT[team]
    install(site, "toolkit", toolkit, f"VERSION = {toolkit}")
    code = CODE.format(team=team, toolkit=toolkit, weight=weight)
    install(site, f"{team}_methods", version, code, plugin=True)


def write_registry(**names):
    entries = (ENTRY.format(name=names.get(t, t), team=t, toolkit=v) for t, v in TOOLKIT.items())
    head = 'format = 1\nnodes = 32\n[check]\nrestated = "1%"\n[[corpora]]\npath = "tests.csv"\n'
    Path("registry.toml").write_text(head + "".join(entries))


def as_team(team, *words, status=0):
    variables = os.environ | {"PYTHONPATH": f"{team}-site", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "splitbench", *words, "--format", "json"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def statuses(report):
    return {row["methodology"]: row["status"] for row in report["boards"][0]["rows"]}


@pytest.mark.long
def test_three_teams_over_six_weeks(folder, tests_frame):
    weights = {"search": 0.5, "checkout": 0.3, "ads": 0.1}
    tests_frame[:300].to_csv("tests.csv", index=False)
    write_registry()
    for team, weight in weights.items():
        release(team, "1.0", weight)
        as_team(team, "record", "-m", team, "-o", f"{team}.record")
        as_team(team, "record", "-m", team)

    # A team sees its own row, and is told who could not run.
    (board,) = as_team("search", "leaderboard", status=3)["boards"]
    assert {row["methodology"] for row in board["rows"]} == {"search", "unbiased"}
    assert [each["methodology"] for each in board["failed"]] == ["ads", "checkout"]

    # Week 2: the corpus grows, and one experiment is restated.
    tests_frame.loc[7, "estimate"] += 0.01
    tests_frame.to_csv("tests.csv", index=False)
    report = as_team("ads", "record", "--extend", "-o", "ads.record")["check"]
    assert (report["new_experiments"], report["restated"]) == (100, ["e7 (estimate)"])
    paths = [f"{team}.record" for team in weights]
    assert sb.league(paths).boards[0].experiments == 299
    for team in ("search", "checkout"):
        as_team(team, "record", "--extend", "-o", f"{team}.record")

    # Week 3: a regression in one team's code blocks no one else, and nothing hides it.
    release("checkout", "1.1", 0.95)
    assert statuses(as_team("ads", "check", "--only", "ads")) == {"ads": "unchanged"}
    as_team("search", "record", "-m", "search")
    for words in (["--only", "checkout"], ["--against", "checkout.record"]):
        assert statuses(as_team("checkout", "check", *words, status=1))["checkout"] == "regressed"

    # Week 4: they accept it. Week 5: another team renames its entry.
    as_team("checkout", "record", "-m", "checkout", "-o", "checkout.record")
    as_team("checkout", "check", "--against", "checkout.record")
    write_registry(ads="marketing")
    assert statuses(as_team("ads", "check", "--against", "ads.record"))["marketing"] == "unchanged"
    as_team("ads", "record", "-m", "marketing", "-o", "marketing.record")

    # Week 6: version 2 meets version 1.
    release("search", "2.0", 0.25)
    as_team("search", "record", "-m", "search", "-o", "search-2.record")
    result = sb.league(*paths, "marketing.record", "search-2.record")
    rows = {"search@1.0": 0.5, "search@2.0": 0.25, "checkout": 0.95, "marketing": 0.1}
    joint = [
        sb.estimator(name=name)(lambda split, *, weight=weight: weight * split.estimate)
        for name, weight in rows.items()
    ]
    assert_same(result, sb.leaderboard("tests.csv", joint, nodes=32))
    entries = {entry.methodology: entry for entry in result.entries}
    assert (entries["marketing"].formerly, entries["marketing"].owner) == (("ads",), "ads")
    assert entries["checkout"].version == "checkout_methods 1.1"
