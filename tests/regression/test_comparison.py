"""The statistics of a comparison, against simulated truths."""

import attrs
import numpy as np
import pytest
from scipy import stats

import splitbench as sb
from splitbench.regression.comparison import Criteria, compare, count_flips
from splitbench.scoring.scores import Scores
from tests.regression import world


def pair(then, now, **more):
    return Scores(names=("then", "now"), values=np.array([then, now]), **more)


@pytest.mark.parametrize("population", [world.paper, world.asos_like])
def test_a_true_loss_equal_to_the_margin_rarely_passes(population):
    rng = np.random.default_rng(0)
    population = population(rng)
    edits = [
        world.Edit("squared-error", "shrinkage:weight={}", 1, 1.3).losing(0.01, population),
        world.Edit("launch-only-value", "significant:z={}", 1.96, 3).losing(0.01, population),
    ]
    assert world.pass_rates(population, edits, [{}, {}], 100, 100, rng).max() <= 0.06


def test_luck_in_the_recorded_size_does_not_let_a_loss_pass():
    """The loss is known almost exactly and the size is not, so their ratio is uncertain."""
    rng = np.random.default_rng(1)
    passed = []
    for _ in range(100):
        then = 1 + rng.standard_normal(100)
        now = then + 0.01 + 1e-4 * rng.standard_normal(100)
        passed.append(compare("", pair(then, now), Criteria(better="lower")).ok)
    assert np.mean(passed) <= 0.06


def test_a_tiny_change_passes_even_where_the_performance_may_be_zero():
    then, noise = np.random.default_rng(2).standard_normal((2, 100))
    row = compare("", pair(then, then + 1e-6 * noise), Criteria(better="higher"))
    assert (row.near_zero, row.ok) == (True, True)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (1, 0.5, "improved"),
        (-1, -0.5, "improved"),
        (1, -0.5, "improved"),
        (0.5, -1, "regressed"),
        (-0.5, -1, "regressed"),
        (0, -1, "regressed"),
        (-1, -1.001, "equivalent"),
        (1, -1, "inconclusive"),
    ],
)
def test_where_zero_is_best_the_distance_from_zero_counts(before, after, status):
    noise = np.random.default_rng(3).standard_normal(400)
    row = compare("", pair(before + noise, after + noise), Criteria(better="zero"))
    assert row.status == status


@pytest.mark.parametrize(("before", "after"), [(0, 0.1), (0.05, -0.15), (-0.1, -0.2), (1, 1.1)])
def test_the_bound_on_a_distance_from_zero_holds_whatever_the_signs(before, after):
    rng = np.random.default_rng(4)
    criteria = Criteria(better="zero", share=0, amount=abs(after) - abs(before))
    noises = rng.standard_normal((200, 2, 100))
    rows = [compare("", pair(before + a, after + a + b / 2), criteria) for a, b in noises]
    assert np.mean([row.ok for row in rows]) <= 0.06


def test_tests_of_one_experiment_count_once():
    then, gap = np.random.default_rng(5).standard_normal((2, 50))
    alone = pair(then, then + gap)
    copied = pair(*alone.values.repeat(4, axis=1), starts=np.arange(0, 200, 4))
    first, second = (compare("", scores, Criteria(better="lower")) for scores in (alone, copied))
    assert attrs.astuple(first.difference) == pytest.approx(attrs.astuple(second.difference))


def test_a_rule_that_never_fired_has_not_shown_what_it_could_lose(tmp_path):
    """Unseen experiments are allowed for, though the recorded rule is not run again."""
    table = {"estimate": np.linspace(-1.5, 1.5, 200), "std_error": np.ones(200)}

    def gate(z):
        return sb.decision_rule(lambda split: split.estimate > z * split.std_error, name="gate")

    sb.record(table, tmp_path / "r", methodologies=gate(2.5))
    row = sb.check(table, tmp_path / "r", methodologies=gate(9))["gate"]
    # If one test in 200 had an effect of 4, as is quite possible, so much would be lost.
    assert row.difference.low < -4 * stats.norm.cdf(4 * 0.9**0.5 - 2.5) / 200
    assert row.status == "inconclusive"


def test_a_check_has_the_hindsight_of_a_board(tmp_path):
    table = sb.simulate(experiments=300, seed=1)

    def ours(weight, name="ours"):
        return sb.estimator(lambda split: weight * split.estimate, name=name)

    sb.record(table, tmp_path / "r", methodologies=ours(1))
    row = sb.check(table, tmp_path / "r", methodologies=ours(0.5))["ours"]
    board = sb.leaderboard(table, [ours(0.5)], hindsight=True).boards[0]
    assert (row.status, row.hindsight.verdict) == ("improved", "better")
    on_board = board["ours"].hindsight.difference
    assert attrs.astuple(row.hindsight.difference) == pytest.approx(attrs.astuple(on_board))


def test_launching_another_arm_is_one_flip():
    then, now = np.array([1.0, 0, 0, 0, 1]), np.array([0.0, 1, 0, 1, 1])
    flips = count_flips(then, now, np.array([0, 2, 4]))
    assert attrs.astuple(flips) == (3, 2, 2, 1)


@pytest.mark.parametrize(("before", "after"), [(0, 100), (100, 0)])
def test_a_handful_of_experiments_gives_a_check_no_verdict_either(tmp_path, before, after):
    def status(count):
        table = {"estimate": 5 + np.arange(count) / 10, "std_error": np.ones(count)}
        then, now = (
            sb.decision_rule(lambda split, *, z=z: split.estimate > z, name="gate")
            for z in (before, after)
        )
        sb.record(table, tmp_path / str(count), methodologies=then)
        return sb.check(table, tmp_path / str(count), methodologies=now)["gate"].status

    assert (status(5), status(10)) == ("inconclusive", "regressed" if after else "improved")
