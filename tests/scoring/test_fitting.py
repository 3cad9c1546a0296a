import numpy as np
import pandas as pd
import pytest

import splitbench as sb


@sb.estimator
class Memoriser:
    """Recognises a test by its variance, and answers with its full-sample estimate."""

    def fit(self, history):
        self.seen = dict(zip(history.variance.round(9), history.estimate, strict=True))

    def __call__(self, split):
        return pd.Series(split.variance.round(9)).map(self.seen).fillna(0.0).to_numpy()


@sb.estimator
class Pooled:
    def fit(self, history):
        self.prior = max(np.mean(history.estimate**2 - history.variance), 0.0)

    def __call__(self, split):
        return split.estimate * self.prior / (self.prior + split.variance)


def test_a_memoriser_gains_nothing_even_from_its_own_experiments_other_arms(tests_frame):
    twins = pd.concat([tests_frame.assign(arm="b"), tests_frame.assign(arm="c")])
    board = sb.leaderboard(
        twins, [Memoriser], baseline="shrinkage:weight=0", alpha=1, nodes=32
    ).boards[0]
    assert board["memoriser"].verdict == "same"


def test_a_memoriser_that_shares_its_memory_between_copies_fails(tests_frame):
    memory = {}

    @sb.estimator
    class Hoarder(Memoriser):
        def fit(self, history):
            super().fit(history)
            memory.update(self.seen)
            self.seen = memory

    for alpha in (0.9, 1):
        memory.clear()
        board = sb.leaderboard(tests_frame, [Hoarder], alpha=alpha, full_sample=True).boards[0]
        assert "on self" in board.failed[0].reason


def test_the_noise_of_a_fit_widens_the_interval(tests_frame):
    board = sb.leaderboard(tests_frame, [Pooled]).boards[0]
    scores = board.inference.scores
    own, gaps = scores.values[scores.names.index("pooled")], scores.refit["pooled"]
    expected = np.sqrt(own.var(ddof=1) / 400 + 2 * gaps @ gaps / 400**2)
    assert gaps.any()
    assert board["pooled"].performance.std_error == pytest.approx(expected)


def test_a_later_step_is_fitted_on_what_the_earlier_one_gives(tests_frame):
    model = sb.fit(tests_frame, "shrinkage:weight=3+pooled", plugins=[Pooled])
    plain = np.mean(tests_frame.estimate**2 - tests_frame.variance)
    assert model.steps[1].prior == pytest.approx(9 * plain)


def test_one_experiment_is_too_few_to_fit(tests_frame):
    board = sb.leaderboard(tests_frame[:1], [Pooled]).boards[0]
    assert "too few" in board.skipped[0].reason
    assert np.isnan(board["unbiased"].performance.low)


def test_a_fitted_model_applies_to_new_tests(tests_frame):
    prior = np.mean(tests_frame.estimate**2 - tests_frame.variance)
    model = sb.fit(tests_frame, Pooled)
    assert model(estimate=2.0, std_error=1.0) == pytest.approx(2 * prior / (prior + 1))
    table = model.apply(tests_frame[:5])
    assert list(table.experiment) == list(tests_frame.experiment[:5])
    np.testing.assert_allclose(table.output, model(table.estimate, table.std_error))


def test_a_model_keeps_the_metrics_own_sign(tests_frame):
    assert sb.fit(tests_frame, "significant", lower_is_better=True)([-3, 3], 1).tolist() == [
        True,
        False,
    ]
    assert sb.fit(tests_frame, "shrinkage", lower_is_better=True)(-3, 1) == -1.5


def test_a_model_reads_new_tests_as_its_corpus_was_read_and_drops_none(tests_frame):
    table = tests_frame.rename(columns={"estimate": "lift"}).assign(traffic=2.0)
    options = {"columns": {"estimate": "lift"}, "lower_is_better": True, "weight": "traffic"}
    model = sb.fit(sb.read_corpus(table, **options), "positive")
    new = pd.DataFrame({"lift": [-3.0, 3.0], "variance": 1.0})
    assert model.apply(new)[["estimate", "output"]].to_numpy().tolist() == [[-3, True], [3, False]]
    with pytest.raises(sb.InputError, match="standard error is zero"):
        model.apply(new.assign(variance=[1.0, 0.0]))


def test_a_rule_with_a_cost_plays_for_the_boards(tests_frame):
    names = ["tuned-threshold", "tuned-threshold:cost=0.5", "tuned-threshold:cost=0"]
    board = sb.leaderboard(tests_frame, names, performance="launch-only-value:cost=0.5").boards[0]
    assert board.compare(names[0], names[1]).verdict == "same"
    assert board.compare(names[0], names[2]).verdict != "same"


def test_launches_are_counted_whatever_the_weights(tests_frame):
    row = sb.leaderboard(tests_frame.assign(weight=1e4), ["positive"]).boards[0]["positive"]
    winners = tests_frame.estimate[tests_frame.estimate > 0]
    assert (row.returns.launches, row.returns.naive) == pytest.approx((len(winners), winners.sum()))
