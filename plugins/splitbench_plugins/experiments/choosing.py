"""Rules that choose an arm by significance tests."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

import splitbench as sb
from splitbench_plugins.summaries import Z_95, critical_value

#: Φ⁻¹(0.95) and Φ⁻¹(0.8): a one-sided test at 5%, and 80% power.
_Z_ONE_SIDED, _Z_POWER = 1.6448536269514722, 0.8416212335729143
_CORRELATIONS = np.linspace(0.0, 0.98, 50)


def best_of(values: sb.Floats, allowed: Any) -> Any:
    """The index of the highest value among the allowed arms, or ``NO_LAUNCH``."""
    # NumPy reduces a short last axis slowly, so go arm by arm.
    chosen = np.full(values.shape[:-1], sb.NO_LAUNCH, dtype=np.int16)
    best = np.full(values.shape[:-1], -np.inf)
    for arm, value in enumerate(np.moveaxis(np.where(allowed, values, -np.inf), -1, 0)):
        chosen += (value > best) * (arm - chosen)
        np.maximum(best, value, out=best)
    return chosen


@sb.decision_rule(level="experiment")
def best_arm(experiments: sb.Experiments) -> Any:
    """Launch the arm with the highest estimate, unless that is the control."""
    return best_of(experiments.estimate, experiments.estimate > 0)


@sb.decision_rule(level="experiment")
def best_significant_arm(
    experiments: sb.Experiments,
    *,
    z: float = Z_95,
    p: float | None = None,
    correction: str = "dunnett",
) -> Any:
    """Launch the best arm that is significant after a `correction`: dunnett, bonferroni or none."""
    if correction not in ("dunnett", "bonferroni", "none"):
        raise sb.InputError(f"correction must be dunnett, bonferroni or none, not {correction!r}.")
    z = critical_value(z, p)
    critical: Any = z
    if experiments.arms > 1 and correction == "bonferroni":
        critical = -special.ndtri(special.ndtr(-z) / experiments.arms)
    elif experiments.arms > 1 and correction == "dunnett":
        critical = dunnett(experiments, z)[:, None]
    return best_of(experiments.estimate, experiments.estimate > critical * experiments.std_error)


def dunnett(experiments: sb.Experiments, z: float) -> Any:
    """Dunnett's one-sided critical value, at the mean correlation between an experiment's arms."""
    arms, inverse = experiments.arms, 1 / experiments.std_error
    total = np.einsum("ea,ea->e", inverse, np.einsum("eab,eb->ea", experiments.covariance, inverse))
    return np.interp((total - arms) / (arms * (arms - 1)), _CORRELATIONS, _critical_values(arms, z))


@functools.lru_cache(maxsize=256)
def _critical_values(arms: int, z: float) -> Any:
    """Solve P(all of ``arms`` equally correlated z-scores < c) = Φ(z) for each correlation."""
    shared = np.linspace(-8, 8, 161)
    weights = np.exp(-(shared**2) / 2)
    weights /= weights.sum()
    rho = _CORRELATIONS[:, None]
    critical = np.full(len(rho), -special.ndtri(special.ndtr(-z) / arms))
    # Newton's method, from Bonferroni's value. The log of the chance of any excess is concave.
    for _ in range(50):
        room = (critical[:, None] - np.sqrt(rho) * shared) / np.sqrt(1 - rho)
        each = special.log_ndtr(room)
        excess = -np.expm1(arms * each) @ weights
        density = np.exp((arms - 1) * each - room**2 / 2) / np.sqrt(2 * np.pi * (1 - rho))
        step = (np.log(excess) - special.log_ndtr(-z)) * excess / (arms * density @ weights)
        critical += np.nan_to_num(step)
        if not np.abs(step).max() > 1e-6:
            break
    return np.maximum(critical, z)


@sb.decision_rule(level="experiment")
def proxy(
    experiments: sb.Experiments, *, metric: str, z: float = Z_95, p: float | None = None
) -> Any:
    """Launch the best arm on `metric`, if it is more than `z` standard errors above zero there."""
    seen = experiments.select(metric)
    return best_of(seen.estimate, seen.estimate > critical_value(z, p) * seen.std_error)


@sb.decision_rule(level="experiment")
def guardrails(
    experiments: sb.Experiments,
    *,
    goal: str | None = None,
    guard: str | Sequence[str] | None = None,
    test: str = "non-inferior",
    margin: float | Mapping[str, float] | None = None,
    z: float = Z_95,
    p: float | None = None,
    guard_z: float = _Z_ONE_SIDED,
) -> Any:
    """Launch the best arm that improves the `goal` metric and passes every guardrail.

    Parameters
    ----------
    goal, guard
        The metric that must improve, and those that must hold. By default the reward, and all
        the others.
    test
        ``"non-inferior"``: a loss beyond ``margin`` is ruled out. ``"no-harm"``: no loss is shown.
    margin
        The loss that is tolerated, in the metric's unit: one number, or one for each guardrail.
        By default, the loss that the experiment had 80% power to rule out.
    z, guard_z
        The critical values for the goal and for each guardrail.
    p
        The goal's cut-off as a two-sided p-value, in place of ``z``.
    """
    if test not in ("non-inferior", "no-harm"):
        raise sb.InputError(f"test must be non-inferior or no-harm, not {test!r}.")
    if test == "no-harm" and margin is not None:
        raise sb.InputError("margin belongs to test=non-inferior.")
    target = experiments.select(experiments.metrics[0] if goal is None else goal)
    if guard is None:
        guard = [m for m in (*experiments.metrics, *experiments.hidden) if m != target.metrics[0]]
    names = [str(name) for name in (guard if isinstance(guard, list | tuple) else [guard])]
    if not names:
        raise sb.NotApplicable("needs a second metric to guard")
    if isinstance(margin, Mapping) and set(margin) != set(names):
        raise sb.InputError(f"margin must have one value for each of {', '.join(names)}.")

    allowed = target.estimate > critical_value(z, p) * target.std_error
    for name in names:
        rail = experiments.select(name)
        tolerated = margin[name] if isinstance(margin, Mapping) else margin
        if test == "no-harm":
            least = -guard_z * rail.std_error
        elif tolerated is None:
            least = -_Z_POWER * rail.std_error
        else:
            least = guard_z * rail.std_error - tolerated
        allowed &= rail.estimate > least
    return best_of(target.estimate, allowed)
