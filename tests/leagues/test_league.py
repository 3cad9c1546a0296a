"""A league of records, against joint runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.results import plain

RELEASED = Path(__file__).parents[1] / "released"


def figures(board):
    """Every number and verdict of each row. A record does not hold what a fit learned."""
    found = pd.json_normalize([plain(row) | {"learned": None} for row in board.rows]).set_index(
        "methodology"
    )
    return found.drop(columns=["drivers", "sensitivity", "owner", "reference"]).sort_index()


def assert_same(merged, joint):
    assert len(merged.boards) == len(joint.boards)
    for ours in merged.boards:
        key = (ours.performance, ours.metric)
        (theirs,) = (b for b in joint.boards if (b.performance, b.metric) == key)
        assert (ours.tests, ours.baseline) == (theirs.tests, theirs.baseline)
        pd.testing.assert_frame_equal(figures(ours), figures(theirs), rtol=1e-6, atol=1e-12)
        assert plain(ours.recommendation) == pytest.approx(plain(theirs.recommendation))


@pytest.fixture
def record(folder):
    def record(name, corpus, *methodologies, **options):
        sb.record(corpus, f"{name}.record", methodologies=methodologies, nodes=32, **options)
        return f"{name}.record"

    return record


@pytest.mark.parametrize(
    ("process", "options"),
    [
        ("paper", {}),
        ("paper", {"stopped_early": True}),
        ("paper", {"performance": ["dawid-sebastiani", "launch-only-value"]}),
        ("shared-controls", {"weight": "precision", "alpha": 1}),
        ("shared-controls", {"per_experiment": True}),
    ],
)
def test_the_merged_board_is_that_of_a_joint_run(record, process, options):
    corpus = sb.simulate(process, experiments=80, seed=2)
    teams = [("shrinkage", "positive"), ("empirical-bayes",), ("significant:z=1", "never-launch")]
    paths = [
        record(f"team{k}", corpus.sample(frac=1, random_state=k), *own, **options)
        for k, own in enumerate(teams)
    ]
    joint = sb.leaderboard(corpus, sum(teams, ()), nodes=32, hindsight=True, **options)
    assert_same(sb.league(paths, hindsight=True), joint)


@pytest.mark.parametrize("ids", [True, False])
def test_it_ranks_on_what_all_share_and_says_what_it_left_out(record, tests_frame, ids):
    tests = tests_frame if ids else tests_frame.drop(columns="experiment")
    restated = tests.assign(estimate=tests.estimate + (tests.index == 200))
    result = sb.league(
        record("a", tests[:300], "positive"), record("b", restated[50:], "always-launch")
    )
    joint = sb.leaderboard(tests[50:300].drop(index=200), ["positive", "always-launch"], nodes=32)
    ((board,), (origin,)) = result.boards, result.provenance
    for row in joint.boards[0].rows:
        ours = board[row.methodology].difference
        assert (ours.estimate, ours.std_error) == pytest.approx(
            (row.difference.estimate, row.difference.std_error)
        )
    assert [(each.record, each.experiments) for each in origin.left_out] == [("a", 51), ("b", 101)]
    assert origin.restated == (("e200",) if ids else ())
    assert "51 experiments of a" in " ".join(result.render().split())


def test_two_versions_stand_side_by_side_and_equal_ones_once(record):
    paths = []
    for name, weight in (("may", 0.5), ("june", 0.5), ("july", 0.2)):
        ours = sb.estimator(name="ours")(lambda split, *, w=weight: w * split.estimate)
        paths.append(record(name, "tests.csv", ours))
    result = sb.league(paths, baseline="ours@june")
    (board,) = result.boards
    assert {row.methodology for row in board.rows} == {"ours@june", "ours@july", "unbiased"}
    joint = sb.leaderboard("tests.csv", "shrinkage:weight=0.2", baseline="shrinkage", nodes=32)
    expected = joint.boards[0]["shrinkage:weight=0.2"].relative
    assert plain(board["ours@july"].relative) == pytest.approx(plain(expected))
    may, june, july = (each.places[0].performance for each in result.provenance[0].history)
    assert may == june and july == pytest.approx(board["ours@july"].performance.estimate)


def test_history_narrows_no_board_and_may_have_other_settings(record, tests_frame):
    earlier = [
        record("first", tests_frame, "positive", alpha=0.5),
        record("second", tests_frame[:100], "positive", "never-launch"),
    ]
    result = sb.league(record("third", tests_frame, "positive"), history=earlier)
    assert result.boards[0].tests == 400 and "first" in result.notes[0]
    steps = [(s.record, s.experiments, len(s.places)) for s in result.provenance[0].history]
    assert steps == [("second", 100, 3), ("third", 400, 2)]


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"alpha": 0.8}, {}, "one has alpha = 0.9, and the other 0.8"),
        ({"seed": 1}, {}, "seed"),
        ({"weight": "precision"}, {}, "400 with different data. They differ in weight"),
        ({"lower_is_better": True}, {}, "lower_is_better"),
        ({}, {"experiment": range(400)}, "0 experiments with equal data"),
        ({}, {"metric": "clicks"}, "shares no corpus, metric and segment"),
    ],
)
def test_records_that_cannot_be_paired_are_refused(
    record, tests_frame, run, options, change, message
):
    first = record("a", tests_frame, "positive")
    second = record("b", tests_frame.assign(**change), "never-launch", **options)
    status, out, error = run("league", first, second)
    assert (status, out) == (2, "") and message in error


@pytest.mark.parametrize("kind", ["summaries", "units"])
def test_a_record_of_the_first_release_joins(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASED / kind)
    old = sb.check()
    sb.record(output=tmp_path / "new.record", methodologies=["shrinkage:weight=0.123"])
    result = sb.league(old.record, tmp_path / "new.record")
    assert len(result.boards) == len(old.boards)
    for board, checked in zip(result.boards, old.boards, strict=True):
        ours = {row.methodology: row.performance.estimate for row in board.rows}
        assert np.allclose(
            [ours[r.methodology] for r in checked.rows], [r.recorded for r in checked.rows]
        )
    assert {row.methodology for row in result.boards[0].rows} == {
        "shrinkage:weight=0.123", *(row.methodology for row in old.boards[0].rows)
    }  # fmt: skip


def test_the_command_prints_boards_and_overwrites_nothing(record, run):
    path = record("a", "tests.csv", "positive")
    status, out, _ = run("league", path, "--format", "json", "--site", "site")
    assert status == 0 and json.loads(out)["boards"][0]["rows"]
    assert Path("site/league.json").read_text() == out
    assert run("league", path, "--site", "site")[0] == 0
    Path("index.html").write_text("mine")
    assert (
        run("league", path, "--site", ".")[0]
        == run("league", path, "--format=csv", "-o", path)[0]
        == 2
    )
    assert Path("index.html").read_text() == "mine"
    assert "Did you mean 'positive'" in run("league", path, "--baseline", "postive")[2]


def test_a_test_without_an_id_goes_by_its_estimate(record):
    corpus = {"estimate": [*np.linspace(-1, 1, 30), 12.5], "std_error": np.ones(31)}
    board = sb.league(record("team", corpus, "shrinkage")).boards[0]
    assert board["shrinkage"].drivers[0].experiment == "estimate 12.5"


def test_a_board_past_the_limit_is_refused(record, tests_frame, monkeypatch):
    monkeypatch.setattr("splitbench.leagues.run.MOST_ENTRIES", 1)
    with pytest.raises(sb.InputError, match="at most 1 entries, not 3"):
        sb.league(record("team", tests_frame, "shrinkage", "significant-only"))
