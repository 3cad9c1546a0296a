"""Tests regrouped by launch decision: the arms that share a control, of which one may launch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.experiments import Experiments
from splitbench.corpus.tests import Tests, run_starts

#: The most treatment arms × metrics in one experiment.
MOST_DIMENSIONS = 256


@attrs.frozen(eq=False, slots=False, kw_only=True)
class MultiArmTests(Tests):
    """The reward's tests, with their M metrics. The tests of a decision are adjacent.

    Attributes
    ----------
    decision
        An integer that is equal within a decision. Arms that take turns as control make several
        decisions of one experiment.
    estimates, covariances, control_covariances
        T × M and T × M × M, with the reward first.
    hidden
        Pairs of a metric that is not among ``metrics``, and why.
    """

    decision: Integers
    metric_names: tuple[str, ...]
    estimates: Floats
    covariances: Floats
    control_covariances: Floats
    hidden: tuple[tuple[str, str], ...] = ()

    @cached_property
    def decision_starts(self) -> Integers:
        return run_starts(self.decision)

    @cached_property
    def arms(self) -> Integers:
        lengths = np.diff(self.decision_starts, append=len(self))
        return np.repeat(lengths, lengths)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.metric_names

    def as_experiments(self) -> Experiments:
        return attrs.evolve(super().as_experiments(), hidden=dict(self.hidden))

    def _vectors(self, arms: int) -> tuple[Floats, Floats]:
        metrics = len(self.metrics)
        shared = self.control_covariances.reshape(-1, arms, metrics, metrics)
        spread = np.sqrt(np.diagonal(shared, axis1=2, axis2=3))
        joint: Floats = spread[:, :, :, None, None] * spread[:, None, None]
        if metrics > 1:
            scale = np.einsum("eki,ekj->eij", spread, spread)
            correlation = np.divide(
                shared.sum(axis=1), scale, np.zeros_like(scale), where=scale > 0
            )
            joint *= correlation[:, None, :, None, :]
        own = self.covariances.reshape(shared.shape)
        for arm in range(arms):
            joint[:, arm, :, arm, :] = own[:, arm]
        return self.estimates, joint

    def copies(self, estimates: Floats) -> Self:
        copies, copy = super().copies(estimates), np.arange(len(estimates)) // len(self)
        decision = copies.decision + copy * (int(self.decision.max()) + 1)
        return attrs.evolve(copies, estimates=estimates, decision=decision)


def multi_arm_tests(reward: Tests, others: Sequence[Tests]) -> MultiArmTests:
    """Join the other metrics to the reward's tests, where their covariances are known."""
    group = [reward, *sorted(others, key=lambda tests: str(tests.metric))]
    known = all(str(b.metric) in a.covariance for a in group for b in group if a is not b)
    hidden = [] if known else [(str(t.metric), _unknown(t, reward)) for t in group[1:]]
    group = group if known else [reward]
    names = tuple(tests.metric or "outcome" for tests in group)

    decision = reward.experiment.astype(np.int64)
    if reward.control is not None:
        control, controls = pd.factorize(reward.control)
        decision = decision * (len(controls) + 1) + control
    order = _sorted_within(decision, reward.key)
    reward, decision = reward.take(order), decision[order]
    starts = run_starts(decision)
    lengths = np.diff(starts, append=len(decision))
    arms = np.repeat(lengths, lengths)
    if arms.max() * len(names) > MOST_DIMENSIONS:
        raise InputError(
            f"Experiment {reward.experiment_label(int(arms.argmax()))} has {arms.max()} treatment "
            f"arms and {len(names)} metrics. Their product is limited to {MOST_DIMENSIONS}: choose "
            "fewer with --metric or --where."
        )

    notes = list(reward.notes)
    shape = (len(reward), len(names))
    estimates, covariances = np.empty(shape), np.empty((*shape, len(names)))
    shared = np.empty_like(covariances)
    complete = np.ones(len(reward), dtype=bool)
    for i, tests in enumerate([reward, *group[1:]]):
        rows = slice(None) if i == 0 else _matching(reward, tests, complete)
        estimates[:, i] = tests.estimate[rows]
        covariances[:, i, i] = tests.variance[rows]
        shared[:, i, i] = _control_variance(tests, arms.max() > 1, notes)[rows]
        for j, name in enumerate(names[:i]):
            covariances[:, i, j] = covariances[:, j, i] = tests.covariance[name][rows]
            part = tests.control_covariance.get(name)
            if part is None:
                correlation = covariances[:, i, j] / np.sqrt(
                    covariances[:, i, i] * covariances[:, j, j]
                )
                shared[:, i, j] = correlation * np.sqrt(shared[:, i, i] * shared[:, j, j])
            else:
                shared[:, i, j] = part[rows]
            shared[:, j, i] = shared[:, i, j]
    complete &= np.isfinite(covariances).all(axis=(1, 2))
    keep = np.repeat(np.logical_and.reduceat(complete, starts), lengths)
    if not keep.all():
        advice = f"an arm lacks one of the metrics {', '.join(names)}. Choose fewer with --metric."
        if not keep.any():
            raise InputError(f"In every experiment, {advice}")
        notes.append(f"Left out {len(np.unique(reward.experiment[~keep])):,} experiments: {advice}")

    fields = attrs.asdict(attrs.evolve(reward, notes=tuple(dict.fromkeys(notes))), recurse=False)
    joined = MultiArmTests(
        **fields,
        decision=decision,
        metric_names=names,
        estimates=estimates,
        covariances=covariances,
        control_covariances=shared,
        hidden=tuple(hidden),
    )
    joined = joined if keep.all() else joined.take(keep)
    return attrs.evolve(joined, position=np.arange(len(joined)))


def _sorted_within(decision: Array, key: Array) -> Integers:
    """Order by decision and then by key, with one sort of nearly sorted integers."""
    spare = np.uint64(64 - max(int(decision.max()).bit_length(), 1))
    return np.argsort(
        (decision.astype(np.uint64) << spare) | (key >> (np.uint64(64) - spare)), kind="stable"
    )


def _matching(reward: Tests, tests: Tests, complete: Array) -> Integers:
    """Where each of the reward's tests is among ``tests``. Marks those that are absent."""
    order = np.argsort(tests.key)
    rows = order[np.minimum(np.searchsorted(tests.key, reward.key, sorter=order), len(tests) - 1)]
    complete &= tests.key[rows] == reward.key
    return rows


def _control_variance(tests: Tests, needed: bool, notes: list[str]) -> Floats:
    if tests.control_variance is not None:
        return tests.control_variance
    if not needed:
        return np.zeros(len(tests))
    if tests.n_control is None or tests.n_treatment is None:
        raise InputError(
            "To compare the arms of an experiment, splitbench must know how much of their noise "
            "comes from the control that they share. Give a row for each arm, or add the columns "
            "n_control and n_treatment."
        )
    notes.append("The shared control's part of each variance assumes units vary alike in all arms.")
    return tests.variance * tests.n_treatment / (tests.n_control + tests.n_treatment)


def _unknown(tests: Tests, reward: Tests) -> str:
    return (
        f"reads the metric {tests.metric!r}, but how its noise correlates with that of "
        f"{reward.metric!r} is unknown, and assuming independence would flatter it. Give "
        "--correlation, unit data or bucket sums"
    )
