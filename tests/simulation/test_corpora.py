"""Simulated corpora have the distributions that they claim."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb
from splitbench.cli.main import main


def against_control(arms, value):
    """Each treatment's error in standard errors, one row an experiment."""
    wide = arms.assign(value=value(arms)).pivot(index="experiment", columns="arm")
    value, variance = wide["value"], wide["sd"] ** 2 / wide["n"]
    error = value.sub(value["control"], axis=0) - wide["true_effect"]
    return (error / np.sqrt(variance.add(variance["control"], axis=0))).drop(columns="control")


def is_standard_normal(values):
    return stats.kstest(values, "norm").pvalue > 0.001


def test_the_papers_process():
    corpus = sb.simulate(experiments=20_000, effect_variance=4, noise_variance=3)
    assert is_standard_normal(corpus.true_effect / 2)
    assert is_standard_normal((corpus.estimate - corpus.true_effect) / corpus.std_error)
    assert stats.kstest(corpus.std_error**2 - 3, stats.chi2(1).cdf).pvalue > 0.001


def test_fat_tails_are_students_with_unit_variance():
    effect = sb.simulate("fat-tails", experiments=20_000, df=4).true_effect
    assert stats.kstest(effect, stats.t(4, scale=np.sqrt(0.5)).cdf).pvalue > 0.001


def test_mostly_null_effects_keep_their_variance():
    effect = sb.simulate("mostly-null", experiments=50_000, null_share=0.8).true_effect
    assert (effect == 0).mean() == pytest.approx(0.8, abs=0.01)
    assert effect.var() == pytest.approx(1, abs=0.06)


def test_a_shared_control_correlates_errors_by_a_half():
    z = against_control(sb.simulate("shared-controls", arms=3), lambda arms: arms["mean"])
    assert is_standard_normal(z["variant-2"])
    assert z.corr().iloc[0, 1] == pytest.approx(0.5, abs=0.04)


def test_counts_are_binomial_around_the_true_rate():
    arms = sb.simulate("counts", rate=0.2).assign(sd=0.4)
    z = against_control(arms, lambda arms: arms.successes / arms.n)
    assert is_standard_normal(z["variant-1"])


def test_metrics_correlate_as_asked():
    corpus = sb.simulate("metrics", effect_correlation=0.7, noise_correlation=-0.3)
    proxy, reward = (arms for _, arms in corpus.groupby("metric"))
    errors = [against_control(arms, lambda a: a["mean"])["variant-1"] for arms in (proxy, reward)]
    effects = [arms.true_effect[arms.arm != "control"] for arms in (proxy, reward)]
    assert np.corrcoef(errors)[0, 1] == pytest.approx(-0.3, abs=0.04)
    assert np.corrcoef(effects)[0, 1] == pytest.approx(0.7, abs=0.04)


def test_the_demo_is_honest_and_never_changes():
    corpus = sb.simulate("demo")
    assert is_standard_normal(against_control(corpus, lambda arms: arms["mean"])["b"])
    assert (len(corpus), corpus["mean"].iloc[-1]) == (9011, 3.69808)


def test_the_seed_decides_the_corpus():
    first, again, other = (sb.simulate(experiments=5, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("name", [None, "corpus.csv", "corpus.parquet"])
def test_the_command_writes_what_python_returns(name, tmp_path, capfd):
    output = ["-o", str(tmp_path / name)] if name else []
    assert main(["simulate", "counts:arms=3", "--experiments", "20", "--seed", "4", *output]) == 0
    source = tmp_path / name if name else io.StringIO(capfd.readouterr().out)
    found = pd.read_parquet(source) if name == "corpus.parquet" else pd.read_csv(source)
    pd.testing.assert_frame_equal(found, sb.simulate("counts", arms=3, experiments=20, seed=4))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fat-tail"], "Did you mean 'fat-tails'"),
        (["paper:arms=3"], "Unknown parameter of paper"),
        (["fat-tails:df=2"], "df must be a number of at least 2.01"),
        (["counts:rate=high"], "rate must be a number"),
        (["counts:arms=2.5"], "arms must be a whole number"),
        (["--experiments", "0"], "experiments must be"),
        (["--experiments", "10000000000"], "experiments must be"),
        (["shared-controls:arms=900", "--experiments", "1000000"], "more than the limit"),
        (["--seed", "-1"], "seed must be"),
        (["demo", "--seed", "1"], "is fixed"),
        (["paper+counts"], "Name one process"),
        (["-o", "corpus.xlsx"], "must end in .csv or .parquet"),
    ],
)
def test_bad_requests_are_explained(words, message, capsys):
    assert main(["simulate", *words]) == 2
    assert message in capsys.readouterr().err
