"""The claims of Boyko et al., with schedules from the protocols and binomial outcomes."""

import numpy as np
import pytest

import splitbench as sb
from splitbench_plugins.protocols.splits import FixedSplit, RandomSplit
from splitbench_plugins.protocols.swaps import TimeOnly, WeeklySwaps
from tests.h2h import samples

VISITORS = np.array([400, 300, 200, 100])
RATE_A = np.full(4, 0.1)
RATE_B = np.array([0.05, 0.15, 0.12, 0.08])
TOTAL_A, TOTAL_B = VISITORS @ RATE_A, VISITORS @ RATE_B
HISTORY = samples.panel(VISITORS * RATE_A)
CHANCE = {"g0": 0.3, "g1": 0.5, "g2": 0.6, "g3": 0.8}
THETA = np.array(list(CHANCE.values()))


def draws(protocol, days, count, seed=0):
    """Each side's conversions, and who held what, as draws × geos × days."""
    rng, test = np.random.default_rng(seed), samples.days(days)
    to_b = np.array([protocol.draw(HISTORY.geos, test, HISTORY, rng).to_b for _ in range(count)])
    sales = rng.binomial(VISITORS[:, None], np.where(to_b, RATE_B[:, None], RATE_A[:, None]))
    return sales * ~to_b, sales * to_b, to_b


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(len(values))


def assert_variance(values, expected):
    assert_mean(np.square(values - values.mean()), expected)


def random_split_variance(theta, rate):
    mean = VISITORS * rate
    return np.sum(mean * (1 - rate) / theta + mean**2 * (1 / theta - 1))


@pytest.fixture(scope="module")
def weighted_totals():
    of_a, of_b, _ = draws(RandomSplit(CHANCE), 1, 8000)
    return of_a[..., 0] @ (1 / THETA), of_b[..., 0] @ (1 / (1 - THETA))


def test_claim_1_a_split_that_is_neutral_for_a_is_biased_for_b():
    of_a, of_b, to_b = draws(FixedSplit(), 1, 300)
    side = to_b[0, :, 0]
    bias = (VISITORS * RATE_B) @ np.where(side, 1, -1)
    assert side.tolist() == [False, True, True, False]
    assert bias > 0.4 * TOTAL_B
    assert_mean(2 * of_a.sum(axis=(1, 2)), TOTAL_A)
    assert_mean(2 * of_b.sum(axis=(1, 2)), TOTAL_B + bias)


def test_claim_2_weighted_totals_of_random_splits_are_unbiased(weighted_totals):
    assert_mean(weighted_totals[0], TOTAL_A)
    assert_mean(weighted_totals[1], TOTAL_B)


def test_the_variance_of_a_random_split(weighted_totals):
    assert_variance(weighted_totals[0], random_split_variance(THETA, RATE_A))
    assert_variance(weighted_totals[1], random_split_variance(1 - THETA, RATE_B))


def test_random_split_estimates_by_the_weighted_totals():
    schedule = sb.h2h.Schedule(np.array([[0], [1], [0], [1]], bool), frozen={"probability": THETA})
    found = RandomSplit().estimate(schedule, samples.outcomes([[40], [45], [20], [8]]))
    assert found.estimate == pytest.approx((45 / 0.5 + 8 / 0.2) / (40 / 0.3 + 20 / 0.6) - 1)
    assert not found.has_interval


def test_the_optimal_chances_minimise_the_variance_of_the_difference():
    uplift = dict(zip(CHANCE, RATE_B / RATE_A - 1, strict=True))
    protocol = RandomSplit("optimal", uplift, rate=0.1)
    drawn = protocol.draw(HISTORY.geos, samples.days(1), HISTORY, np.random.default_rng(0))
    best = np.array(drawn.frozen["probability"])

    def variance(theta):
        # A geo is with one side or the other, so its two weighted outcomes have no product.
        covariance = -np.sum(VISITORS**2 * RATE_A * RATE_B)
        apart = random_split_variance(theta, RATE_A) + random_split_variance(1 - theta, RATE_B)
        return apart - 2 * covariance

    for step in [*np.eye(4) * 1e-4, *np.eye(4) * -1e-4]:
        assert variance(best + step) > variance(best)
    assert best == pytest.approx(RATE_A / (RATE_A + RATE_B), abs=0.01)
    of_a, of_b, _ = draws(protocol, 1, 3000)
    assert_variance(of_a[..., 0] @ (1 / best) - of_b[..., 0] @ (1 / (1 - best)), variance(best))


