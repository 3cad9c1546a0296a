"""One record that several teams share."""

from pathlib import Path

import pandas as pd
import pytest

import splitbench as sb

TEAMS = """
[[entries]]
name = "search"
methodology = "ours"
owner = "Search"

[[entries]]
name = "checkout"
methodology = "gate"
owner = "Checkout"

[[entries]]
methodology = "empirical-bayes"
owner = "Platform"
"""
ABSENT = '[[entries]]\nmethodology = "theirs"\nrequires = "acme-rules>=2"\nowner = "Acme"\n'


def write(text=TEAMS):
    head = 'format = 1\nnodes = 32\nplugins = "ours.py"\n[[corpora]]\npath = "tests.csv"\n'
    Path("registry.toml").write_text(head + text)


@pytest.fixture
def shared(project):
    write()
    assert project.run("record")[0] == 0
    return project


def statuses(project, *words):
    status, rows, _ = project.check(*words)
    return status, {k: row["status"] for k, row in rows.items() if row["status"] != "unchanged"}


def test_recording_one_entry_accepts_its_change_and_no_other(shared):
    before = Path("registry.record.txt").read_text().splitlines()
    shared.code(estimate="0.9 * split.estimate", launch="split.estimate > 3 * split.std_error")
    assert statuses(shared) == (1, {"search": "regressed", "checkout": "regressed"})
    assert shared.run("record", "-m", "search")[0] == 0
    assert statuses(shared) == (1, {"checkout": "regressed"})
    assert len(shared.check()[1]) == 5
    after = Path("registry.record.txt").read_text().splitlines()
    assert [a.split(":")[0] for a, b in zip(before, after, strict=True) if a != b] == ["    search"]


def test_entries_that_are_recorded_one_by_one_make_the_record_of_all(shared):
    whole = Path("registry.record.txt").read_text()
    Path("registry.record").unlink()
    assert shared.run("record", "-m", "search")[0] == 0
    status, out, _ = shared.run("check")
    assert status == 0 and "did not check checkout and empirical-bayes" in out
    for name in ("checkout", "empirical-bayes"):
        assert shared.run("record", "-m", name)[0] == 0
    assert Path("registry.record.txt").read_text() == whole
    assert statuses(shared) == (0, {})


def test_one_entry_is_recorded_on_the_recorded_experiments_and_settings(shared):
    more = shared.tests[:50].assign(experiment=range(50), estimate=shared.tests.estimate / 3)
    shared.save(pd.concat([shared.tests, more]))
    assert {board.tests for board in sb.record(methodologies="positive").boards} == {600}
    before = Path("registry.record").read_bytes()
    with pytest.raises(sb.InputError, match=r"also holds.*alpha = 0\.9.*remove the record"):
        sb.record(methodologies="search", alpha=0.5)
    assert Path("registry.record").read_bytes() == before


def test_an_entry_without_its_package_fails_alone(shared):
    write(TEAMS + ABSENT)
    result = sb.leaderboard()
    assert not result.ok and result.boards[0]["search"].rank
    assert "acme-rules>=2, but it is not installed" in result.boards[0].failed[0].reason
    assert statuses(shared) == (3, {})
    assert statuses(shared, "--only", "Search") == (0, {})
    assert shared.run("record")[0] == 3


def test_a_missing_plugin_file_loses_no_recorded_entry(shared):
    Path("ours.py").rename("away.py")
    assert statuses(shared) == (1, {"search": "gone", "checkout": "gone"})
    assert shared.run("record")[0] == 3
    Path("away.py").rename("ours.py")
    status, rows, report = shared.check()
    assert (status, rows["search"]["status"], report["plugin_files"]) == (
        0,
        "unchanged",
        ["ours.py"],
    )


def test_a_check_of_one_owner_names_the_rest(shared):
    shared.code(launch="1 / 0")
    status, rows, report = shared.check("--only", "Search")
    assert (status, list(rows)) == (0, ["search"])
    assert "checkout" in [each["methodology"] for each in report["unchecked"]]
    assert "Did you mean 'Search'" in shared.check("--only", "Serch")[2]["error"]


def test_a_renamed_entry_is_followed(shared):
    write(TEAMS.replace('"search"', '"finder"'))
    status, rows, _ = shared.check()
    assert (status, rows["finder"]["edits"]) == (0, ["renamed from search"])
    changed = TEAMS.replace('"search"', '"finder"').replace('"ours"', '"shrinkage:weight=0.9"')
    write(changed)
    assert statuses(shared) == (1, {"search": "gone", "finder": "new"})
    write(changed.replace('owner = "Search"', 'formerly = "search"'))
    assert statuses(shared) == (1, {"finder": "regressed"})
    assert shared.run("record", "-m", "finder")[0] == 0
    assert statuses(shared) == (0, {})


@pytest.mark.parametrize("ids", [True, False])
def test_a_few_restated_experiments_are_left_out_and_then_taken_in(project, ids):
    tests = project.tests if ids else project.tests.drop(columns="experiment")
    project.save(tests)
    write()
    assert project.run("record")[0] == 0
    tests.loc[[3, 4], "estimate"] += 5
    project.save(tests.drop(index=9))
    assert "--restated 0.5% would" in project.check()[2]["error"]
    assert project.check("--restated", "0.4%")[0] == 2
    write(TEAMS + '[check]\nrestated = "0.5%"')
    status, rows, report = project.check()
    assert (status, {row["status"] for row in rows.values()}) == (0, {"unchanged"})
    assert (len(report["restated"]), report["boards"][0]["tests"]) == (3, 597)
    assert report["new_experiments"] == 0
    project.code(estimate="0.9 * split.estimate")
    assert statuses(project) == (1, {"search": "regressed"})
    project.code()
    assert project.run("record", "--extend")[0] == 0
    assert statuses(project, "--restated", "0") == (0, {})


def test_a_rule_is_told_the_cost_in_a_check_as_it_was_in_the_record(project):
    options = {"methodologies": "tuned-threshold", "performance": "launch-only-value:cost=0.5"}
    sb.record("tests.csv", "cost.record", nodes=32, **options)
    assert {(r.status, r.edits) for r in sb.check(against="cost.record").rows} == {
        ("unchanged", ())
    }


def test_a_baseline_may_name_an_entry_that_is_not_among_those_chosen(project):
    write(TEAMS + '[[boards]]\nperformance = "squared-error"\nbaseline = "search"')
    assert sb.leaderboard(methodologies="shrinkage").boards[0].baseline == "search"


def test_the_summary_never_replaces_a_file_of_the_users(project):
    Path("base.record.txt").write_text("mine")
    project.record()
    assert Path("base.record.txt").read_text() == "mine"


def test_data_that_contradict_the_method_are_not_recorded_and_concerns_are_shown(project):
    project.save(project.tests.assign(std_error=100 * project.tests["std_error"]))
    (cause,) = sb.inspect("tests.csv").concerns[:1]
    status, _, error = project.run("record", "tests.csv", "-m", "positive", "-o", "a.record")
    assert (status, cause in error, Path("a.record").exists()) == (2, True, False)
    project.save(project.tests[:20])
    project.record()
    status, out, _ = project.run("check", "--against", "base.record")
    assert status == 0 and "Concerns" in out
    assert sb.check(against="base.record").concerns == sb.inspect("tests.csv").concerns
