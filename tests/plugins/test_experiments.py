import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb
from splitbench.splitting.cubature import cubature
from splitbench_plugins.experiments.choosing import dunnett
from tests.plugins import experiments_world as world

KNOWN = {"reward": "reward", "correlation": world.NOISE_CORRELATION}


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(0)
    return pd.concat([world.table(rng, 40, 2), world.table(rng, 40, 4, first_id=40)])


@pytest.mark.parametrize(("arms", "alpha"), [(2, 0.5), (3, 1), (5, 0.9)])
def test_values_match_true_effects_and_the_naive_sum_does_not(arms, alpha):
    rng = np.random.default_rng(arms)
    corpus = world.table(rng, 4000, arms)
    board = sb.leaderboard(
        corpus, world.RULES, baseline="never-launch", alpha=alpha, nodes=32, **KNOWN
    ).boards[0]
    assert board.experiments == 4000
    for name in world.RULES:
        truth = world.true_value(world.built(name, corpus), rng, 30_000, arms, alpha)
        found = board[name].performance
        assert abs(found.estimate - truth) < 3.5 * found.std_error, name
    returns = board["best-arm"].returns
    assert returns.total.estimate == pytest.approx(4000 * board["best-arm"].performance.estimate)
    assert returns.naive > returns.total.high


def test_a_proxy_with_no_signal_is_worth_nothing_though_its_noise_is_the_rewards():
    rng = np.random.default_rng(1)
    corpus = world.table(rng, 3000, 3)
    noise = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(corpus) // 2).ravel()
    corpus["mean"] = noise * np.sqrt(corpus.variance / corpus.n)

    def verdict(correlation):
        name = "proxy:metric=clicks:z=0"
        options = {"baseline": "never-launch", "reward": "reward", "correlation": correlation}
        return sb.leaderboard(corpus, [name], nodes=32, **options).boards[0][name].verdict

    assert (verdict(0.6), verdict(0.0)) == ("unclear", "better")


def test_an_arms_variance_does_not_betray_its_held_out_events():
    """With no effects, no rule has any value, not even one that seeks the noisiest arm."""

    @sb.decision_rule(level="experiment")
    def noisiest(experiments):
        return np.broadcast_to(experiments.variance.argmax(axis=-1), experiments.estimate.shape[:2])

    experiment, arm = np.indices((3000, 4)).reshape(2, -1)
    successes = np.random.default_rng(0).binomial(2000, 0.015, len(arm))
    corpus = pd.DataFrame({"experiment": experiment, "arm": arm, "n": 2000, "successes": successes})
    board = sb.leaderboard(corpus, [noisiest], baseline="never-launch", nodes=32).boards[0]
    found = board["noisiest"].performance
    assert abs(found.estimate) < 3 * found.std_error < board["noisiest"].returns.naive / 3000 / 4


@pytest.mark.parametrize("options", [{}, {"draws": 9}])
def test_two_arms_and_one_metric_give_the_plug_in_numbers(options):
    corpus = sb.simulate(experiments=150)
    pairs = {"best-arm": "positive", "best-significant-arm": "significant"}
    options |= {"baseline": "always-launch", "full_sample": True}
    whole = sb.leaderboard(corpus, list(pairs), **options).boards[0]
    plain = sb.leaderboard(corpus, list(pairs.values()), **options).boards[0]
    for ours, theirs in pairs.items():
        a, b = whole[ours], plain[theirs]
        for x, y in (
            (a.performance, b.performance),
            (a.full_sample.difference, b.full_sample.difference),
        ):
            assert (x.estimate, x.low, x.high) == pytest.approx((y.estimate, y.low, y.high))


def test_a_plug_in_rule_launches_the_best_arm_that_it_passes(small):
    board = sb.leaderboard(
        small, ["best-arm", "positive", "best-significant-arm:correction=none"], **KNOWN
    ).boards[0]
    assert board.compare("positive", "best-arm").verdict == "same"
    assert board["best-significant-arm:correction=none"].verdict == "same"


def test_the_plain_estimate_has_exactly_its_variance_as_error_once_an_experiment(small):
    board = sb.leaderboard(small, ["unbiased"], alpha=1, **KNOWN).boards[0]
    arms = small[small.metric == "reward"].eval("v = variance / n").set_index("experiment")
    control = arms[arms.arm == "control"].v
    expected = (arms[arms.arm != "control"].v.groupby("experiment").mean() + control).mean()
    assert board["unbiased"].performance.estimate == pytest.approx(expected)