def test_claim_3_a_swap_removes_the_bias_of_a_fixed_split():
    of_a, of_b, to_b = draws(WeeklySwaps(period=1), 2, 300)
    assert (to_b[:, 0, 0] == to_b[:, 3, 0]).all()
    for opening in (True, False):
        same = to_b[:, 0, 0] == opening
        assert same.mean() == pytest.approx(0.5, abs=0.1)
        assert_mean(of_a[same].sum(axis=(1, 2)), TOTAL_A)
        assert_mean(of_b[same].sum(axis=(1, 2)), TOTAL_B)


def test_claim_4_a_swap_has_the_variance_of_seeing_everyone_once(weighted_totals):
    twice = weighted_totals[0].reshape(-1, 2).mean(axis=1)
    assert_variance(twice, random_split_variance(THETA, RATE_A) / 2)
    swapped = draws(WeeklySwaps(period=1, split="random"), 2, 3000)[0].sum(axis=(1, 2))
    assert_variance(swapped, np.sum(VISITORS * RATE_A * (1 - RATE_A)))
    assert swapped.var() < twice.var() / 10


def opened_by_a(period, days, sale=()):
    to_b = TimeOnly(period).draw(["one"], samples.days(days, sale), None, np.random.default_rng(0))
    return to_b[0] ^ to_b[0, 0]


@pytest.mark.parametrize("period", [1, 7, 28])
def test_claim_5_example_1_a_trend_favours_the_second_by_its_growth_in_a_period(period):
    rate, growth, visitors, days = 0.1, 0.001, 10_000, 56
    rates, to_b = rate + growth * np.arange(days), opened_by_a(period, days)
    seen = np.random.default_rng(0).binomial(visitors, rates, (500, days)) / visitors
    of_a = rate + growth * (days / 2 - period / 2 - 1 / 2)
    assert_mean(seen[:, ~to_b].mean(axis=1), of_a)
    assert_mean(seen[:, to_b].mean(axis=1), of_a + growth * period)
    assert_mean(seen.mean(axis=1), rate + growth * (days - 1) / 2)
    found = TimeOnly(period).estimate(sb.h2h.Schedule(to_b[None]), samples.outcomes([rates]))
    assert found.estimate == pytest.approx(growth * period / of_a)


@pytest.mark.parametrize(("period", "days_of_a", "days_of_b"), [(7, 0, 7), (1, 3, 4)])
def test_claim_5_example_2_daily_swaps_share_a_sale_week(period, days_of_a, days_of_b):
    rate, high, visitors, blocks = 0.1, 0.4, 10_000, 4
    rates = np.where(np.arange(14 * blocks) // 7 == 1, high, rate)
    to_b = opened_by_a(period, 14 * blocks)
    seen = np.random.default_rng(0).binomial(visitors, rates, (500, len(rates))) / visitors
    for side, held in ((~to_b, days_of_a), (to_b, days_of_b)):
        assert_mean(seen[:, side].mean(axis=1), rate + held * (high - rate) / (7 * blocks))


def test_the_table_of_protocols():
    from tests.simulations.h2h import paper_table

    table = paper_table(replays=150)
    spread = {name: row["spread"] for name, row in table.items()}
    for name, row in table.items():
        assert (abs(row["bias"]) > 4 * row["bias_error"]) == (name == "fixed-split")
    assert spread["random-split"] > 3 * spread["weekly-swaps"] > 9 * spread["daily-swaps"]
    assert spread["fixed-split"] == pytest.approx(spread["user split"], rel=0.3)
