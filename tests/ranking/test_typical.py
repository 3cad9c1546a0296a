"""Boards for a typical test: the standardized scale, pooled metrics, and when they are added."""

import json

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.cli.main import main


def uneven(spread=1.5, metrics=("a", "b"), count=100):
    rng = np.random.default_rng(0)
    error = np.exp(spread * rng.standard_normal(count))
    return pd.concat(
        pd.DataFrame(
            {
                "experiment": range(count),
                "metric": metric,
                "estimate": 10**index * error * rng.normal(0, 1.4, count),
                "std_error": 10**index * error,
            }
        )
        for index, metric in enumerate(metrics)
    )


def test_pooled_standardized_figures_are_the_closed_form_clustered_by_experiment():
    table = uneven()
    [board] = sb.leaderboard(table, ["shrinkage"], scale="standardized", pool_metrics=True).boards
    # Halving z scores z²/4 − 1/4 + 1/(4α), and leaving it alone 1/α.
    gaps = ((table["estimate"] / table["std_error"]) ** 2 - 1) / 4 - 0.75 / 0.9
    by_experiment = gaps.groupby(table["experiment"]).mean()
    assert (board.tests, board.experiments, board.pooled) == (200, 100, ("a", "b"))
    assert board["shrinkage"].difference.estimate == pytest.approx(gaps.mean())
    assert board["shrinkage"].difference.std_error == pytest.approx(by_experiment.sem())


def test_arms_are_divided_by_a_standard_error_that_they_share():
    arms = {"experiment": [1, 1], "arm": ["control", "b"], "n": [100, 300]}
    corpus = sb.read_corpus(arms | {"mean": [5.0, 6.0], "sd": [2.0, 4.0]}, scale="standardized")
    shared = np.sqrt((100 * 4 + 300 * 16) / 400 * (1 / 100 + 1 / 300))
    assert corpus.to_frame()["estimate"].tolist() == pytest.approx([1 / shared])


def test_metrics_in_their_own_units_are_never_pooled():
    with pytest.raises(sb.InputError, match="--scale standardized"):
        sb.leaderboard(uneven(), pool_metrics=True)


def test_they_are_added_after_the_others_and_equal_what_the_flags_give():
    table, names = uneven(), ["shrinkage", "positive"]
    boards = sb.leaderboard(table, names, typical=True).boards
    assert [board.scale for board in boards] == ["absolute"] * 4 + ["standardized"] * 2
    assert "of 100 experiments hold" in boards[-1].added_because
    asked = sb.leaderboard(table, names, scale="standardized", pool_metrics=True).boards
    assert [board.rows for board in boards[4:]] == [board.rows for board in asked]


def test_only_the_standard_errors_decide():
    def added(table, **options):
        return len(sb.leaderboard(table, ["shrinkage"], typical=True, **options).boards) - 2

    even = uneven(spread=0.2)
    assert added(even) == added(even.assign(estimate=even["estimate"] ** 3)) == 0
    assert added(uneven()) == 1
    assert added(uneven(), weight="precision") == 0


def test_what_depends_on_the_metrics_unit_stays_off_them():
    @sb.decision_rule
    def worth_it(split):
        return split.estimate > 0.5

    lineup = ["bayes:prior_variance=2", "shrinkage", "student-t", worth_it, "positive"]
    *_, estimators, rules = sb.leaderboard(uneven(), lineup, typical=True).boards
    assert [absent.methodology for absent in estimators.skipped] == ["bayes:prior_variance=2"]
    assert [absent.methodology for absent in rules.skipped] == ["worth-it"]
    costly = sb.leaderboard(
        uneven(), "positive", performance="launch-only-value:cost=1", typical=True
    )
    assert {board.scale for board in costly.boards} == {"absolute"}


@pytest.mark.parametrize("options", [{}, {"per_experiment": True}])
def test_units_get_them_too(options):
    units = sb.simulate("units", experiments=30, units=100, seed=1)
    units["outcome"] *= np.where(units["experiment"] == units["experiment"].iloc[0], 100, 1)
    plain, typical = sb.leaderboard(units, ["cuped", "shrinkage"], typical=True, **options).boards
    assert (plain.scale, typical.scale) == ("absolute", "standardized")
    assert typical["unbiased"].performance.estimate == pytest.approx(1 / 0.9, rel=0.15)


def test_asos_gives_a_decision_in_sixty_lines(real_data, capsys):
    command = ["leaderboard", str(real_data("asos.parquet"))]
    assert main(command) == 0
    text = capsys.readouterr().out
    assert len(text.splitlines()) <= 60 and "Switch to" in text
    assert "(ship whatever is ahead) is the best bet" in " ".join(text.split())
    assert "best bet*" in text and "* Behind within noise" in text
    assert main([*command, "--format", "json"]) == 0
    boards = json.loads(capsys.readouterr().out)["boards"]
    assert all(board["recommendation"] for board in boards)
    assert (boards[-2]["kind"], boards[-2]["recommendation"]["strength"]) == ("estimator", "shown")
    verdicts = [row["hindsight"]["verdict"] for board in boards for row in board["rows"]]
    assert sum(verdict in ("better", "worse") for verdict in verdicts) >= 8


def test_advice_across_segments_says_typical_test_once():
    table = pd.concat(
        uneven(count=count, metrics="a").assign(
            team=team, experiment=lambda t: t.team + t.experiment.astype(str)
        )
        for team, count in (("big", 300), ("small", 12))
    )
    text = " ".join(str(sb.leaderboard(table, ["shrinkage"], by="team", typical=True)).split())
    assert (
        "in a typical test: " in text
        and " on metric a, big." in text
        and "on typical test" not in text
    )
