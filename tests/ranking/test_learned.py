"""What boards say that fitted methodologies learned, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import splitbench as sb
from splitbench.ranking.learned import jackknife

#: Effects are N(−0.5, 1) and errors 1, so the posterior mean is (z − 0.5)/2.
Z = np.random.default_rng(0).normal(-0.5, 2**0.5, 20_000)
TESTS = {"estimate": 3 * Z, "std_error": np.full(len(Z), 3.0)}


@pytest.fixture(scope="module")
def result():
    return sb.leaderboard(TESTS, ["empirical-bayes", "empirical-bayes+positive"], curve=True)


def test_an_estimators_prior_and_response(result):
    learned = result.boards[0]["empirical-bayes"].learned
    found = [learned.kept, *learned.parameters.values()]
    for figure, truth in zip(found, (0.375, 3, -1.5), strict=True):
        assert figure.low < truth < figure.high < figure.low + abs(truth) / 5
    assert not learned.scale_free
    assert result.boards[0]["unbiased"].learned is None


def test_a_rules_cut_off_as_z_and_as_p(result):
    learned = result.boards[1]["empirical-bayes+positive"].learned
    assert learned.cutoff.estimate == pytest.approx(0.5, abs=0.05)
    assert learned.p_value == pytest.approx(2 * stats.norm.sf(learned.cutoff.estimate))


def test_the_best_cut_off_rises_with_the_cost(result):
    assert not result.boards[0].cutoffs
    for point in result.boards[1].cutoffs[:4]:
        assert point.cutoff.estimate == pytest.approx(0.5 + 2 * point.cost / 3, abs=0.25)


def test_text_pages_and_notebooks_show_it(result):
    for shown in (str(result), result.render("html"), result._repr_html_()):
        assert "of an estimate at z = 2" in shown and "a gain at p" in shown
    for shown in (result.render("html"), result._repr_html_()):
        assert "Estimate in, estimate out" in shown and "best cut-off at each cost" in shown


def test_the_jackknife_of_a_mean_is_students_interval_on_the_groups():
    groups = np.array([1.0, 4.0, 2.0, 8.0, 5.0])
    fits = np.append(groups.mean(), (groups.sum() - groups) / 4)
    assert jackknife(fits, 0.9)[2:] == pytest.approx(
        stats.ttest_1samp(groups, 0).confidence_interval(0.9)
    )


def test_a_third_party_is_described_by_what_it_does():
    @sb.decision_rule
    class Quartile:
        def fit(self, history):
            self.learned = np.quantile(history.estimate / history.std_error, 0.25)

        def __call__(self, split):
            return split.estimate > self.learned * split.std_error

    result = sb.leaderboard(TESTS, [Quartile])
    learned = result.boards[0]["quartile"].learned
    assert learned.cutoff.estimate == pytest.approx(np.quantile(Z, 0.25), abs=0.011)
    assert learned.scale_free and not learned.parameters
    assert "all but a loss at p < 0.1" in str(result)


def test_what_the_data_cannot_tell_has_a_wide_interval():
    """Effects far below the noise say nothing of their tails, though every fold agrees on them."""
    z = np.random.default_rng(1).normal(0, 1.1, 200)
    board = sb.leaderboard({"estimate": z, "std_error": np.ones(200)}, ["student-t"]).boards[0]
    df = board["student-t"].learned.parameters["degrees of freedom"]
    assert df.low < 4 and df.high > 25
