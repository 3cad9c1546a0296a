"""What a change of code, parameters or registry comes to."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import splitbench as sb

NAMED = '[[entries]]\nname = "house"\nmethodology = "shrinkage"\nparameters = {{ weight = {} }}\n'


@pytest.mark.parametrize(
    ("estimate", "status", "exits"),
    [
        ("(split.estimate / 3 + split.estimate / 6 + 1) - 1", "unchanged", 0),
        ("0.3 * split.estimate", "improved", 0),
        ("0.5002 * split.estimate", "equivalent", 0),
        ("0.9 * split.estimate", "regressed", 1),
        ("0.5 * split.estimate + 0.05 * np.sin(1e3 * split.variance)", "inconclusive", 1),
        ("1 / 0", "failed", 1),
        ("np.where(split.estimate > 5, np.nan, 0)", "failed", 1),
    ],
)
def test_each_status_of_an_edited_plugin_file(project, estimate, status, exits):
    project.record()
    project.code(estimate=estimate)
    found, rows, report = project.check("--margin", "0.2%")
    assert (found, rows["ours"]["status"], report["ok"]) == (exits, status, not exits)
    assert rows["gate"]["status"] == "unchanged"
    if status == "equivalent":
        assert rows["ours"]["difference"]["low"] > 0, "a certain loss, but inside the margin"


def test_the_change_is_the_leaderboards_paired_difference(project):
    project.record()
    project.code(estimate="0.9 * split.estimate")
    row = project.check()[1]["ours"]
    new, old = "shrinkage:weight=0.9", "shrinkage:weight=0.5"
    board = sb.leaderboard("tests.csv", [new], baseline=old, nodes=32).boards[0]
    for part in ("estimate", "std_error", "low"):
        assert row["difference"][part] == pytest.approx(getattr(board[new].difference, part))
    assert row["difference"]["high"] == pytest.approx(board[new].difference.high)

    # E[(w·training − proxy)² − variance] in closed form, given each test's estimate.
    estimate, variance = project.tests["estimate"], project.tests["std_error"] ** 2

    def score(w):
        return (1 - w) ** 2 * (estimate**2 - variance) + w**2 * variance / 0.9

    parts = ((score(0.9) - score(0.5)) / 600).set_axis(project.tests["experiment"]).nlargest(5)
    assert {m["experiment"]: m["part"] for m in row["movers"]} == pytest.approx(dict(parts))


def test_flips_are_counted_on_the_data_as_they_are(project):
    project.record()
    project.code(launch="np.abs(split.estimate) > 1.5 * split.std_error")
    z = project.tests["estimate"] / project.tests["std_error"]
    started, stopped = (z < -1.5).sum(), z.between(1, 1.5).sum()
    assert project.check()[1]["gate"]["decisions"] == {
        "total": 600,
        "flipped": started + stopped,
        "started": started,
        "stopped": stopped,
    }


def test_the_margins_that_are_printed_pass_and_smaller_ones_do_not(project):
    project.record()
    project.code(estimate="0.55 * split.estimate")
    text = " ".join(project.run("check", "--against", "base.record")[1].split())
    share, amount = re.search(r"--margin (\S+)% or --absolute-margin (\S+)\. ", text).groups()
    assert project.check("--margin", f"{share}%")[0] == 0
    assert project.check("--margin", 0.9 * float(share) / 100)[0] == 1
    assert project.check("--absolute-margin", f"squared-error={amount}")[0] == 0
    assert project.check("--absolute-margin", 0.9 * float(amount))[0] == 1
    assert project.check("--absolute-margin", f"launch-only-value={amount}")[0] == 1


def test_recording_again_accepts_a_change(project):
    project.record()
    project.code(estimate="split.estimate")
    assert project.check()[0] == 1
    project.record()
    assert project.check()[0] == 0


def test_a_methodology_that_has_gone_or_is_skipped_fails(project):
    project.record()
    source = Path("ours.py").read_text()
    Path("ours.py").write_text(source.replace("def ours", "def renamed"))
    status, rows, _ = project.check()
    assert (status, rows["ours"]["status"], rows["gate"]["status"]) == (1, "gone", "unchanged")
    Path("ours.py").write_text(source.replace("@sb.estimator", "@sb.estimator(needs='team')"))
    status, rows, _ = project.check()
    assert (status, "--context team" in rows["ours"]["reason"]) == (1, True)
    Path("ours.py").write_text(
        source.replace("@sb.estimator", "@sb.decision_rule").replace("0.5 *", "0 <")
    )
    assert project.check()[0] == 1
    Path("ours.py").write_text("def (")
    status, rows, _ = project.check()
    assert (status, "SyntaxError" in rows["ours"]["reason"]) == (1, True)
    Path("ours.py").unlink()
    status, _, report = project.check()
    assert (status, "ours.py is not there" in report["notes"][0]) == (1, True)


def test_a_named_entry_is_followed_across_parameters_and_methodologies(project):
    project.registry(NAMED.format(0.5))
    assert project.run("record")[0] == 0
    assert project.check()[1]["house"]["status"] == "unchanged"
    project.registry(NAMED.format(0.9))
    for words in ((), ("tests.csv", "--against", "registry.record")):
        status, rows, _ = project.check(*words)
        assert (status, rows["house"]["edits"]) == (1, ["weight: 0.5 → 0.9"])
    project.registry('[[entries]]\nname = "house"\nmethodology = "empirical-bayes"\n')
    row = project.check()[1]["house"]
    assert (row["status"], row["edits"]) == ("improved", ["shrinkage → empirical-bayes"])
    project.registry(NAMED.format(0.5) + 'requires = "absent-package"\n')
    assert project.check()[1]["house"]["status"] == "gone"


def test_an_unnamed_entry_that_is_edited_has_gone_and_an_added_one_is_new(project):
    entry = '[[entries]]\nmethodology = "shrinkage:weight={}"\n'
    project.registry(entry.format(0.5))
    project.run("record")
    project.registry(entry.format(0.5) + entry.format(0.4))
    status, rows, _ = project.check()
    assert (status, rows["shrinkage:weight=0.4"]["status"]) == (0, "new")
    project.registry(entry.format(0.4))
    status, rows, _ = project.check()
    assert (status, rows["shrinkage:weight=0.5"]["status"]) == (1, "gone")
    assert "give the entry a name" in rows["shrinkage:weight=0.5"]["reason"]


def test_the_registry_gives_margins_and_the_records_name_but_not_new_settings(project):
    table = '[check]\nrecord = "ours.record"\nmargin = "500%"\n'
    project.registry(NAMED.format(0.5) + table)
    project.run("record")
    project.registry("alpha = 0.5\n" + NAMED.format(0.9) + table)
    status, rows, report = project.check()
    assert (status, rows["house"]["status"], report["record"]) == (0, "equivalent", "ours.record")
    assert rows["unbiased"]["status"] == "unchanged"
    assert "alpha = 0.5" in report["notes"][0]
    assert project.check("--margin", "1%")[0] == 1


def test_every_corpus_of_a_registry_is_checked(project):
    project.tests.head(300).to_parquet("more.parquet")
    project.registry('[[corpora]]\npath = "more.parquet"\n' + NAMED.format(0.5))
    assert project.run("record", "more")[0] == 2, "it would drop the other corpus"
    project.run("record")
    assert [board["tests"] for board in project.check()[2]["boards"]] == [600, 300]
    assert [board["corpus"] for board in project.check("more")[2]["boards"]] == ["more"]
    project.registry(NAMED.format(0.5))
    status, _, report = project.check()
    assert (status, "no longer in registry.toml" in report["error"]) == (2, True)


def test_another_checkout_is_checked_with_its_own_code(project, monkeypatch):
    project.record()
    first = Path.cwd()
    monkeypatch.chdir(shutil.copytree(first, first.with_name("other")))
    project.code(estimate="split.estimate")
    assert project.check()[1]["ours"]["status"] == "regressed"
    assert project.run("check", "--against", first / "base.record")[0] == 1
    monkeypatch.chdir(first.parent)
    assert project.run("check", "--against", "checkout/base.record")[0] == 0
    assert project.run("check", "--against", "other/base.record")[0] == 1


def shrink_by(weight, name="mine"):
    return sb.estimator(lambda split, *, power=1: weight**power * split.estimate, name=name)


def test_python_objects_are_passed_again(project):
    chosen = [shrink_by(0.5), "mine:power=2", "positive"]
    assert sb.record(project.tests, "py.record", methodologies=chosen, nodes=32)
    same = sb.check(project.tests, "py.record", methodologies=[shrink_by(0.5)])
    assert same and {row.status for row in same.rows} == {"unchanged"} and len(same.rows) == 5
    worse = sb.check(project.tests, "py.record", methodologies=shrink_by(0.9))
    assert not worse and worse["mine:power=2"].status == "regressed"
    assert "Pass it again" in sb.check(project.tests, "py.record")["mine"].reason
    with pytest.raises(sb.InputError, match="Name the corpus"):
        sb.check(against="py.record")


def test_an_object_is_not_mistaken_for_the_built_in_of_its_name(project):
    sb.record("tests.csv", "py.record", methodologies=shrink_by(0.5, "shrinkage"), nodes=32)
    assert sb.check(against="py.record")["shrinkage"].status == "gone"


def loss(factor):
    @sb.performance_function(kind="estimator", better="lower")
    class Loss:
        def ideal(self, output, effect):
            return (output - effect) ** 2 * (1 / factor)

        def score(self, output, proxy):
            return self.ideal(output, proxy.estimate) - proxy.variance * (1 / factor)

    return Loss


def test_a_performance_function_that_changes_fails_or_has_gone_fails_the_check(project):
    sb.record("tests.csv", "py.record", methodologies="shrinkage", performance=loss(1), nodes=32)
    assert sb.check(against="py.record", performance=loss(1))
    for given, reason in ((loss(2), "itself changed"), (loss(0), "ZeroDivision"), (None, "loss")):
        row = sb.check(against="py.record", performance=given)["shrinkage"]
        assert (row.status, reason in row.reason) == ("failed", True)


def test_a_performance_of_zero_needs_an_absolute_margin(project):
    def offset(size):
        return sb.estimator(lambda split: split.estimate + size, name="offset")

    sb.record("tests.csv", "py.record", methodologies=offset(0), performance="bias", nodes=32)
    row = sb.check(against="py.record", methodologies=offset(-0.01))["offset"]
    assert (row.status, row.relative, row.margin_needed) == ("regressed", None, None)
    assert row.absolute_margin_needed == pytest.approx(0.01)
    assert sb.check(against="py.record", methodologies=offset(-0.01), absolute_margin=0.011)


def test_a_small_edit_of_a_fitted_methodology_is_not_drowned_by_the_fits_noise(project):
    def pooled(factor):
        @sb.estimator
        class Pooled:
            def fit(self, history):
                self.prior = factor * np.mean(history.estimate**2 - history.variance)

            def __call__(self, split):
                return split.estimate * self.prior / (self.prior + split.variance)

        return Pooled

    sb.record("tests.csv", "py.record", methodologies=pooled(1), nodes=32)
    for factor, status in ((1 + 1e-15, "unchanged"), (1.001, "equivalent")):
        assert (
            sb.check(against="py.record", methodologies=pooled(factor))["pooled"].status == status
        )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--margin", "2"], "such as 2%"),
        (["--margin", "nan"], "such as 2%"),
        (["--absolute-margin", "squared=1"], "Did you mean 'squared-error'"),
        (["--absolute-margin=-1"], "at least 0"),
        (["--alpha", "0.5"], "made with alpha = 0.9"),
    ],
)
def test_bad_options_exit_2(project, words, message):
    project.record()
    status, _, report = project.check(*words)
    assert (status, message in report["error"]) == (2, True)


def test_nothing_is_recorded_if_a_methodology_fails_or_none_can_run(project):
    project.code(estimate="1 / 0")
    words = ["record", "tests.csv", "-o", "base.record", "--plugin", "ours.py", "-m"]
    assert project.run(*words, "ours")[0] == 3
    status, _, error = project.run(*words, "cuped")
    assert (status, "needs unit data" in error) == (2, True)
    assert not Path("base.record").exists()
