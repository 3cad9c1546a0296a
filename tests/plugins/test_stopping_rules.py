"""First-party stopping rules, against published boundaries and independent formulas."""

import numpy as np
import pytest
from scipy import integrate, stats

import splitbench as sb
from splitbench_plugins import stopping
from tests.simulations import stopping as world

Z = np.arange(0, 8, 1e-4)
FIFTHS = (0.2, 0.4, 0.6, 0.8, 1.0)


def bar(rule, fraction=1.0, units=None, fractions=FIFTHS, **parameters):
    """The least z at which a rule launches, on a planned standard error of 1."""
    sizes = dict.fromkeys(("n_control", "n_treatment"), np.full(len(Z), units)) if units else {}
    error = np.full(len(Z), fraction**-0.5)
    look = sb.Look(Z * error, error**2, sizes=sizes, fraction=fraction, fractions=fractions)
    return Z[np.argmax(rule(look, **parameters) == sb.LAUNCH)]


@pytest.mark.parametrize(
    ("rule", "published"),
    [
        # Five equal looks at a two-sided 5%.
        (stopping.obrien_fleming, [4.8769, 3.3569, 2.6803, 2.2898, 2.0310]),
        (stopping.pocock, [2.4380, 2.4268, 2.4101, 2.3966, 2.3859]),
    ],
)
def test_spending_boundaries_are_the_published_ones(rule, published):
    assert [bar(rule, t) for t in FIFTHS] == pytest.approx(published, abs=3e-4)


def test_four_looks_have_the_boundaries_that_seqbounds_jl_documents():
    quarters = (0.25, 0.5, 0.75, 1.0)
    found = [bar(stopping.obrien_fleming, t, fractions=quarters, level=0.1) for t in quarters]
    assert found == pytest.approx([3.74955, 2.53993, 2.01604, 1.72014], abs=3e-4)


def test_a_group_sequential_test_has_its_level_and_futility_only_stops_more():
    t = np.array(FIFTHS)
    bars = np.array([bar(stopping.pocock, fraction, level=0.1) for fraction in FIFTHS])
    law = stats.multivariate_normal(cov=np.sqrt(np.minimum.outer(t, t) / np.maximum.outer(t, t)))
    assert 1 - law.cdf(bars, lower_limit=-bars) == pytest.approx(0.1, abs=5e-4)
    look = sb.Look([-0.1, 0.1, 3.0], np.ones(3), fraction=0.4, fractions=FIFTHS)
    assert list(stopping.pocock(look, futility=0)) == [sb.STOP, sb.CONTINUE, sb.LAUNCH]


@pytest.mark.parametrize(("units", "half_width"), [(500, 3.36389), (2500, 3.03521), (5e4, 3.33686)])
def test_confidence_sequences_are_growthbooks_and_eppos(units, half_width):
    # The half-widths, in standard errors, are those of gbstats 0.8.0.
    assert bar(stopping.growthbook_sequence, units=units) == pytest.approx(half_width, abs=2e-4)
    n, rho = 2 * units, 10_000 / (np.log(np.log(np.e / 0.05**2)) - 2 * np.log(0.05))
    documented = np.sqrt((n + rho) / n * np.log((n + rho) / (rho * 0.05**2)))
    assert bar(stopping.eppo_sequence, units=units) == pytest.approx(documented, abs=2e-4)


@pytest.mark.parametrize("parameters", [{"spread": 3}, {"prior_variance": 9}])
def test_the_mixture_test_stops_at_a_likelihood_ratio_of_twenty(parameters):
    error = 0.4**-0.5
    estimate = error * bar(stopping.mixture_sprt, 0.4, **parameters)
    ratio = stats.norm.pdf(estimate, 0, np.hypot(error, 3)) / stats.norm.pdf(estimate, 0, error)
    assert ratio == pytest.approx(20, rel=1e-3)


@pytest.mark.parametrize("parameters", [{"share": 0.03}, {"threshold": 0.03}])
def test_expected_loss_stops_at_its_threshold(parameters):
    error = 0.4**-0.5
    posterior = stats.norm(error * bar(stopping.expected_loss, 0.4, **parameters), error)
    loss, _ = integrate.quad(lambda effect: -effect * posterior.pdf(effect), -np.inf, 0)
    assert loss == pytest.approx(0.03, rel=1e-3)


def test_the_optimal_rule_earns_what_a_plain_dynamic_programme_says_is_possible():
    cost, price, rng = 0.2, 0.1, np.random.default_rng(0)
    rule = stopping.OptimalStopping(cost, price)
    rule.fit(sb.History(rng.normal(0, np.sqrt(2), 20_000), np.ones(20_000)))
    # Under a standard normal prior the posterior mean is a random walk with known steps.
    mean, t = np.linspace(-6, 6, 601), np.array([0, *world.FRACTIONS])
    value = stop = np.maximum(mean - cost, 0)
    for step in np.sqrt(np.diff(t / (1 + t)))[::-1]:
        kernel = stats.norm.pdf(mean[:, None] - mean, 0, step)
        wait = kernel @ value / kernel.sum(axis=1) - price / world.LOOKS
        value = np.maximum(stop, wait)
    effect, t = rng.standard_normal(200_000), t[1:, None]
    walk = rng.standard_normal((world.LOOKS, len(effect))).cumsum(axis=0) / np.sqrt(world.LOOKS)
    launch, used = world.run(rule, effect + walk / t, np.broadcast_to(1 / t, walk.shape))
    earned = launch * (effect - cost) - price * used
    assert earned.mean() == pytest.approx(wait[300], abs=3 * stats.sem(earned))


def test_net_value_charges_both_costs_and_the_optimal_rule_is_told_them(tests_frame):
    names = ["optimal-stopping", "optimal-stopping:cost=0.1:sample_cost=0.05", "pocock"]
    boards = ["net-value:cost=0.1:sample_cost=0.05", "launch-only-value:cost=0.1", "sample-used"]
    net, value, used = sb.leaderboard(tests_frame, names, performance=boards, looks=4).boards
    assert net.compare(*names[:2]).verdict == "same"
    figures = [board["pocock"].performance.estimate for board in (net, value, used)]
    assert figures[0] == pytest.approx(figures[1] - 0.05 * figures[2])


@pytest.mark.parametrize(
    "name", ["fixed-horizon:fraction=0", "pocock:level=2", "stop-losers:after=25"]
)
def test_an_impossible_parameter_is_refused(tests_frame, name):
    with pytest.raises(sb.InputError, match=name.split(":")[1].split("=")[0]):
        sb.leaderboard(tests_frame, [name])
