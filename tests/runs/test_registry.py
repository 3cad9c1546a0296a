import json

import pytest

import splitbench as sb

LEAGUE = """
format = 1
alpha = 0.8

[[corpora]]
name = "search"
path = "tests.csv"
where = "team = 'search'"

[[boards]]
performance = "launch-only-value:cost=0.1"
baseline = "ours"

[[entries]]
name = "ours"
methodology = "significant"
parameters = { z = 1.5 }
owner = "Platform"
reference = "The launch policy"
requires = "splitbench>=0.1"

[[entries]]
methodology = "bayes+significant"
parameters = { prior_variance = 1 }
grid = { z = [0, 1.0] }
"""


def write(folder, text=LEAGUE):
    (folder / "registry.toml").write_text(text)


def test_with_no_corpus_the_league_runs(folder, run, tests_frame):
    write(folder)
    status, out, _ = run("leaderboard", "--format", "json")
    (board,) = json.loads(out)["boards"]
    rows = {row["methodology"]: row for row in board["rows"]}
    assert status == 0
    assert (board["alpha"], board["baseline"], board["corpus"]) == (0.8, "ours", "search")
    assert board["tests"] == (tests_frame.team == "search").sum()
    chain = "bayes:prior_variance=1+significant:z="
    assert set(rows) == {"ours", f"{chain}0", f"{chain}1.0"}
    assert rows["ours"]["owner"] == "Platform"


@pytest.mark.parametrize("name", ["tests.csv", "registry.toml"])
def test_a_report_is_never_written_over_what_the_registry_names(folder, run, name):
    write(folder)
    before = (folder / name).read_bytes()
    status, _, err = run("leaderboard", "--format", "csv", "-o", name)
    assert (status, (folder / name).read_bytes()) == (2, before)
    assert "is an input" in err


def test_flags_override_it(folder):
    write(folder)
    (board,) = sb.leaderboard(
        methodologies=["positive"], baseline="never-launch", alpha=0.5, where="true"
    ).boards
    assert (board.alpha, board.tests, board.baseline) == (0.5, 400, "never-launch")
    assert [row.methodology for row in board.rows] == ["positive", "never-launch"]


def test_paths_are_relative_to_the_registry(folder, monkeypatch):
    write(folder)
    monkeypatch.chdir(folder.parent)
    assert sb.leaderboard(registry=folder / "registry.toml").boards[0].rows


def test_a_corpus_on_the_command_line_ignores_it_unless_it_names_one(folder):
    write(folder)
    assert sb.leaderboard("tests.csv", ["positive"]).boards[0].alpha == 0.9
    assert sb.leaderboard("search").boards[0].alpha == 0.8


def test_with_no_registry_all_that_can_run_do_and_the_rest_are_listed(folder):
    estimators, rules = sb.leaderboard("tests.csv", nodes=32).boards
    installed = {p.name for p in sb.plugins().plugins if p.kind in ("estimator", "rule")}
    listed = [x.methodology for board in (estimators, rules) for x in (*board.rows, *board.skipped)]
    bayes_rules = {"scaled-t+above-cost", "close+above-cost"}
    assert sorted(listed) == sorted(installed - {"above-cost", "cupac"} | bayes_rules)
    assert "bayes:prior_variance=" in {a.methodology: a.reason for a in estimators.skipped}["bayes"]


@pytest.mark.parametrize(
    ("requirement", "message"),
    [("acme-rules>=2", "not installed. Install it from where"), ("splitbench>=99", "is installed")],
)
def test_a_baseline_without_its_package_fails_alone(folder, requirement, message):
    write(folder, LEAGUE.replace("splitbench>=0.1", requirement))
    (board,) = sb.leaderboard().boards
    assert [a.methodology for a in board.failed if message in a.reason] == ["ours"]
    assert (board.baseline, len(board.rows)) == ("significant", 3)
    assert "The baseline ours could not run, so significant takes its place." in board.notes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("alpha =", "alpah =", "Did you mean 'alpha'"),
        ("where =", "wehre =", "Did you mean 'where'"),
        ("owner =", "onwer =", r"\[\[entries\]\] number 1.*Did you mean 'owner'"),
        ("z = 1.5", "zz = 1.5", "Did you mean 'z'"),
        ("z = 1.5", 'z = "high"', "must be a number"),
        ("alpha = 0.8", 'alpha = "0.8"', "must be a number"),
        ("alpha = 0.8", "alpha = 80", "training share"),
        ("format = 1", "format = 2", "newer splitbench"),
        ("format = 1", "", "format = 1"),
        ("format = 1", "format = ", "not valid TOML.*line 2"),
        ('"significant"', '"acme-rule"', "Unknown methodology 'acme-rule'.*Install"),
        ("[[boards]]", "[boards]", r"written as \[\[boards\]\]"),
        ("[0, 1.0]", str(list(range(2000))), "limit is 1,000"),
        ('"significant"', "\"__import__('os').mkdir('ran')\"", "Unknown methodology"),
    ],
)
def test_a_mistake_says_what_to_do(folder, old, new, message):
    write(folder, LEAGUE.replace(old, new, 1))
    with pytest.raises(sb.InputError, match=message):
        sb.leaderboard()
    assert not (folder / "ran").exists()
