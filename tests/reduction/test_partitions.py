"""What a methodology is shown, and what it is kept from."""

import time

import numpy as np
import pytest
from pytest import approx

import splitbench as sb
from splitbench.splitting.partitions import PartitionScheme, fewest_units, training_buckets
from splitbench_plugins.units import cuped, winsorized
from tests.reduction.helpers import arrays, assert_same, corpus, reduce, rows


@sb.estimator(level="units")
def by_units(units):
    return units.difference()


@sb.estimator(level="moments")
def by_moments(moments):
    return moments.difference()


@pytest.mark.parametrize("alpha", [0.9, 0.5, 2 / 3, 0.7, 0.25, 0.99])
@pytest.mark.parametrize("buckets", [200, 233, 256])
def test_every_bucket_is_held_out_equally_often(alpha, buckets):
    training = training_buckets(PartitionScheme.of([alpha]), buckets)[:-1]
    assert len(training) >= 30
    assert training.mean(axis=0) == approx(alpha)


@pytest.mark.parametrize("alpha", [0.01, 0.123456, 0.61, 0.83, 0.975])
def test_any_alpha_leaves_two_units_on_each_side(alpha):
    for buckets in (fewest_units(alpha), 256):
        kept = training_buckets(PartitionScheme.of([alpha]), buckets)[:-1].sum(axis=1)
        assert np.abs(kept - alpha * buckets).max() < 1
        assert 2 <= kept.min() <= kept.max() <= buckets - 2


def test_an_alpha_that_needs_too_many_folds_is_refused_with_one_that_works():
    with pytest.raises(sb.InputError, match=r"Use --alpha 0\.99"):
        PartitionScheme.of([0.999])


@pytest.mark.parametrize(("units", "sessions"), [(25, 0), (400, 3), (12_000, 0)])
def test_all_levels_share_their_partitions(units, sessions):
    frame = corpus(2, units, sessions=sessions)
    [(tests, folds)] = reduce(frame, by_units, by_moments, alphas=[0.9, 0.5]).groups
    for name, output in folds.reduced.items():
        np.testing.assert_allclose(output[:, :-1], folds.plain[:2], rtol=1e-8)
        assert tests.reduced[name].value == approx(tests.estimate)


def owner(values):
    """The array that holds the memory behind a view."""
    while (behind := getattr(values, "obj", getattr(values, "base", None))) is not None:
        values = behind
    return values


