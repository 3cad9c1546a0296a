"""Methodologies that take one test at a time, and those that draw random numbers."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import special

import splitbench as sb
from tests.reduction.helpers import corpus, reduce, rows

TESTS = sb.simulate("paper", experiments=30).assign(team=list("ab") * 15)


def scalar(split):
    if split.estimate > 2 * split.std_error:  # noqa: SIM103
        return True
    return False


def monte_carlo(split, rng, draws=20):
    """The posterior mean under a standard normal prior, by importance sampling."""
    noise = rng.normal(size=(split.estimate.size, draws))
    effects = split.estimate[:, None] + split.std_error[:, None] * noise
    weights = special.softmax(-(effects**2) / 2, axis=1)
    return (weights * effects).sum(axis=1)


def scores(methodology, tests=TESTS, **options):
    result = sb.leaderboard(tests, [methodology], **{"draws": 8, **options})
    assert not result.boards[0].failed and not result.boards[0].skipped
    return next(r for k, r in rows(result).items() if k not in ("unbiased", "significant"))


def test_a_rule_for_one_test_scores_as_its_twin_on_arrays():
    one = sb.decision_rule(scalar, vectorized=False)
    many = sb.decision_rule(lambda split: split.estimate > 2 * split.std_error, name="scalar")
    assert scores(one)["performance"] == scores(many)["performance"]
    assert sb.verify(one).passed


def test_one_test_has_its_own_context_and_can_hand_on_a_variance():
    @sb.estimator(vectorized=False, needs="team")
    def one(split):
        weight = {"a": 0.5, "b": 0.8}[split.context["team"]]
        return sb.Estimate(weight * split.estimate, math.sqrt(weight) * split.variance)

    @sb.estimator(needs="team")
    def many(split):
        weight = np.where(split.context["team"] == "a", 0.5, 0.8)
        return sb.Estimate(weight * split.estimate, np.sqrt(weight) * split.variance)

    found = [
        scores(f"{m}+significant", plugins=[one, many], context="team") for m in ("one", "many")
    ]
    assert found[0]["performance"] == found[1]["performance"]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (scalar, "vectorized=False"),
        (lambda split: math.tanh(abs(split.estimate)), "vectorized=False"),
        (lambda split: np.random.default_rng().random(split.estimate.size), "random=True"),
        (lambda split: np.random.default_rng(0).random(split.estimate.size), "random=True"),
    ],
)
def test_the_board_and_verify_point_to_the_option(function, advice):
    rule = sb.decision_rule(function, name="mine")
    assert advice in sb.leaderboard(TESTS, [rule]).boards[0].failed[0].reason
    assert advice in sb.verify(rule).render("json")


def test_a_random_estimator_repeats_in_any_order_and_nears_the_exact_one():
    random = sb.estimator(monte_carlo, random=True)
    found = scores(random, TESTS[:10])["performance"]["estimate"]
    assert found == approx(scores(random, TESTS[:10][::-1])["performance"]["estimate"], rel=1e-12)
    model = sb.fit(TESTS, sb.configure(random, draws=20_000))
    assert model([1.0, -2.0], [1.0, 0.5]) == approx([0.5, -1.6], abs=0.03)
    assert sb.verify(random).passed


def test_each_test_has_a_stream_of_its_own_and_others_never_see_its_key():
    drawn, columns = {}, set()

    @sb.decision_rule(random=True, vectorized=False)
    def coin(split, rng):
        columns.update(split.context)
        drawn.setdefault(split.context["id"], set()).add(value := rng.random())
        return value < 0.5

    scores(coin, TESTS.assign(id=[f"t{k}" for k in range(30)]), context="id")
    assert columns == {"id"} and len(drawn) == 30
    assert len(set.union(*drawn.values())) >= 30


def test_a_random_unit_step_repeats_and_differs_between_tests():
    draw = sb.estimator(lambda units, rng: rng.random(), name="draw", level="units", random=True)
    first, again = (reduce(corpus(4, 30), draw).groups[0][1].reduced["draw"][0] for _ in range(2))
    assert (first == again).all() and len(np.unique(first)) == 4


def test_a_biased_score_is_refused_with_what_to_use():
    @sb.performance_function(kind="estimator", better="lower")
    class Absolute:
        def ideal(self, output, effect):
            return np.abs(output - effect)

        def score(self, output, proxy):
            return np.abs(output - proxy.estimate)

    [board] = sb.leaderboard(TESTS, ["shrinkage"], performance=[Absolute]).boards
    assert "use squared-error" in board.failed[0].reason
