"""Stopping rules beside a NumPy loop over tests, at equal Monte Carlo error."""

import numpy as np

import splitbench as sb
from splitbench.loading.discovery import discover
from splitbench.runs.lineup import candidate_for
from splitbench.runs.registry import Entry
from tests.benchmarks.leaderboard import ALPHA, corpus_of
from tests.benchmarks.timing import peak_megabytes, seconds, versus_floor, versus_peer
from tests.simulations.stopping import FRACTIONS, LOOKS

RULES = [
    *("fixed-horizon", "naive-peeking", "stop-losers", "obrien-fleming"),
    *("obrien-fleming:futility=0", "pocock", "mixture-sprt", "expected-loss"),
]


def ours(corpus):
    return sb.leaderboard(corpus, RULES, looks=LOOKS)


def boundaries():
    """Each rule's lower and upper z at each look, which spares the loop from calling it."""
    z, found = np.linspace(-9, 9, 18_001), np.empty((2, len(RULES), LOOKS))
    for row, name in enumerate(RULES):
        rule = candidate_for(discover(), Entry(methodology=name)).pipeline.steps[0].build()
        for column, t in enumerate(FRACTIONS):
            action = rule(sb.Look(z, np.ones(len(z)), fraction=t, fractions=FRACTIONS)) + 0 * z
            lower, upper = z[action < 0].max(initial=-99), z[action > 0].min(initial=99)
            found[:, row, column] = upper if t == 1 else lower, upper
    return found


def loop_over_tests(corpus, limits, paths, seed=0):
    """Each rule's value and sample used on each test, from antithetic Brownian bridges."""
    rng, t = np.random.default_rng(seed), ALPHA * np.array(FRACTIONS)
    steps, each = np.sqrt(np.diff(t, prepend=0, append=1)), np.arange(paths)
    found = np.empty((2, len(RULES), len(corpus)))
    errors = np.sqrt(corpus["variance"].to_numpy())
    for test, (final, error) in enumerate(zip(corpus["estimate"] / errors, errors, strict=True)):
        walk = (rng.standard_normal((paths // 2, LOOKS + 1)) * steps).cumsum(axis=1)
        bridge = walk[:, :-1] - t * walk[:, -1:]
        sums = t * final + np.concatenate([bridge, -bridge])
        z = sums / np.sqrt(t)
        for row, (lower, upper) in enumerate(zip(*limits, strict=True)):
            stop = ((z > upper) | (z <= lower)).argmax(axis=1)
            proxy = (final - sums[each, stop]) / (1 - t[stop])
            found[0, row, test] = error * (proxy @ (z[each, stop] > upper[stop])) / paths
            found[1, row, test] = (stop.sum() / paths + 1) / LOOKS
    return found


def paths_for_equal_error(corpus, limits):
    """The paths at which the loop's values stray as far as ours, on a sample of the tests."""
    scores = ours(corpus).boards[0].inference.scores
    values = scores.values[[scores.names.index(name) for name in RULES], :100]
    exact, rough = (loop_over_tests(corpus[:100], limits, n, n)[0] for n in (20_000, 100))
    per_path = np.mean((rough - exact) ** 2) / (1 / 100 + 1 / 20_000)
    return 2 * round(per_path / (np.mean((values - exact) ** 2) - per_path / 20_000) / 2)


def main():
    corpus, limits = corpus_of(5_000), boundaries()
    paths = paths_for_equal_error(corpus, limits)
    small = seconds(lambda: ours(corpus))
    theirs = seconds(lambda: loop_over_tests(corpus, limits, paths), 1)
    versus_peer("5,000 tests × 8 rules × 14 looks", small, f"a loop of {paths} paths", theirs, 5)
    larger = corpus_of(100_000)
    versus_floor("100,000 tests", seconds(lambda: ours(larger), 1), "5,000", small, 20)
    peak = peak_megabytes("from tests.benchmarks.stopping import *; ours(corpus_of(100_000))")
    print(f"peak memory, 100,000 tests: {peak:.0f} MB [target ≤ 1,000]")


if __name__ == "__main__":
    main()
