"""The finding claims what the board supports, and no more."""

import attrs
import numpy as np
import pytest

import splitbench as sb
from splitbench.ranking.boards import Absence, Sensitivity
from splitbench.report import formats
from tests.report.samples import board, prose, result, scores

CLEAR = {"base": 1.0, "good": 2.0, "poor": 0.0}


def finding(*boards):
    return prose(" ".join(formats.document(result(*boards)).finding))


def test_a_clear_winner_is_named_with_its_size_and_what_to_do():
    said = finding(board(scores(CLEAR), scores(CLEAR | {"good": 1.8})))
    assert "good would have served best" in said
    assert "100% higher than with base (95% interval +" in said
    assert "80% higher (+" in said
    assert said.endswith("The evidence supports switching to good.")


def test_lower_can_be_better():
    said = finding(board(scores({"base": 4, "good": 3}), better="lower", kind="estimator"))
    assert "good would have served best" in said
    assert "25% lower" in said


def test_the_direction_is_right_when_the_baseline_is_negative():
    assert "50% higher" in finding(board(scores({"base": -2, "good": -1})))


def test_two_close_leaders_give_no_winner():
    said = finding(board(scores(CLEAR | {"rival": 1.99})))
    assert "served best" not in said
    assert "good would have served better than base" in said
    assert "cannot tell it from rival" in said


def test_identical_leaders_share_the_win():
    values = scores(CLEAR)
    assert "copy (level with good) would have" in finding(board(values | {"copy": values["good"]}))


def test_a_lead_within_the_noise_is_no_reason_to_switch():
    said = finding(board(scores({"base": 1, "lucky": 1.05, "poor": 0})))
    assert "cannot tell whether any launch rule beats base" in said
    assert "lucky leads, but that may be chance" in said
    assert "poor would have done worse" in said
    assert "splitbench power" in said
    assert "switch" not in said


def test_a_baseline_that_wins_is_kept():
    said = finding(board(scores({"base": 1, "poor": 0})))
    assert "base would have served best" in said
    assert said.endswith("Nothing here is reason to replace base.")


def test_a_winner_is_declared_exactly_when_a_rank_interval_is_first_alone():
    rng, outcomes = np.random.default_rng(1), set()
    for seed in range(40):
        means = dict(zip(["base", "a", "b", "c"], rng.normal(1, 0.3, 4), strict=True))
        ranked = board(scores(means, seed=seed))
        sure = ranked.rows[0].rank_high == 1
        assert ("served best" in finding(ranked)) == sure
        assert ("supports switching" in finding(ranked)) <= (ranked.rows[0].verdict == "better")
        outcomes.add(sure)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("split", "full", "expected"),
    [
        ({}, {"good": 1.02}, "full-sample verdict differs: there, the gain is unclear"),
        ({}, {"good": 0.2}, "full-sample verdict differs: there, it does worse"),
        ({}, {"poor": 3.0}, "full-sample ranking differs: there, poor beats it"),
        ({"good": 1.02}, {}, "full-sample verdict differs: there, good beats base"),
    ],
)
def test_a_full_sample_that_disagrees_is_reported(split, full, expected):
    ranked = board(scores(CLEAR | split), scores(CLEAR | full))
    assert expected in finding(ranked)
    assert "supports switching" not in finding(ranked)
    assert "* On the full sample the verdict is" in result(ranked).render()


def test_the_first_sentence_alone_does_not_overclaim():
    first = finding(board(scores(CLEAR), scores(CLEAR | {"good": 1.02}))).partition(". ")[0]
    assert first.endswith("but the full sample does not confirm it")


def test_a_sure_gain_is_put_before_a_larger_one_that_is_not():
    values = scores({"base": 1, "steady": 1.5, "erratic": 0})
    said = finding(board(values | {"erratic": 2 + 40 * values["erratic"]}))
    assert "steady would have served better than base" in said
    assert "erratic has the best estimate, but is too uncertain" in said


def test_a_fragile_verdict_is_not_a_recommendation():
    ranked = board(scores(CLEAR))
    best = ranked.rows[0]
    doubt = Sensitivity(1.1, attrs.evolve(ranked.compare("good", "base"), verdict="unclear"))
    for change, expected in (
        ({"survives": False}, f"without one experiment, {best.drivers[0].experiment}"),
        ({"sensitivity": (doubt,)}, "if the true standard errors are 10% larger"),
    ):
        said = finding(attrs.evolve(ranked, rows=(attrs.evolve(best, **change), *ranked.rows[1:])))
        assert expected in said
        assert "supports switching" not in said


def test_a_baseline_with_no_bias_cannot_be_beaten():
    said = finding(board(scores({"close": 0.01}) | {"base": np.zeros(400)}, better="zero"))
    assert "Nothing can beat base" in said
    assert "splitbench power" not in said


def test_a_failure_is_part_of_the_finding():
    said = finding(board(scores(CLEAR), failed=(Absence("broken", "raised KeyError"),)))
    assert "incomplete, as broken failed" in said


def test_boards_with_nothing_to_compare_say_so():
    values = scores({"base": 1})
    assert "Only base was scored" in finding(board(values))
    assert "exactly as base does" in finding(board(values | {"copy": values["base"]}))
    assert "No launch rule could be scored" in finding(attrs.evolve(board(values), rows=()))


def test_several_metrics_are_summed_up_with_losses_and_doubts():
    means = {"clicks": 2.0, "orders": 1.5, "returns": 0.0, "visits": 1.0}
    said = finding(*(board(scores({"base": 1, "new": m}), metric=k) for k, m in means.items()))
    assert "new would have served better than base on metric clicks and metric orders" in said
    assert "50% to 100% higher" in said
    assert "does worse on metric returns" in said
    assert "cannot tell whether any launch rule beats base on metric visits" in said
    assert "luck" not in said


def test_one_gain_among_many_boards_may_be_luck():
    means = [1.3] + [1.0] * 19
    boards = (board(scores({"base": 1, "new": m}), segment=str(i)) for i, m in enumerate(means))
    assert "With 20 boards, a gain on only 1 could be luck" in finding(*boards)


def test_where_no_board_can_tell_the_leader_is_given_with_each_size_and_interval():
    means = {"clicks": 1.05, "orders": 0.98}
    said = finding(*(board(scores({"base": 1, "new": m}), metric=k) for k, m in means.items()))
    assert "5.0% higher on metric clicks (95% interval -" in said
    assert "2.0% lower on metric orders (-" in said
    assert "dominate" not in said


def test_among_many_boards_the_middle_one_is_quoted_and_not_the_best():
    means = [1.01, 1.08, 0.99, 1.03, 1.06]
    said = finding(*(board(scores({"base": 1, "new": m}), metric=str(m)) for m in means))
    assert "ahead of base on 4 of 5 boards" in said
    assert "3.0% higher on metric 1.03, the middle board (95% interval -" in said


def test_a_lead_from_one_experiment_is_called_dominated():
    values = scores({"base": 1, "new": 1})
    values["new"][0] += 200
    assert "A few experiments dominate" in finding(board(values))


def test_a_handful_of_experiments_is_given_as_the_reason_for_no_verdict():
    tests = {"estimate": np.linspace(1.0, 1.1, 9), "std_error": np.ones(9)}
    said = finding(*sb.leaderboard(tests, ["always-launch"]).boards)
    assert "A verdict needs 10 experiments, and this board has 9." in said
    assert "always-launch leads" in said
    assert "cannot tell" not in said
