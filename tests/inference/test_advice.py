import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb
from tests.inference.test_inference import infer


def centred(seed, size=200):
    noise = np.random.default_rng(seed).standard_normal(size)
    return (noise - noise.mean()) / noise.std()


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        (1, ("b", "shown")),
        (0.05, ("b", "best-bet")),
        (-0.05, ("a", "best-bet")),
        (-1, ("a", "shown")),
    ],
)
@pytest.mark.parametrize(("better", "sign"), [("higher", 1), ("lower", -1), ("zero", -1)])
def test_the_best_estimate_is_advised_whether_or_not_it_is_shown(gain, expected, better, sign):
    a = 5 + centred(0)
    inference = infer({"a": a, "b": a + sign * gain + centred(1)}, better)
    found = inference.recommendation()
    assert (found.methodology, found.strength) == expected
    half = inference.compare("b", "a").difference.high - sign * gain
    assert found.worst_case == pytest.approx(max(half - abs(gain), 0))


def test_a_shown_gain_is_preferred_only_to_a_bet_that_is_about_as_good():
    def advice(bet):
        a = 5 + centred(0)
        rows = {"a": a, "sure": a + 0.02 + centred(1) / 100, "bet": a + bet + centred(2)}
        return infer(rows).recommendation().methodology

    assert (advice(0.05), advice(0.12)) == ("sure", "bet")


def test_a_rule_that_tops_the_board_by_luck_is_passed_over():
    """Effects are half a standard error, so launching all that is positive is far the better."""
    z = 0.5 + stats.norm.ppf((np.arange(100) + 0.5) / 100)
    z[np.abs(z) < 0.44] *= 0.1  # where `positive` scores worst
    corpus = pd.DataFrame({"estimate": z, "std_error": 1.0})
    board = sb.leaderboard(corpus, ["positive", "significant:z=0.6"]).boards[0]
    assert board.rows[0].methodology == "significant:z=0.6"
    assert board.recommendation.methodology == "positive"


def test_nobody_is_told_to_switch_to_a_copy():
    a = 5 + centred(0)
    found = infer({"z": a, "copy": a * (1 + 1e-14)}).recommendation()
    assert (found.methodology, found.worst_case) == ("z", 0)


@pytest.mark.parametrize(
    ("gain", "noise", "hardly"), [(0.1, 0.1, True), (0, 9, False), (-2, 0.1, False)]
)
def test_the_choice_hardly_matters_only_where_the_difference_is_surely_small(gain, noise, hardly):
    a = 5 + centred(0)
    found = infer({"a": a, "b": a + gain + noise * centred(1)}).recommendation()
    assert found.hardly_matters is hardly


def test_one_experiment_gets_advice_with_no_bound():
    corpus = pd.DataFrame({"estimate": [1.0], "std_error": [1.0]})
    found = sb.leaderboard(corpus, ["positive"]).boards[0].recommendation
    assert (found.methodology, found.strength, found.worst_case) == ("positive", "best-bet", np.inf)


def test_the_understatement_that_undoes_a_switch_has_its_closed_form():
    """With no effects and errors 1.3 times those reported, every rule is truly worth nothing."""
    corpus = pd.DataFrame({"estimate": 1.3 * centred(3, 20_000), "std_error": 1.0})
    boards = sb.leaderboard(corpus, ["positive", "shrinkage"]).boards
    found = {board.recommendation.methodology: board.recommendation for board in boards}
    assert found["positive"].understatement == pytest.approx(1.3, abs=0.06)
    assert found["shrinkage"].understatement == np.inf
