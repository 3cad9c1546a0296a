"""``inspect``, and the reading flags."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb
from splitbench.cli.main import main


def test_it_finds_upworthys_broken_weeks(real_data):
    stretch = sb.inspect(real_data("upworthy.csv")).sample_ratios.stretch
    assert stretch.where == "test_week not between 201325 and 201401"
    assert sb.inspect(real_data("upworthy.csv"), where=stretch.where).sample_ratios.stretch is None


def split_traffic(share):
    rng, count = np.random.default_rng(3), len(share)
    treated = rng.binomial(20_000, share)
    return pd.DataFrame(
        {
            "experiment": np.arange(count),
            "date": pd.date_range("2024-01-01", periods=count).strftime("%d/%m/%Y"),
            "n_control": 20_000 - treated,
            "n_treatment": treated,
            "estimate": rng.normal(size=count),
            "std_error": 1,
        }
    )


def test_planned_splits_are_no_mismatch():
    result = sb.inspect(split_traffic(np.tile([0.5, 0.1, 0.8, 0.25], 250)))
    assert result.sample_ratios.mismatched <= 4
    assert not result.concerns


def test_an_arm_that_was_dropped_early_is_no_mismatch():
    sizes = {"n_control": [10_000, 13_000] * 20, "n_treatment": [10_050, 12_960] * 20}
    table = split_traffic(np.full(40, 0.5)).assign(experiment=np.arange(40) // 2, arm=[1, 2] * 20)
    assert sb.inspect(table.assign(**sizes)).sample_ratios.mismatched == 0


def test_arms_that_share_a_control_or_take_turns_get_pearsons_test():
    table = {"experiment": 1, "arm": ["control", "a", "b"], "n": [900, 1100, 1000], "successes": 90}
    for control in ("control", "each"):
        [worst] = sb.inspect(table, control=control).sample_ratios.worst
        assert (worst.smallest, worst.largest) == (900, 1100)
        assert worst.p_value == pytest.approx(stats.chisquare(table["n"]).pvalue)


def test_a_broken_month_is_named_with_a_filter_that_works():
    table = split_traffic(np.repeat([0.5, 0.47, 0.5], [31, 29, 60]))
    ratios = sb.inspect(table).sample_ratios
    assert (ratios.stretch.first, ratios.stretch.last) == ("2024-02-01", "2024-02-29")
    assert sb.inspect(table, where=ratios.stretch.where).filtered == 29
    worst = ratios.worst[0]
    assert worst.p_value == pytest.approx(stats.chisquare([worst.smallest, worst.largest]).pvalue)


def test_signal_to_noise_matches_the_true_effects():
    table = sb.simulate(experiments=20_000)
    [profile] = sb.inspect(table).groups
    truth = np.mean((table["true_effect"] / table["std_error"]) ** 2)
    assert abs(profile.signal_to_noise - truth) < 3 * profile.signal_std_error < 0.05
    assert sum(profile.z_counts) == 20_000


@pytest.mark.parametrize(
    ("change", "concern"),
    [
        (lambda t: t[:9], "gives no verdict"),
        (lambda t: t[:10], "fewer than 30"),
        (lambda t: t.assign(std_error=t["std_error"] * 3), "may be too large"),
        (lambda t: t.assign(std_error=t["std_error"] / 100), "one unit"),
        (lambda t: t.assign(std_error=t["std_error"].mask(t.index < 50)), "over a tenth"),
        (lambda t: t.mul(np.where(t.index == 6, 100, 1), axis=0), "experiments dominate"),
    ],
)
def test_concerns(change, concern):
    table = sb.simulate(experiments=200)
    assert not sb.inspect(table).concerns
    [found] = sb.inspect(change(table)).concerns
    assert concern in found.lower()


def test_command_passes_every_reading_flag(tmp_path, capsys):
    table = sb.simulate("metrics", experiments=40).rename(columns={"sd": "spread"})
    table.assign(odd=table["experiment"] % 2).to_csv(tmp_path / "t.csv", sep=";", decimal=",")
    flags = (
        "--column sd=spread --where experiment>4 --control control --context odd --by odd "
        "--weight precision --scale relative --lower-is-better proxy --decimal , "
        "--correlation reward,proxy=-0.2 --format json"
    )
    assert main(["inspect", str(tmp_path / "t.csv"), *flags.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [group["tests"] for group in result["groups"]] == [18] * 4
    assert result["reading"] == {
        "columns": {"sd": "spread"},
        "where": "experiment>4",
        "control": "control",
        "context": "odd",
        "by": "odd",
        "weight": "precision",
        "scale": "relative",
        "lower_is_better": "proxy",
        "decimal": ",",
        "correlation": {"reward,proxy": -0.2},
    }

    assert main(["inspect", str(tmp_path / "t.csv")]) == 2
    assert "--column sd=spread" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["table", "markdown", "html", "csv"])
def test_formats(format, capsys):
    assert main(["inspect", "demo", "--lower-is-better", "--format", format]) == 0
    assert "4000" in capsys.readouterr().out.replace(",0", "0")


def test_units_are_inspected_as_their_tests():
    arm = np.tile(["control", "control", "new", "new"], 10)
    table = {"experiment": np.repeat([1, 2], 20), "arm": arm, "outcome": np.arange(40.0) % 7}
    result = sb.inspect(table)
    assert (result.shape, result.rows, result.groups[0].tests) == ("units", 40, 2)
    assert result.sample_ratios.mismatched == 0


def test_a_registrys_missing_plugin_does_not_block_it(tmp_path):
    registry = tmp_path / "registry.toml"
    registry.write_text(
        'format = 1\n[[corpora]]\nname = "shop"\npath = "demo"\nalpha = 0.8\nby = "team"\n'
        '[[entries]]\nmethodology = "absent"\nrequires = "acme-rules"\n'
    )
    found = sb.inspect(registry=registry)
    assert (found.corpus, len(found.groups)) == ("shop", 4)


@pytest.mark.parametrize("corpus", ["tests.csv", "exports", "demo"])
def test_a_bare_lower_is_better_may_come_before_the_corpus(corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exports").mkdir()
    for name in ("tests.csv", "exports/a.csv"):
        (tmp_path / name).write_text("estimate,std_error\n1,2\n3,1\n")
    assert main(["inspect", "--lower-is-better", corpus, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["reading"] == {"lower_is_better": True}
