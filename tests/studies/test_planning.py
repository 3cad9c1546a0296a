"""Power against the textbook formula, and what both studies do with awkward corpora."""

import json

import numpy as np
import pytest

import splitbench as sb
from splitbench.cli.main import main

PILOT = sb.simulate(experiments=3000)


def plan_for(name="always-launch", baseline="never-launch", corpus=PILOT, **options):
    return sb.power(corpus, [name], baseline=baseline, **options).boards[0].rows[0]


@pytest.mark.parametrize(
    ("options", "z"), [({}, 1.95996 + 0.84162), ({"power": 0.9, "confidence_level": 0.99}, 3.85738)]
)
def test_launching_everything_needs_what_a_test_of_the_mean_needs(options, z):
    corpus = sb.simulate(experiments=50_000)  # the textbook formula is for large samples
    plan, spread = plan_for(corpus=corpus, difference=0.02, **options), corpus.estimate.std()
    assert plan.needed.estimate == pytest.approx((z * spread / 0.02) ** 2, rel=1e-3)
    assert plan.detectable == pytest.approx(z * spread / np.sqrt(50_000), rel=1e-3)
    assert plan.needed.low < plan.needed.estimate < plan.needed.high


def test_the_detectable_difference_needs_the_pilots_own_size():
    assert plan_for(difference=plan_for().detectable).needed.estimate == pytest.approx(3000, abs=1)


def test_a_relative_goal_is_a_share_of_the_baseline_in_any_unit():
    plans = [plan_for("shrinkage", "unbiased", PILOT * unit, relative=0.02) for unit in (1, 1e-6)]
    assert plans[0].target == pytest.approx(0.02 * 3 / 0.9, rel=0.03)
    assert plans[0].needed.estimate == pytest.approx(plans[1].needed.estimate, abs=1)


def test_a_share_of_a_baseline_that_may_be_zero_is_no_firm_target():
    board = sb.power(PILOT, ["positive"], baseline="always-launch", relative=0.1).boards[0]
    assert board.rows[0].needed.high == np.inf
    assert plan_for("positive", relative=0.1).needed is None
    assert "may be zero" in board.notes[-1]


def test_a_pilot_difference_that_may_be_zero_has_no_upper_limit():
    assert plan_for().needed.high == np.inf


def test_a_crowded_board_needs_more():
    alone = plan_for("positive", "significant")
    crowded = sb.power(PILOT, ["positive", "significant:z=1"]).boards[0].rows[0]
    assert alone.needed_on_board == alone.needed.estimate < crowded.needed_on_board


def test_experiments_are_counted_and_not_their_arms():
    arms = sb.simulate("shared-controls", experiments=2000, arms=5, effect_variance=0)
    # The mean of four tests that share a control has 5/8 of one test's variance, which is 3.
    expected = 2.8016**2 * 3 * 5 / 8 / 0.02**2
    assert plan_for(corpus=arms, difference=0.02).needed.estimate == pytest.approx(
        expected, rel=0.1
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--power", "80"], "power must be"),
        (["--difference", "0"], "other than 0"),
        (["--relative", "nan"], "finite"),
        (["--difference", "1", "--relative", "5%"], "not both"),
        (["--difference", "1", "-m", "positive", "-m", "shrinkage"], "one board's unit"),
    ],
)
def test_bad_goals_are_explained(words, message, capsys):
    assert main(["power", "demo", *words]) == 2
    assert message in capsys.readouterr().err


def test_the_command_reads_percentages(capsys):
    assert main(["power", "demo", "-m", "positive", "--relative", "5%", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["relative"] == 0.05


@sb.estimator
def broken(split):
    raise ZeroDivisionError("no luck")


@pytest.mark.parametrize("study", [sb.alpha_curve, sb.power])
@pytest.mark.parametrize(
    ("tests", "names", "options"),
    [
        (1, ["shrinkage", "positive", "npmle"], {}),
        (3, ["shrinkage", "positive"], {}),
        (200, ["unbiased"], {}),
        (200, ["shrinkage:weight=1", broken], {}),
        (200, ["shrinkage"], {"performance": "exaggeration"}),
    ],
)
def test_awkward_boards_show_in_every_format(study, tests, names, options):
    result = study(PILOT[:tests], names, nodes=32, **options)
    assert len(result.failures) == (broken in names)
    for name in ("table", "markdown", "html", "csv"):
        assert "nan" not in result.render(name).lower().split()
    assert json.loads(result.render("json"))["boards"][0]["experiments"] == tests
    assert len(result.to_frame()) == sum(len(board.rows) for board in result.boards)


@pytest.mark.parametrize("words", [["alpha", "--alphas", "0.6"], ["power", "--power", "0.85"]])
def test_a_page_says_how_to_run_it_again(words, capsys):
    assert main([*words, "demo", "-m", "positive", "--format", "html"]) == 0
    page = capsys.readouterr().out.partition("How to run it again")[2]
    assert f"splitbench {' '.join(words)} demo -m positive" in page
    assert all(word in page for word in ("versions", "confidence_level", "significant"))
