"""Stopping rules against simulated paths with known effects.

Run as ``python -m tests.simulations.stopping [CORPORA] [TESTS]``.
"""

import itertools
import sys

import numpy as np
import pandas as pd

import splitbench as sb
from splitbench.loading.discovery import discover
from splitbench.runs.lineup import candidate_for
from splitbench.runs.registry import Entry

LOOKS = 14
FRACTIONS = tuple(look / LOOKS for look in range(1, LOOKS + 1))
RULES = ["fixed-horizon", "naive-peeking", "stop-losers", "obrien-fleming:futility=-0.5"]
BOARDS = ["launch-only-value", "sample-used", "value-per-sample"]


def world(rng, tests, share=1.0, paths="smooth"):
    """True effects, and looks × tests of estimates and variances, on ``share`` of the units.

    A smooth path is a walk of independent units. A stretched one lies 1.5 times as far from the
    line that joins its ends. In a forgetful one every variance is right, but early noise fades,
    so that it strays as far half-way.
    """
    error = rng.lognormal(0, 0.3, tests)
    effect = rng.normal(-0.1, 1.2, tests)
    t, power = np.array(FRACTIONS)[:, None], 3.8 if paths == "forgetful" else 1
    steps = np.sqrt(np.diff(t**power, axis=0, prepend=0)) * rng.standard_normal((LOOKS, tests))
    walk = steps.cumsum(axis=0) * t ** ((1 - power) / 2)
    if paths == "stretched":
        walk += 0.5 * (walk - t * walk[-1])
    return effect, effect + error / np.sqrt(share) * walk / t, error**2 / (share * t)


def run(rule, estimates, variances):
    """Whether a rule launches on each real path, and how much of it the rule uses."""
    launch, used = np.zeros((2, estimates.shape[1]))
    running = np.ones(len(used), dtype=bool)
    for fraction, estimate, variance in zip(FRACTIONS, estimates, variances, strict=True):
        action = rule(sb.Look(estimate, variance, fraction=fraction, fractions=FRACTIONS))
        launch += running & (action == sb.LAUNCH)
        used += running / LOOKS
        running &= action == sb.CONTINUE
    return launch, used


def truth(names, alpha, paths="smooth", tests=1_000_000):
    """Each rule's value, sample used and their ratio, by board and name."""
    effect, *drawn = world(np.random.default_rng(0), tests, alpha, paths)
    found = {}
    for name in names:
        [step] = candidate_for(discover(), Entry(methodology=name)).pipeline.steps
        launch, used = run(step.build(), *drawn)
        value = launch @ effect / tests
        figures = value, used.mean(), value / used.mean()
        found |= {(board, name): figure for board, figure in zip(BOARDS, figures, strict=True)}
    return found


def corpus(rng, tests, paths="smooth"):
    """Final summaries, or every snapshot of paths that are not smooth."""
    _, estimates, variances = world(rng, tests, paths=paths)
    look, test = np.indices(estimates.shape).reshape(2, -1)
    table = pd.DataFrame(
        {"experiment": test, "estimate": estimates.ravel(), "variance": variances.ravel()}
    )
    return table[look == LOOKS - 1] if paths == "smooth" else table.assign(snapshot=look + 1)


def measured(table, names, alpha):
    result = sb.leaderboard(table, names, performance=BOARDS, looks=LOOKS, alpha=alpha, nodes=32)
    return {
        (b.performance, row.methodology): row.performance
        for b in result.boards
        for row in b.rows
        if row.methodology in names
    }


def main(corpora=200, tests=1000):
    print(f"{corpora} corpora of {tests} tests; ranges are over {len(RULES)} rules")
    for paths, alpha in [*itertools.product(("smooth", "stretched"), (0.9, 1)), ("forgetful", 0.9)]:
        rng, true = np.random.default_rng(1), truth(RULES, alpha, paths)
        runs = [measured(corpus(rng, tests, paths), RULES, alpha) for _ in range(corpora)]
        runs = list(filter(None, runs))
        print(f"{corpora - len(runs)} corpora were refused, as if stopped for their results")
        for board in BOARDS:
            # A fixed horizon's sample is known, so it has no interval to cover.
            keys = [(board, name) for name in RULES if runs[0][board, name].std_error > 1e-9]
            bias = [np.mean([run[k].estimate - true[k] for run in runs]) for k in keys]
            cover = [np.mean([run[k].low <= true[k] <= run[k].high for run in runs]) for k in keys]
            error = np.mean([run[k].std_error for run in runs for k in keys])
            print(
                f"{paths} paths, α = {alpha}, {board}: bias {min(bias):+.4f} to "
                f"{max(bias):+.4f} (standard error {error:.4f}), "
                f"coverage {min(cover):.1%} to {max(cover):.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
