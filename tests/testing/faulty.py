"""Plugins with one fault each, by the check that must catch it."""

import threading
from typing import ClassVar

import numpy as np

import splitbench as sb

FAULTY = []
_UNSEEDED = np.random.default_rng()


def caught_by(check, words):
    """Note which check must fail, and words that its message must hold."""

    def note(plugin):
        FAULTY.append((plugin, check, words))
        return plugin

    return note


def faulty(check, words, marker, **functions):
    for name, function in functions.items():
        caught_by(check, words)(marker(function, name=name.replace("_", "-")))


def at(level, marker=sb.estimator):
    return lambda function, name: marker(function, name=name, level=level)


# Methodologies that read summaries

faulty("output", "shaped like", sb.estimator, too_short=lambda s: s.estimate[1:])
faulty("output", "returned None", sb.estimator, no_return=lambda s: None)
faulty("output", "returned nan", sb.estimator, root=lambda s: np.sqrt(s.estimate))
faulty("output", "needs=", sb.estimator, undeclared=lambda s: s.context["team"])
faulty("output", "probability", sb.decision_rule, z_score=lambda s: s.estimate / s.std_error)
faulty(
    "output", "NO_LAUNCH", at("experiment", sb.decision_rule), yes=lambda e: e.estimate[..., 0] > 0
)
faulty("output", "one arm", at("experiment", sb.decision_rule), every=lambda e: e.estimate > 0)
faulty("inputs-untouched", "copy", sb.estimator, in_place=lambda s: s.estimate.__imul__(0.5))
faulty("deterministic", "seed", sb.decision_rule, coin=lambda s: _UNSEEDED.random(len(s.estimate)))
faulty(
    "element-wise", "fit(history)", sb.estimator, centred=lambda s: s.estimate - s.estimate.mean()
)
faulty(
    "element-wise", "splits", at("experiment"), pooled=lambda e: 0 * e.estimate + e.estimate.mean(0)
)
faulty(
    "variance", "standard error", sb.estimator, error=lambda s: sb.Estimate(s.estimate, s.std_error)
)
faulty("variance", "negative", sb.estimator, minus=lambda s: sb.Estimate(s.estimate, -s.variance))


@caught_by("variance", "in its variance, is not element-wise")
@sb.estimator
def pools_variances(split):
    return sb.Estimate(split.estimate, split.variance.mean())


@caught_by("finite", "expit")
@sb.decision_rule
def overflows(split):
    odds = np.exp(split.estimate / split.std_error)
    return odds / (1 + odds)


@caught_by("finite", "exactly zero")
@sb.estimator
def divides_by_the_estimate(split):
    return split.estimate - split.variance / split.estimate


@caught_by("inputs-untouched", "writing to its input")
@sb.estimator
def unlocks(split):
    split.estimate.setflags(write=True)
    split.estimate[:] = 0
    return split.estimate


@caught_by("picklable", "lock")
@sb.estimator
class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self, split):
        return split.estimate


class _Shrinks:
    def __call__(self, split):
        return split.estimate * self.prior / (self.prior + split.variance)


@caught_by("finite", "no true effects")
@sb.estimator
class NegativePrior(_Shrinks):
    def fit(self, history):
        self.prior = np.sqrt(np.mean(history.estimate**2 - history.variance)) ** 2


@caught_by("fit", "another copy")
@sb.estimator
class SharesItsPrior(_Shrinks):
    def fit(self, history):
        type(self).prior = np.var(history.estimate)


@caught_by("fit", "first fit")
@sb.estimator
class FitsOnce(_Shrinks):
    cache: ClassVar = {}

    def fit(self, history):
        self.prior = self.cache.setdefault("prior", np.var(history.estimate) + 1)


@caught_by("fit", "fitted before")
@sb.estimator
class Accumulates(_Shrinks):
    seen: ClassVar = []

    def fit(self, history):
        self.seen.extend(history.estimate / history.std_error)
        self.prior = np.var(self.seen)


# Methodologies that read units

faulty("output", "finite number", at("units"), each_unit=lambda u: u.treatment.outcome)
faulty("inputs-untouched", "copy", at("units"), sorts=lambda u: u.control.outcome.sort())
faulty("deterministic", "seed", at("units"), draws=lambda u: _UNSEEDED.choice(u.control.outcome))
faulty("finite", "zero", at("units"), lift=lambda u: u.treatment.mean / u.control.mean - 1)
faulty(
    "element-wise",
    "first axis",
    at("moments"),
    mixed=lambda m: m.control.mean - m.control.mean.mean(),
)
faulty(
    "variance",
    "over its n",
    at("moments"),
    of_a_unit=lambda m: sb.Estimate(m.difference().value, m.control.variance),
    of_one_arm_twice_over=lambda m: sb.Estimate(
        m.difference().value, m.difference().variance / m.control.n
    ),
)