def test_rules_that_read_other_metrics_are_skipped_where_the_covariance_is_unknown(small):
    names = ["best-arm", "proxy:metric=clicks", "guardrails", "joint-shrinkage"]
    boards = sb.leaderboard(small, names, reward="reward").boards
    reasons = {a.methodology: a.reason for board in boards for a in board.skipped}
    assert set(reasons) == set(names[1:])
    assert all("--correlation" in reason for reason in reasons.values())


def test_an_experiment_that_lacks_a_metric_is_left_out_and_counted(small):
    gap = small[~((small.experiment == 50) & (small.metric == "clicks") & (small.arm == "c"))]
    board = sb.leaderboard(gap, ["best-arm"], **KNOWN).boards[0]
    assert board.experiments == 79
    assert any("Left out 1 experiment" in note for note in board.notes)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda e: e.estimate.argmax(-1) + 1, "index of the arm"),
        (lambda e: (e.estimate > 0).any(-1), "index of the arm"),
        (lambda e: e.estimate > -np.inf, "more than one arm"),
        (lambda e: np.where(e.estimate[..., 0] > e.estimate.mean(), 0, -1), "element-wise"),
        (lambda e: (0 * e.estimate + e.estimate.mean(0) - 1e-3 * e.estimate).argmax(-1), "element"),
    ],
)
def test_a_faulty_rule_fails(small, answer, cause):
    faulty = sb.decision_rule(answer, level="experiment", name="faulty")
    assert cause in sb.leaderboard(small, [faulty], **KNOWN).boards[0].failed[0].reason


@pytest.mark.parametrize("dimensions", [2, 7, 30])
def test_the_cubature_has_exact_low_moments_and_gaussian_tails(dimensions):
    points, weights = cubature(np.arange(300, dtype=np.uint64), dimensions, 32, noise=0.6)
    assert weights.sum() == pytest.approx(1)
    second = np.einsum("ir,jr,r->ij", points[5], points[5], weights)
    np.testing.assert_allclose(second, np.eye(dimensions), atol=1e-12)
    smoothed_tail = stats.norm.cdf(np.sqrt(0.6) * points - 1.96) @ weights
    assert smoothed_tail.mean() == pytest.approx(stats.norm.cdf(-1.96 / np.sqrt(1.6)), rel=0.005)


def test_dunnetts_critical_value_agrees_with_scipy():
    view = world.view(*world.draw(np.random.default_rng(0), 3, 5)[1:])
    for e, critical in enumerate(dunnett(view, 1.96)):
        covered = stats.multivariate_normal(cov=view.covariance[e], seed=0).cdf(
            critical * view.std_error[e]
        )
        assert 1 - covered == pytest.approx(0.025, abs=3e-4)


@pytest.mark.parametrize("metrics", [1, 2])
def test_the_prior_is_recovered_and_the_posterior_is_the_textbook_one(metrics):
    rng, names = np.random.default_rng(4), world.METRICS[:metrics]
    fitted = world.built("joint-shrinkage", world.table(rng, 6000, 4).query("metric in @names"))
    truth = 0.49 * np.array([[1.0, 1.0], [1.0, 4.0]])[:metrics, :metrics]
    for part in (fitted.prior.shared, fitted.prior.own):
        np.testing.assert_allclose(part, truth, atol=0.15)
    view = attrs.evolve(world.view(*world.draw(rng, 1, 4)[1:]).select(*names), sizes={})
    prior = np.kron(np.ones((3, 3)), fitted.prior.shared) + np.kron(np.eye(3), fitted.prior.own)
    precisions = np.linalg.inv(prior), np.linalg.inv(view.joint_covariance.reshape(prior.shape))
    covariance = np.linalg.inv(sum(precisions))
    mean = covariance @ (
        precisions[0] @ np.tile(fitted.prior.mean, 3) + precisions[1] @ view.estimates.ravel()
    )
    np.testing.assert_allclose(fitted(view).value.ravel(), mean[::metrics], rtol=1e-6)
    np.testing.assert_allclose(
        fitted(view).variance.ravel(), np.diag(covariance)[::metrics], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "launched"),
    [
        ("guardrails", 2),
        ("guardrails:test=no-harm", 1),
        ("guardrails:margin=10", 0),
        ("guardrails:margin={clicks=0.1}", -1),
        ("proxy:metric=clicks", -1),
        ("proxy:metric=clicks:z=0", 2),
    ],
)
def test_guardrails_and_proxies_on_one_experiment(small, name, launched):
    estimates = np.array([[[[5, -3], [4, -1.2], [3, 0.5]]]])
    view = sb.Experiments(
        metrics=world.METRICS,
        estimates=estimates,
        joint_covariance=np.eye(6).reshape(1, 3, 2, 3, 2),
    )
    assert world.built(name, small)(view).item() == launched
