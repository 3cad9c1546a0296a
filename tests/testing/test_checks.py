"""Every check catches a faulty plugin, and lets sound ones through."""

from typing import Literal

import numpy as np
import pytest

import splitbench as sb
from splitbench.contract.plugin import contract_of
from splitbench.testing import parametrize_with_checks
from splitbench.testing.selection import select
from tests.testing.faulty import FAULTY, Swaps


@parametrize_with_checks("splitbench")
def test_first_party_plugins_keep_the_contract(plugin, check):
    check(plugin)


@pytest.mark.parametrize(
    ("plugin", "check", "words"), FAULTY, ids=[contract_of(case[0]).name for case in FAULTY]
)
def test_a_fault_is_first_named_by_its_own_check(plugin, check, words):
    (subject,) = select([plugin]).subjects
    failure = next(o for o in map(subject.outcome, subject.checks) if o.status == "failed")
    assert failure.check == check
    assert words in failure.message
    assert len(failure.fix) > 20


def test_every_check_has_a_faulty_plugin():
    checks = {check for subject in select(["splitbench"]).subjects for check in subject.checks}
    assert checks == {check for _, check, _ in FAULTY}


def test_a_plugin_that_cannot_run_fails_once():
    result = sb.verify(sb.estimator(lambda split: 1 / 0, name="broken"))
    assert [o.status for o in result.checks] == ["failed"] + ["skipped"] * 6
    assert "ZeroDivisionError" in result.failures[0].problem
    assert "test_checks.py, line" in result.failures[0].problem


def test_a_plugin_that_never_applies_does_not_pass():
    @sb.estimator
    def shy(split):
        raise sb.NotApplicable("wants other data")

    assert (
        "cannot be checked on made-up data: wants other data" in sb.verify(shy).failures[0].problem
    )


def test_a_plugin_that_hangs_fails():
    @sb.estimator
    def endless(split):
        while True:
            pass

    assert "0.1 seconds" in sb.verify(endless, timeout=0.1).failures[0].problem


@sb.decision_rule(needs="team")
def by_team(split):
    return split.estimate > np.where(split.context["team"] == "ads", 2.5, 1.0) * split.std_error


@sb.decision_rule(needs=("team", "n_control"))
def by_initial(split):
    return np.array([team.startswith("a") for team in split.context["team"]]) & (
        split.n_control > 9
    )


@sb.estimator(needs="start")
def recent(split):
    return split.estimate * (split.context["start"] > np.datetime64("2024-01-01"))


@sb.estimator
def demanding(split, *, count: int, side: Literal["up"], share: float, knots: list[float], z):
    return [split.estimate * share * knots[0] * z for _ in range(count)][{"up": 0}[side]]


@sb.estimator
class Pooled:
    def fit(self, history):
        self.prior = max(np.mean(history.estimate**2 - history.variance), 0.0)

    def __call__(self, split):
        return split.estimate * self.prior / (self.prior + split.variance)


@sb.estimator(level="units", needs=("denominator", "team"))
def medians(units):
    return np.median(units.treatment.outcome) - np.median(units.control.outcome)


@sb.decision_rule(level="moments")
def clearly_up(moments):
    return moments.difference().value > 2 * np.sqrt(moments.difference().variance)


@sb.performance_function(kind="estimator", better="lower")
class FourthPower:
    """Unbiased by a Hermite polynomial."""

    def ideal(self, output, effect):
        return (output - effect) ** 4

    def score(self, output, proxy):
        square = (output - proxy.estimate) ** 2
        return square**2 - 6 * square * proxy.variance + 3 * proxy.variance**2


SOUND = [by_team, by_initial, recent, demanding, Pooled, medians, clearly_up, FourthPower]


@pytest.mark.parametrize(
    "plugin",
    [
        *SOUND,
        sb.protocol(type("Sound", (Swaps,), {})),
        "proxy:metric=clicks",
        "bayes:prior_variance=2+significant",
        "joint-shrinkage+positive",
        "cuped+empirical-bayes",
    ],
    ids=lambda plugin: getattr(plugin, "__name__", plugin),
)
def test_sound_plugins_pass(plugin):
    result = sb.verify(plugin)
    assert not result.failures
    assert sum(outcome.status == "passed" for outcome in result.checks) >= 6


def test_context_that_cannot_be_guessed_is_asked_for():
    @sb.decision_rule(needs="team")
    def looks_up(split):
        bars = [{"ads": 1.0, "web": 2.0}[team] for team in split.context["team"]]
        return split.estimate > bars * split.std_error

    assert "--context team=" in sb.verify(looks_up).failures[0].fix
    assert sb.verify(looks_up, context={"team": ["ads", "web"]})


def test_a_metric_that_cannot_be_guessed_is_asked_for():
    clicks = sb.estimator(lambda e: e.select("clicks").estimate, name="c", level="experiment")
    assert "--metric" in sb.verify(clicks).failures[0].fix
    assert sb.verify(clicks, metrics=["orders", "clicks"])


def test_guessed_parameters_that_are_refused_are_named():
    @sb.estimator
    def picky(split, *, cap: float):
        assert cap > 100
        return split.estimate

    assert "tried as picky:cap=0.5" in sb.verify(picky).failures[0].fix
    assert sb.verify(sb.configure(picky, cap=200))
