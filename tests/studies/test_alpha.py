"""The α curve against closed forms and repeated corpora."""

import json

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.cli.main import main

BAYES = "bayes:prior_variance=1"


def unit_corpus(tests, seed=0):
    """Effects and errors both have variance 1."""
    estimate = np.random.default_rng(seed).normal(0, np.sqrt(2), tests)
    return pd.DataFrame({"estimate": estimate, "variance": 1.0})


def test_the_curve_and_its_bias_follow_the_papers_example_5():
    curve = sb.alpha_curve(unit_corpus(50_000), [BAYES], alphas=[0.8, 0.25]).boards[0].curves[BAYES]
    assert [point.alpha for point in curve] == [0.25, 0.8, 1]
    for point in curve:
        truth = 1 / (1 + 1 / point.alpha) - 1
        assert point.relative.estimate == pytest.approx(truth, abs=3 * point.variance**0.5)
        assert point.bias == pytest.approx(truth + 0.5, abs=3 * point.bias_std_error)
    assert curve[0].rmse == pytest.approx(0.3, abs=0.01)
    assert curve[-1].rmse == curve[-1].variance ** 0.5


def test_stated_noise_matches_that_of_repeated_corpora():
    options = {"baseline": "significant:z=1", "alphas": [0.5], "nodes": 32}
    points = [
        sb.alpha_curve(unit_corpus(2000, seed), ["positive"], **options).boards[0].rows[0]
        for seed in range(80)
    ]
    stated = np.mean([(p.variance**0.5, p.bias_std_error) for p in points], axis=0)
    seen = np.std([(p.relative.estimate, p.bias) for p in points], axis=0)
    assert stated == pytest.approx(seen, rel=0.24)  # three standard errors of 80 corpora


def test_each_point_is_the_leaderboards():
    corpus = unit_corpus(300)
    for point in sb.alpha_curve(corpus, ["npmle"], alphas=[0.7]).boards[0].rows:
        row = sb.leaderboard(corpus, ["npmle"], alpha=point.alpha).boards[0]["npmle"]
        assert point.difference == row.difference


def test_a_baseline_of_zero_gives_differences():
    result = sb.alpha_curve(unit_corpus(500), ["positive"], baseline="never-launch")
    first, *_, full = result.boards[0].rows
    assert (first.measure, first.relative) == ("difference", None)
    assert first.bias == pytest.approx(first.difference.estimate - full.difference.estimate)
    assert "Difference" in result.render()


@pytest.mark.parametrize("alphas", [[0], [1.2], [1], [float("nan")], np.linspace(0.1, 0.9, 60)])
def test_bad_shares_are_refused(alphas):
    with pytest.raises(sb.InputError, match=r"α|alpha"):
        sb.alpha_curve("demo", alphas=alphas)


def test_the_command_prints_each_point(capsys):
    assert (
        main(["alpha", "demo", "-m", "shrinkage", "--alphas", "0.4,0.6", "--format", "json"]) == 0
    )
    rows = json.loads(capsys.readouterr().out)["boards"][0]["rows"]
    assert [row["alpha"] for row in rows] == [0.4, 0.6, 1]