_LOCK = threading.Lock()


@caught_by("picklable", "cannot be sent to a worker")
@sb.estimator(level="units")
def uses_a_global_lock(units):
    with _LOCK:
        return units.difference()


@caught_by("finite", "constant covariate")
@sb.estimator(level="moments", needs="covariate")
def divides_by_the_covariate(moments):
    control, treatment = moments.control, moments.treatment
    slope = control.cross_covariance[:, 0] / control.covariate_covariance[:, 0, 0]
    shift = treatment.covariate_mean[:, 0] - control.covariate_mean[:, 0]
    return treatment.mean - control.mean - slope * shift


# Performance functions


def judge(check, words, name, ideal, score=None, kind="estimator", better="lower"):
    score = score or (lambda output, proxy: ideal(output, proxy.estimate))
    methods = {"ideal": staticmethod(ideal), "score": staticmethod(score)}
    caught_by(check, words)(
        sb.performance_function(kind=kind, better=better)(type(name, (), methods))
    )


def _square(output, effect):
    return (output - effect) ** 2


judge("output", "shaped like", "Averages", lambda o, e: np.mean(o - e))
judge("finite", "zero", "Relative", lambda o, e: e / o - 1, better="zero")
judge(
    "element-wise", "averaging", "Shares", lambda o, e: o * e / len(o), kind="rule", better="higher"
)
judge("unbiased", "subtract proxy.variance", "Uncorrected", _square)
judge(
    "unbiased", "biased", "Nearly", _square, lambda o, p: _square(o, p.estimate) - 0.98 * p.variance
)
judge(
    "unbiased", "biased", "WrongPower", _square, lambda o, p: _square(o, p.estimate) - p.std_error
)
judge("unbiased", "absolute error", "Absolute", lambda o, e: np.abs(o - e))
judge("unbiased", "step", "HitRate", lambda o, e: o * (e > 0), kind="rule", better="higher")
judge("direction", 'better="higher"', "Backwards", lambda o, e: o * e, kind="rule")
judge(
    "probabilities", "0.3", "Truthy", lambda o, e: np.where(o, e, 0), kind="rule", better="higher"
)


# Protocols


class Swaps:
    """A sound protocol, which each of those below spoils."""

    def draw(self, geos, days, history, rng):
        return (rng.random((len(geos), 1)) < 0.5) ^ (np.arange(len(days)) // 7 % 2 == 1)

    def estimate(self, schedule, outcomes):
        return outcomes.outcome[schedule.to_b].sum() / outcomes.outcome[~schedule.to_b].sum() - 1


def protocol(check, words, name, **methods):
    caught_by(check, words)(sb.protocol(type(name, (Swaps,), methods)))


_draw, _estimate = Swaps.draw, Swaps.estimate


def _narrow(*args):
    uplift = _estimate(*args)
    return sb.h2h.Uplift(uplift, uplift - 0.0015, uplift + 0.0015)


def _by_size(self, geos, days, history, rng):
    largest = int(history.outcome.mean(axis=1).max())
    return _draw(self, geos, days, history, np.random.default_rng([largest, rng.integers(2**32)]))


protocol("output", "one owner", "Fractions", draw=lambda *args: 0.5 * _draw(*args))
protocol("output", "both competitors", "Greedy", draw=lambda *args: _draw(*args) | True)
protocol("deterministic", "rng", "OwnCoin", draw=lambda *args: _draw(*args[:-1], _UNSEEDED))
protocol("finite", "missing days", "NeedsEveryDay", draw=_by_size)
protocol(
    "one-owner",
    "7 geos",
    "DropsTheOddGeo",
    draw=lambda s, g, *a: _draw(s, g[: len(g) // 2 * 2], *a),
)
protocol(
    "placebo", "equal competitors", "FavoursB", estimate=lambda *a: 1.005 * (1 + _estimate(*a)) - 1
)
protocol("uplift", "-9.1%", "Reversed", estimate=lambda *a: 1 / (1 + _estimate(*a)) - 1)
protocol("uplift", "+0.0%", "AlwaysZero", estimate=lambda *a: 0.0)
protocol("coverage", "solve_uplift", "Overconfident", estimate=_narrow)
