import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb
from splitbench.corpus.a_a_tests import MeasuredErrors
from tests.simulations.a_a_tests import MARK, null_tests


def board_of(corpus, **options):
    return sb.leaderboard(corpus, ["positive"], baseline="never-launch", **options).boards[0]


def test_the_factor_has_the_chi_squared_interval():
    measured = MeasuredErrors.of(np.tile([1.5, -1.5], 20), np.arange(40))
    ends = 1.5 * np.sqrt(40 / stats.chi2.ppf([0.975, 0.025], 40))
    assert (measured.factor, *measured.interval) == pytest.approx((1.5, *ends))


def test_the_arms_of_one_experiment_count_once():
    assert MeasuredErrors.of(np.full(40, 1.5), np.arange(40) // 4).degrees == 10


@pytest.mark.parametrize("named", [True, False])
def test_understated_errors_give_a_false_verdict_until_a_a_tests_are_marked(named):
    corpus = null_tests(np.random.default_rng(0), 1.5, 1000, 100)
    corpus = corpus if named else corpus.drop(columns="experiment")
    assert board_of(corpus)["positive"].verdict == "better"
    board = board_of(corpus, aa_tests=MARK)
    assert (board.tests, board["positive"].verdict) == (1000, "unclear")
    assert "multiplied by 1." in " ".join(board.concerns)


def test_errors_that_hold_are_left_alone_and_their_doubt_widens_intervals():
    corpus = null_tests(np.random.default_rng(1), 1.0, 2000, 50)
    marked, bare = board_of(corpus, aa_tests=MARK), board_of(corpus, where="kind = 'test'")
    assert marked["positive"].difference.estimate == bare["positive"].difference.estimate
    # The value of `positive` falls by the density of z at zero, for each unit of f².
    z = corpus.estimate[corpus.kind == "A/A"]
    ends = (z**2).sum() / np.array(stats.chi2.interval(0.95, len(z)))
    doubt = stats.norm.pdf(0, scale=0.9**-0.5) * np.abs(ends - 1).max() / 1.96
    expected = np.hypot(bare["positive"].difference.std_error, doubt)
    assert marked["positive"].difference.std_error == pytest.approx(expected, rel=0.2)


def arms_with_a_second_control(rng, units):
    """Each arm's units share a shock as large as their mean's own error, which is √2 too small."""
    arm = np.tile(["control", "control2", "new"], 120)
    arms = pd.DataFrame({"experiment": np.arange(360) // 3, "arm": arm})
    arms["outcome"] = rng.normal(0, units**-0.5, len(arms))
    rows = arms.loc[arms.index.repeat(units)]
    return rows.assign(outcome=rows.outcome + rng.standard_normal(len(rows)))


@pytest.mark.parametrize("shape", ["arms", "units"])
def test_a_second_control_corrects_arms_and_units_alike(shape):
    corpus = arms_with_a_second_control(np.random.default_rng(2), 100)
    if shape == "arms":
        by_arm = corpus.groupby(["experiment", "arm"]).outcome
        corpus = by_arm.agg(n="size", mean="mean", variance="var").reset_index()
    options = {"aa_tests": "arm = 'control2'", "control": "control", "cache": False, "jobs": 1}
    board = sb.leaderboard(corpus, ["unbiased"], **options).boards[0]
    assert board.tests == 120
    assert board["unbiased"].performance.estimate == pytest.approx(2 * 0.02 / 0.9, rel=0.25)


def test_a_condition_that_marks_nothing_is_an_error():
    with pytest.raises(sb.InputError, match="passes --aa-tests"):
        board_of(null_tests(np.random.default_rng(3), 1.0, 20, 20), aa_tests="kind = 'AA'")
