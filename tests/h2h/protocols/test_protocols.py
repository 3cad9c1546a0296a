import itertools

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import splitbench as sb
from splitbench.h2h.protocols import calls
from splitbench.loading.discovery import discover
from splitbench_plugins.protocols.common import swapped_days
from splitbench_plugins.protocols.neutral import neutral_split, recent_shares
from splitbench_plugins.protocols.paired import PairedSwaps
from splitbench_plugins.protocols.splits import FixedSplit, IncumbentHistory
from tests.h2h import samples

RNG = np.random.default_rng


@pytest.fixture(scope="module")
def history():
    return sb.h2h.read_history(samples.history(12, 400))


def coin_for_each_geo(to_b):
    return sb.h2h.Schedule(to_b, group=np.arange(len(to_b)), block=np.zeros(2, int))


@pytest.mark.parametrize("geos", [6, 9, 12])
def test_the_interval_inverts_scipys_exact_sign_test(geos):
    a, b = RNG(geos).uniform(80, 120, (2, geos)) * [[1], [1.1]]
    schedule = coin_for_each_geo(np.tile([False, True], (geos, 1)))
    found = sb.h2h.solve_uplift(schedule, samples.outcomes(np.c_[a, b]), lambda values: values)

    def p_value(uplift):
        data = [b / (1 + uplift) - a]
        return stats.permutation_test(data, np.sum, permutation_type="samples").pvalue

    assert found.estimate == pytest.approx(b.sum() / a.sum() - 1)
    assert found.p_value == pytest.approx(p_value(0))
    assert p_value(found.low - 1e-7) <= 0.05 < p_value(found.low + 1e-7)
    assert p_value(found.high + 1e-7) <= 0.05 < p_value(found.high - 1e-7)


def test_five_coins_give_no_interval():
    schedule = coin_for_each_geo(np.tile([False, True], (5, 1)))
    found = sb.h2h.solve_uplift(schedule, samples.outcomes([[1, 2]] * 5), lambda values: values)
    assert found.estimate == pytest.approx(1)
    assert np.isnan([found.low, found.high, found.p_value]).all()


def test_over_every_draw_of_the_coins_a_false_winner_is_exactly_as_rare_as_promised(history):
    past, window = history.panel.between(0, 300), history.panel.between(300, 314)
    past, window = (p.transformed(lambda v: v[[*range(12), 3, 5, 7, 9]]) for p in (past, window))
    noisy = window.outcome * RNG(0).lognormal(0, 0.1, window.outcome.shape)
    drawn = PairedSwaps().draw(np.arange(16), samples.days(14), past, RNG(0))
    wrong = 0
    for coins in itertools.product([False, True], repeat=8):
        to_b = drawn.to_b ^ np.array(coins)[drawn.group, None]
        other = sb.h2h.Schedule(to_b, group=drawn.group, block=drawn.block, frozen=drawn.frozen)
        found = PairedSwaps().estimate(other, samples.outcomes(noisy))
        assert (found.p_value <= 0.05) == (found.low > 0 or found.high < 0)
        wrong += found.p_value <= 0.05
    assert wrong == 12  # of 256: six in each tail


@pytest.mark.parametrize("period", [1, 2, 7, 14])
def test_pairs_are_on_opposite_sides_and_each_side_gets_every_weekday(period):
    past = samples.panel([5, 50, 40, 4, 1])
    drawn = PairedSwaps(period).draw(past.geos, samples.days(56), past, RNG(0))
    assert (drawn.to_b[1] != drawn.to_b[2]).all() and (drawn.to_b[0] != drawn.to_b[3]).all()
    assert (drawn.to_b.reshape(5, 8, 7).sum(axis=1) == 4).all()
    assert (np.flatnonzero(np.diff(drawn.to_b).any(axis=0)) % period == period - 1).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 55)), st.sampled_from([(1, 2), (1, 14), (7, 14), (14, 28)]))
def test_sale_days_are_shared_evenly_and_blocks_stay_balanced(sale, rhythm):
    period, block = rhythm
    days = samples.days(56, sorted(sale))
    side = np.where(swapped_days(days, period, block), 1, -1)
    assert abs(side[days.sale].sum()) <= 1
    assert (np.abs((side * days.sale).reshape(-1, block).sum(axis=1)) <= 1).all()
    assert not side.reshape(-1, 2, block // 2).sum(axis=1).any()


def test_a_neutral_split_balances_several_metrics_about_as_well_as_trying_all():
    sizes = RNG(0).lognormal(0, 0.6, (3, 14))
    shares = recent_shares(samples.panel(*sizes))
    every = np.array(list(itertools.product([-1, 1], repeat=14)))
    gaps = np.linalg.norm(every @ shares, axis=1)
    found = np.linalg.norm(np.where(neutral_split(shares, RNG(1)), 1, -1) @ shares)
    assert found <= np.quantile(gaps, 0.002)


def test_a_split_that_cannot_be_neutral_says_so():
    past = samples.panel([84, 10, 6])
    assert "84%" in FixedSplit().draw(past.geos, samples.days(7), past, RNG(0)).notes[0]


@pytest.mark.parametrize(
    ("protocol", "expected"), [(FixedSplit(True), 0.1), (IncumbentHistory(), 0.32)]
)
def test_only_an_adjusted_split_tells_an_uplift_from_growth(protocol, expected):
    past = samples.panel([84, 10, 6])
    drawn = protocol.draw(past.geos, samples.days(14), past, RNG(0))
    grown = past.outcome * 1.2 * (1 + 0.1 * drawn.to_b)
    assert protocol.estimate(drawn, samples.outcomes(grown)) == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted(discover().protocols))
