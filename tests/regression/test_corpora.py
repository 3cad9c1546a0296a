"""The same corpus is recognised, in any shape and as it grows, and another is not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from tests.simulations.selection import peeked

PLAIN = ["empirical-bayes", "tuned-threshold", "shrinkage"]


def simulated(process, count, **parameters):
    return sb.simulate(process, experiments=count, seed=5, **parameters).drop(columns="true_effect")


def without_ids():
    """Rounded as in a spreadsheet, so that many tests share a z-score and some are twins."""
    table = simulated("paper", 300)
    return table.drop(columns="experiment", errors="ignore").round({"estimate": 1, "std_error": 1})


CASES = {
    "no ids": (without_ids, PLAIN, {"nodes": 32}),
    "no ids, random draws": (without_ids, PLAIN, {"draws": 10, "per_experiment": True}),
    "shared controls, full sample": (
        lambda: simulated("shared-controls", 80),
        PLAIN,
        {"alpha": 1, "nodes": 32},
    ),
    "counts": (lambda: simulated("counts", 60, units=400, rate=0.03), PLAIN, {"split": "exact"}),
    "whole experiments": (
        lambda: simulated("metrics", 60, arms=3),
        ["best-arm", "proxy:metric=proxy", "positive"],
        {"reward": "reward", "correlation": 0.4, "nodes": 32},
    ),
    "units": (
        lambda: simulated("units", 25, units=120, outcome="normal"),
        ["cuped", "winsorized", "cuped+empirical-bayes+positive"],
        {"alpha": 1, "jobs": 1},
    ),
}


def split_off(table, share=0.2):
    """Return the table without its last experiments, and how many those are."""
    ids = table["experiment"] if "experiment" in table else table.index.to_series()
    later = ids.unique()[-int(share * ids.nunique()) :]
    return table[~ids.isin(later)], len(later)


def statuses(result):
    return {row.status for row in result.rows}


@pytest.mark.parametrize("case", CASES)
def test_a_corpus_may_grow_be_shuffled_and_be_rounded(tmp_path, case):
    make, methodologies, options = CASES[case]
    table, path = make(), tmp_path / "base.record"
    earlier, added = split_off(table)
    sb.record(earlier, path, methodologies=methodologies, **options)

    today = table.sample(frac=1, random_state=0)
    today.to_csv(tmp_path / "today.csv", index=False, float_format="%.14g")
    result = sb.check(tmp_path / "today.csv", path)
    assert (statuses(result), result.new_experiments) == ({"unchanged"}, added)
    assert {row.methodology for row in result.rows} >= set(methodologies)
    assert "splits tests otherwise" not in str(result.to_dict())

    extended = sb.record(today, path, extend=True)
    assert extended.boards[0].experiments == result.boards[0].experiments + added
    result = sb.check(table, path)
    assert (statuses(result), result.new_experiments) == ({"unchanged"}, 0)

    column = next(name for name in ("estimate", "mean", "successes", "outcome") if name in table)
    table.loc[0, column] += 1
    with pytest.raises(sb.InputError, match=r"1 (experiment|test without ids) changed"):
        sb.check(table, path)


@pytest.mark.parametrize("case", CASES)
def test_a_record_is_the_same_file_in_any_order_of_rows(tmp_path, case):
    make, methodologies, options = CASES[case]
    table = make()
    for name, rows in (("a", table), ("b", table.sample(frac=1, random_state=1))):
        sb.record(rows, tmp_path / name, methodologies=methodologies, **options)
    if case != "units":  # sums over units may round otherwise
        assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert statuses(sb.check(table, tmp_path / "b")) == {"unchanged"}


def test_rounding_that_changes_every_key_of_tests_without_ids_changes_nothing(tmp_path):
    table = simulated("paper", 400)[["estimate", "std_error"]]
    sb.record(table.head(300), tmp_path / "r", methodologies=PLAIN, draws=10)
    result = sb.check((table * [1 + 2e-7, 1]).iloc[::-1], tmp_path / "r")
    assert (statuses(result), result.new_experiments) == ({"unchanged"}, 100)
    with pytest.raises(sb.InputError, match="without ids changed"):
        sb.check(table * [1 + 1e-4, 1], tmp_path / "r")


def test_a_twin_that_goes_missing_is_noticed(tmp_path):
    table = pd.DataFrame({"estimate": [1.0, 1.0, 2.0, -1.0], "std_error": 1.0})
    sb.record(table, tmp_path / "r", methodologies="shrinkage")
    with pytest.raises(sb.InputError, match="1 test without ids"):
        sb.check(table.tail(3), tmp_path / "r")


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_statuses_do_not_depend_on_the_metrics_unit(tmp_path, factor):
    table = simulated("paper", 400)[["estimate", "std_error"]]

    def checked(table, weight):
        def mine(weight):
            return sb.estimator(lambda split: weight * split.estimate, name="mine")

        sb.record(table, tmp_path / "r", methodologies=mine(0.5), nodes=32)
        row = sb.check(table, tmp_path / "r", methodologies=mine(weight))["mine"]
        return row.status, pytest.approx(row.relative.high)

    for weight in (0.5 + 1e-15, 0.5 + 1e-6, 0.6):
        assert checked(table, weight) == checked(table * factor, weight)


def test_changed_and_missing_experiments_and_other_corpora_exit_2(project):
    project.tests["team"] = "search"
    project.save(project.tests)
    project.record("--context", "team")
    table, one = project.tests, project.tests["experiment"] == "e7"
    twice = pd.concat([table, table[one].assign(estimate=0.0)])
    for changed, message in [
        (table.assign(std_error=table["std_error"] + 1e-4 * one), "changed: e7 (variance)"),
        (table.assign(team=np.where(one, "ads", "search")), "e7 (context:team)"),
        (table.assign(weight=1 + one), "e7 (weight)"),
        (twice, "e7 (its arms)"),
        (table[~one], "lacks 1 experiment: e7"),
        (table.assign(experiment="x" + table["experiment"]), "lacks 600 experiments"),
        (table.drop(columns="experiment"), "lacks 600 experiments"),
        (table.assign(metric="clicks"), "has the metric clicks"),
    ]:
        project.save(changed)
        status, rows, report = project.check()
        assert (status, rows) == (2, {})
        assert message in report["error"]


def test_an_edited_covariate_is_a_changed_corpus(tmp_path):
    table = simulated("units", 6, units=100, outcome="normal")
    sb.record(table, tmp_path / "r", methodologies="cuped")
    table.loc[0, "covariate"] += 1
    with pytest.raises(sb.InputError, match=r"1 experiment changed.*covariate"):
        sb.check(table, tmp_path / "r")


def test_new_metrics_and_segments_are_reported_and_left_out(project):
    earlier = project.tests.assign(metric="clicks", site="uk")
    sb.record(earlier, "r", methodologies=PLAIN, by="site", nodes=32)
    today = pd.concat([earlier, earlier.assign(metric="sales"), earlier.assign(site="de")])
    result = sb.check(today, "r")
    assert (statuses(result), len(result.boards)) == ({"unchanged"}, 2)
    assert "sales" in result.notes[0] and "de" in result.notes[0]
    assert len(sb.record(today, "r", extend=True).boards) == 6


def test_a_record_is_extended_only_after_a_pass(project):
    project.save(project.tests.head(500))
    project.record()
    before = Path("base.record").read_bytes()
    project.save(project.tests)
    project.code(estimate="split.estimate")
    status, out, _ = project.run("record", "--extend", "-o", "base.record")
    assert (status, "not extended" in out, Path("base.record").read_bytes()) == (1, True, before)
    project.code()
    status, out, _ = project.run("record", "--extend", "-o", "base.record")
    assert (status, "Added 100 new experiments" in out) == (0, True)
    project.code(estimate="split.estimate")
    status, _, report = project.check()
    assert (status, report["boards"][0]["tests"]) == (1, 600)


def test_asos_is_one_corpus_in_csv_and_in_parquet(real_data, tmp_path):
    sb.record(real_data("asos.csv"), tmp_path / "r", methodologies=PLAIN, nodes=32)
    result = sb.check(real_data("asos.parquet"), tmp_path / "r")
    assert (statuses(result), len(result.boards)) == ({"unchanged"}, 8)
    assert "Boards on which nothing moved" in result.render()
    assert "On metric 2: Left out 5 tests" in result.render()


def test_heavy_tailed_units_count_as_two_effective_experiments(tmp_path):
    table = simulated("units", 60, units=1000, outcome="revenue", sigma=2.0)

    def mine(weight):
        return sb.estimator(lambda split: weight * split.estimate, name="mine")

    sb.record(table, tmp_path / "r", methodologies=mine(0.5))
    row = sb.check(table, tmp_path / "r", methodologies=mine(0.6))["mine"]
    assert row.effective_experiments <= 2


@pytest.mark.parametrize("change", ["estimate", "std_error", "row", "every earlier row"])
def test_earlier_snapshots_are_part_of_the_corpus_only_for_stopping_rules(change, tmp_path):
    table = peeked(np.random.default_rng(0), 40, 6, lambda z: z > np.inf, snapshots=True)
    sb.record(table, tmp_path / "paths", methodologies=["naive-peeking"], looks=4, nodes=12)
    sb.record(table, tmp_path / "plain", methodologies=["positive"], nodes=12)
    assert sb.check(
        table[::-1].map(lambda x: float(f"{x:.9g}") if x % 1 else x), tmp_path / "paths"
    )
    if change in table:
        table.loc[8, change] *= 1.01
    else:
        table = table.drop(8) if change == "row" else table[table.snapshot == 6]
    assert sb.check(table, tmp_path / "plain")
    with pytest.raises(sb.InputError, match=r"changed: .*1 \(checksums:snapshots\)"):
        sb.check(table, tmp_path / "paths")


def test_a_check_of_tests_that_stopped_early_has_the_boards_interval(tmp_path):
    table, names = simulated("paper", 100), ["shrinkage:weight=0.5", "shrinkage:weight=0.6"]
    registry = tmp_path / "registry.toml"
    text = 'format = 1\nstopped_early = true\n[[entries]]\nname = "ours"\nmethodology = "{}"'
    registry.write_text(text.format(names[0]))
    sb.record(table, tmp_path / "r", registry=registry)
    registry.write_text(text.format(names[1]))
    found = sb.check(table, tmp_path / "r")["ours"].difference
    board = sb.leaderboard(table, names, baseline=names[0], stopped_early=True).boards[0]
    joint = board[names[1]].difference
    assert (found.low, found.high) == pytest.approx((joint.low, joint.high))