def test_the_proxy_comes_from_exactly_the_units_that_a_methodology_cannot_reach():
    frame, seen = corpus(1, 500, arms=3), []

    @sb.estimator(level="units")
    def spy(units):
        reached = []
        for arm in (units.control, units.treatment):
            reached.append(owner(arm.outcome).ravel().copy())
        seen.append(reached)
        return 0.0

    [(_, folds)] = reduce(frame, spy).groups
    control, treatment, _ = (arm.outcome for _, arm in frame.groupby("arm", observed=True))
    for partition, reached in enumerate(seen[:30]):
        held = [y[~y.isin(part)] for y, part in zip((control, treatment), reached, strict=True)]
        assert folds.plain[4, partition, 0] == approx(held[1].mean() - held[0].mean())
        assert folds.plain[5, partition, 0] == approx(sum(y.var() / len(y) for y in held))
    second_arm = seen[len(seen) // 2]
    np.testing.assert_array_equal(second_arm[0], seen[0][0])


def test_a_methodology_cannot_alter_what_the_next_one_sees():
    @sb.estimator(level="units")
    def a_scribbler(units):
        owner(units.control.outcome)[...] = 0.0
        return 0.0

    @sb.estimator(level="moments")
    def a_moment_scribbler(moments):
        owner(moments.control.means)[...] = 0.0
        return 0.0

    frame = corpus(3)
    found = reduce(frame, a_scribbler, a_moment_scribbler, by_units, cuped)
    assert not found.failed
    for name in ("a-scribbler", "a-moment-scribbler"):
        del found.groups[0][1].reduced[name]
    assert_same(found, reduce(frame, by_units, cuped))


def _raises(units):
    if units.context["team"] == "search":
        raise KeyError("no such team")
    return 0.0


def _remembers():
    seen = set()
    return lambda units: seen.update(units.control.outcome) or float(len(seen))


@pytest.mark.parametrize(
    ("level", "function", "reason"),
    [
        ("units", _raises, "KeyError: 'no such team' (test_partitions.py, line"),
        ("units", _raises, "on experiment 2, arm variant-1"),
        ("units", lambda units: np.nan, "returned nan"),
        ("units", lambda units: None, "returned None"),
        ("units", lambda units: units.control.outcome, "wrong shape"),
        ("units", lambda units: sb.Estimate(0.0, -1.0), "negative variance"),
        ("units", lambda units: units.control.outcome.sort(), "read-only"),
        ("units", lambda units: print("chatter") or exit(4), "SystemExit"),
        ("units", lambda units: time.sleep(60), "no answer in 0.2 seconds"),
        ("units", lambda units: np.random.default_rng().normal(), "deterministic"),
        ("units", _remembers(), "deterministic"),
        ("moments", lambda moments: moments.difference().value.mean(), "each partition on its own"),
        ("moments", lambda moments: moments.difference().value[-1], "each partition on its own"),
    ],
)
def test_a_broken_methodology_fails_alone(level, function, reason, capsys):
    frame = corpus(3)
    frame = frame.assign(team=np.where(frame.experiment == 2, "search", "growth"))
    broken = sb.estimator(function, name="broken", level=level)
    result = sb.leaderboard(frame, [broken, "cuped"], context="team", timeout=0.2, jobs=1)
    [failure] = result.boards[0].failed
    assert failure.methodology == "broken" and reason in failure.reason
    assert rows(result) == rows(sb.leaderboard(frame, ["cuped"], cache=False))
    assert capsys.readouterr().out == ""


def test_a_methodology_is_skipped_where_its_columns_are_absent():
    undeclared = sb.estimator(lambda u: u.control.stratum.mean(), name="undeclared", level="units")
    found = reduce(corpus(2).drop(columns="covariate"), cuped, undeclared, by_units)
    assert "--column covariate=NAME" in found.skipped["cuped"]
    assert "needs a stratum" in found.skipped["undeclared"]
    assert list(found.groups[0][0].reduced) == ["by-units"]


def test_where_lower_is_better_the_long_tail_is_still_capped_and_rules_launch_for_less():
    rules = [
        sb.decision_rule(lambda view: view.difference().value > 0, name=level, level=level)
        for level in ("units", "moments")
    ]
    [(_, usual)], [(_, turned)] = (
        reduce(corpus(3), winsorized, *rules, reading={"lower_is_better": lower}).groups
        for lower in (False, True)
    )
    np.testing.assert_allclose(turned.reduced["winsorized"][0], -usual.reduced["winsorized"][0])
    for level in ("units", "moments"):
        np.testing.assert_array_equal(turned.reduced[level][0, :-1], turned.plain[0] > 0)
        np.testing.assert_array_equal(turned.reduced[level][0], 1 - usual.reduced[level][0])


def test_another_seed_is_another_deal():
    assert not np.allclose(arrays(reduce(corpus(2))), arrays(reduce(corpus(2), seed=1)))


def test_training_splits_without_any_event_fail_nobody():
    frame = corpus(40, 60, outcome="revenue", zeros=0.98, strata=2)
    result = sb.leaderboard(frame, draws=10, jobs=1)
    assert [board.failed for board in result.boards] == [(), ()]


def _significant(estimate):
    return estimate.value > 3 * np.sqrt(estimate.variance)


def _remembers(units, _seen=[]):  # noqa: B006
    _seen.append(units.difference().value)
    return np.mean(_seen[-10:]) > 3 * np.sqrt(units.difference().variance)


@pytest.mark.parametrize(
    ("level", "rule"),
    [
        ("moments", lambda moments: _significant(moments.difference())[-1]),
        ("moments", lambda moments: _significant(moments.difference()).mean() > 0.5),
        ("moments", lambda moments: _significant(moments.strata.difference()).any()),
        ("units", _remembers),
    ],
)
def test_a_rule_that_mixes_partitions_fails_though_they_all_agree(level, rule):
    frame = corpus(3, outcome="normal", strata=2)
    frame["outcome"] -= frame.arm != "control"  # so clear a loss that no partition launches
    assert list(reduce(frame, sb.decision_rule(rule, name="leaky", level=level)).failed) == [
        "leaky"
    ]


@pytest.mark.parametrize("level", ["moments", "units"])
def test_a_rule_may_refuse_an_impossible_decoy(level):
    def rule(view):
        assert np.all(view.treatment.mean > 0)
        return _significant(view.difference())

    assert not reduce(corpus(3), sb.decision_rule(rule, level=level)).failed


def test_more_partitions_than_memory_holds_are_refused_before_any_is_made():
    with pytest.raises(sb.InputError, match="Ask for fewer --draws"):
        reduce(corpus(4000, 2), draws=10_000)