def test_every_protocol_is_blind_to_the_unit_and_follows_an_uplift(name, history):
    placebo = sb.h2h.replay(name, history, replays=4)
    tiny = sb.h2h.replay(name, history.panel.transformed(lambda v: v * 1e-9), 0.25, replays=4)
    assert (1 + tiny.estimate) / 1.25 == pytest.approx(1 + placebo.estimate, rel=1e-5)


@pytest.mark.parametrize("shape", ["constant", "varying", "largest"])
def test_the_default_recovers_an_uplift_and_covers_it(shape, history):
    found = sb.h2h.replay("paired-swaps", history, sb.h2h.Scenario(0.2, shape), replays=300)
    assert abs(found.error.mean()) < 4 * found.error.std() / np.sqrt(300)
    assert found.covered.mean() > 0.92


@pytest.mark.parametrize("days", [14, 28])
def test_a_short_test_covers_though_the_dominant_geo_differs_from_the_rest(days):
    rng, sizes = RNG(0), np.r_[180.0, np.ones(20)][:, None]
    lift, covered = np.r_[0, np.full(20, 0.12)][:, None], []
    for _ in range(400):
        past = samples.panel(sizes[:, 0], days=84)
        past = past.transformed(lambda values: values * rng.lognormal(0, 0.08, values.shape))
        drawn = PairedSwaps().draw(past.geos, samples.days(days), past, rng)
        of_a = sizes * rng.lognormal(0, 0.08, (21, days))
        found = PairedSwaps().estimate(drawn, samples.outcomes(of_a * (1 + lift * drawn.to_b)))
        assert (found.p_value <= 0.05) == (found.low > 0 or found.high < 0)
        covered.append(found.low <= (of_a * lift).sum() / of_a.sum() <= found.high)
    assert 0.92 < np.mean(covered) < 0.99


def test_the_adjustment_adds_little_where_geos_share_nothing_but_the_days_swing():
    history = sb.h2h.read_history(samples.history(30, 3000))
    sizes = 1 / np.arange(1, 31)
    floor = 2 * 0.03 * np.sqrt(sizes @ sizes / 56) / sizes.sum()
    assert sb.h2h.replay("paired-swaps", history, replays=300).root_mean_squared_error < 1.2 * floor


def test_geos_that_move_alike_are_paired_whatever_their_sizes():
    past = samples.panel([10, 9, 8, 7, 6, 5], days=364)
    shared = RNG(0).lognormal(0, 0.1, (3, 364))[[0, 1, 2, 2, 0, 1]]
    past = past.transformed(lambda v: v * shared * RNG(1).lognormal(0, 0.02, v.shape))
    group = PairedSwaps().draw(past.geos, samples.days(14), past, RNG(0)).group
    assert group.tolist() == [0, 1, 2, 2, 0, 1]


def test_what_a_geo_does_every_year_is_taken_out():
    past = samples.panel([10, 9, 8, 7], days=1200)
    yearly = np.tile(RNG(0).lognormal(0, 0.2, (4, 364)), 4)[:, :1200]
    past = past.transformed(lambda v: v * yearly * RNG(1).lognormal(0, 0.02, v.shape))
    errors = [
        sb.h2h.replay(p, past, replays=60).error[-20:] for p in ("paired-swaps", "weekly-swaps")
    ]
    assert errors[0].std() < 0.5 * errors[1].std()


@pytest.mark.parametrize("lag", [1, 2, 3])
def test_the_sale_days_that_a_lag_leaves_are_shared_evenly(lag):
    past, days = samples.panel([2, 1]), attrs.evolve(samples.days(56, range(9, 14)), lag=lag)
    drawn = PairedSwaps().draw(past.geos, days, past, RNG(0))
    sale = calls.settled_days(drawn, lag) & days.sale
    assert (np.abs((sale * np.where(drawn.to_b, 1, -1)).sum(axis=1)) <= 1).all()


def test_a_ratio_is_covered_when_a_competitor_also_spends_more():
    past, rng = samples.panel(100 / np.arange(1, 13)), RNG(0)
    errors, covered = [], []
    for _ in range(1600):
        drawn = PairedSwaps().draw(past.geos, samples.days(56), past, rng)
        cost = past.size[:, None] * rng.lognormal(0, 0.3, (12, 56)) * (1 + 0.5 * drawn.to_b)
        revenue = 4 * cost * rng.lognormal(0, 0.05, cost.shape) * (1 + 0.1 * drawn.to_b)
        found = PairedSwaps().estimate(drawn, samples.outcomes(revenue, denominator=cost))
        errors.append(found.estimate - 0.1)
        covered.append(found.low <= 0.1 <= found.high)
    assert abs(np.mean(errors)) < 4 * np.std(errors) / 40
    assert 0.93 < np.mean(covered) < 0.97


def test_the_days_washed_out_do_not_depend_on_the_coins():
    past = samples.panel([2, 1])
    for seed in range(6):
        drawn = PairedSwaps().draw(past.geos, samples.days(28), past, RNG(seed))
        assert (calls.settled_days(drawn, 2) == (np.arange(28) % 7 >= 2)).all()


def test_on_favorita_the_default_covers_and_is_more_precise_than_a_neutral_split(real_data):
    history = sb.h2h.read_history(real_data("favorita.csv"), absent="zero")
    ours, neutral = (
        sb.h2h.replay(p, history, replays=1000) for p in ("paired-swaps", "weekly-swaps")
    )
    assert 0.93 < ours.covered.mean() < 0.98
    assert ours.root_mean_squared_error < 0.95 * neutral.root_mean_squared_error
