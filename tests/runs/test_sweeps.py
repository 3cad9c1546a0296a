"""Sweeps, p-values as cut-offs, and rules that play for the board's cost."""

import pytest

import splitbench as sb

TESTS = sb.simulate(experiments=200, effect_variance=2)


def rows(*methodologies, **options):
    boards = sb.leaderboard(TESTS, list(methodologies) or None, **options).boards
    return [{row.methodology: row.performance.estimate for row in b.rows} for b in boards]


def test_a_list_sweeps_a_parameter_of_any_step():
    typed = [f"shrinkage:weight={w}+significant:z={z}" for w in (0.5, 1) for z in (1, 1.5)]
    assert rows("shrinkage:weight=[0.5,1]+significant:z=[1,1.5]") == rows(*typed)


def test_a_parameter_that_takes_a_list_is_not_swept():
    @sb.estimator
    def blend(split, *, weights: list[float]):
        return sum(weights) * split.estimate

    (found,) = rows("blend:weights=[0.2,0.3]", "shrinkage", plugins=[blend])
    assert found["blend:weights=[0.2,0.3]"] == pytest.approx(found["shrinkage"])


def test_a_sweep_past_the_limit_is_refused():
    values = list(range(40))
    with pytest.raises(sb.InputError, match="1,600 points"):
        rows(f"bayes:prior_variance={values}:prior_mean={values}")


def test_p_is_two_sided():
    (found,) = rows("significant:p=[0.05,0.3173105078629141]", "significant:z=1", "significant")
    assert found["significant:p=0.05"] == pytest.approx(found["significant"])
    assert found["significant:p=0.3173105078629141"] == pytest.approx(found["significant:z=1"])


@pytest.mark.parametrize(("given", "cause"), [("p=5", "at most 1"), ("p=0.1:z=1", "not as both")])
def test_a_wrong_p_is_refused(given, cause):
    with pytest.raises(sb.InputError, match=cause):
        rows(f"significant:{given}")


def test_the_bayes_rule_plays_for_the_boards_cost():
    """With prior variance 2 and noise v, the posterior mean passes 1 where 2x/(2 + v) does."""

    @sb.decision_rule
    def by_hand(split):
        return split.estimate > (2 + split.variance) / 2

    rule = "bayes:prior_variance=2+above-cost"
    (alone,) = rows(rule, by_hand, performance="launch-only-value:cost=1")
    dear, _ = rows(rule, performance="launch-only-value:cost=[1,2]")
    assert alone[rule] == pytest.approx(alone["by-hand"])
    assert dear[f"{rule}:cost=1"] == pytest.approx(alone[rule])


def test_a_chain_shares_its_estimators_fit():
    fits = []

    @sb.estimator
    class Counted:
        def fit(self, history):
            fits.append(len(history.estimate))

        def __call__(self, split):
            return sb.Estimate(split.estimate, split.variance)

    _, rules = rows("counted", "counted+significant", plugins=[Counted])
    assert len(fits) == 6  # five folds, and all
    assert rules["counted+significant"] == pytest.approx(rules["significant"])


def test_a_sweep_of_too_many_boards_is_refused():
    with pytest.raises(sb.InputError, match="26 points; the limit is 25"):
        sb.leaderboard("demo", performance=f"launch-only-value:cost={list(range(26))}")
