"""Tests that were stopped or kept for their results: ``python -m tests.simulations.selection``."""

import argparse

import numpy as np
import pandas as pd
from scipy import special, stats

import splitbench as sb

RULES = ["positive", "always-launch"]
EFFECTS = {
    "null": lambda rng, n: np.zeros(n),
    "normal": lambda rng, n: 1.5 * rng.standard_normal(n),
    "sparse": lambda rng, n: 4 * rng.standard_normal(n) * (rng.random(n) < 0.1),
}
#: The number of looks, and when a test stops.
PEEKING = {
    "14 looks, z > 1.96": (14, lambda z: z > 1.96),
    "14 looks, |z| > 1.96": (14, lambda z: abs(z) > 1.96),
    "5 looks, z > 1.96": (5, lambda z: z > 1.96),
    "28 looks, z > 1.64": (28, lambda z: z > 1.645),
    "14 looks, z > 1.96 or z < 0": (14, lambda z: (z > 1.96) | (z < 0)),
}
#: Each test's chance of being in the file.
KEEPING = {
    "winners, and 10% of the rest": lambda z: np.where(z > 1.96, 1, 0.1),
    "winners, and 30% of the rest": lambda z: np.where(z > 1.96, 1, 0.3),
    "significant, and 30% of the rest": lambda z: np.where(abs(z) > 1.96, 1, 0.3),
    "positive, and 20% of the rest": lambda z: np.where(z > 0, 1, 0.2),
    "positive, and 50% of the rest": lambda z: np.where(z > 0, 1, 0.5),
}


def peeked(rng, count, looks=14, stops=lambda z: z > 1.96, effects="null", snapshots=False):
    effect, planned = EFFECTS[effects](rng, count), np.exp(0.3 * rng.standard_normal(count))
    look = np.arange(1, looks + 1)
    error = planned[:, None] * np.sqrt(looks / look)
    noise = np.cumsum(rng.standard_normal((count, looks)), axis=1) / np.sqrt(look)
    estimate = effect[:, None] + error * noise
    last = (stops(estimate / error) | (look == looks)).argmax(axis=1)[:, None] + 1
    test, at = np.nonzero(look <= last if snapshots else look == last)
    table = {"experiment": test, "estimate": estimate[test, at], "std_error": error[test, at]}
    return pd.DataFrame(table | ({"snapshot": at + 1} if snapshots else {}))


def clean(rng, count, effects="null", snapshots=False):
    """Tests that end at random."""
    return peeked(rng, count, 14, lambda z: rng.random(z.shape) < 0.1, effects, snapshots)


def kept(rng, count, chance):
    z = rng.standard_normal(40 * count)
    z = z[rng.random(len(z)) < chance(z)][:count]
    error = np.exp(0.3 * rng.standard_normal(count))
    return pd.DataFrame({"estimate": z * error, "std_error": error})


def misleads(table):
    """Whether null tests get a verdict, or a return whose interval misses zero."""
    [board] = sb.leaderboard(table, RULES, nodes=32).boards
    return any(
        row.verdict in ("better", "worse")
        or not row.returns.total.low <= 0 <= row.returns.total.high
        for row in board.rows
    )


def misleads_on_estimators(table):
    """Whether the interval of shrinkage's gain on null tests misses the truth."""
    [board] = sb.leaderboard(table, ["shrinkage"]).boards
    truth = true_differences("null", table["std_error"])["shrinkage"]
    return (
        bool(board.rows) and not (found := board["shrinkage"].difference).low <= truth <= found.high
    )


def true_differences(effects, error, alpha=0.9):
    """Each methodology's difference from its baseline, by quadrature, on tests of these sizes."""
    z, weight = np.linspace(-6, 6, 121), stats.norm.pdf(np.linspace(-6, 6, 121))
    spread, share = {"null": (0, 1), "normal": (1.5, 1), "sparse": (4, 0.1)}[effects]
    effect, weight = spread * z, share * weight / weight.sum()
    error = np.asarray(error)[:, None] / np.sqrt(alpha)

    def value(threshold):
        return np.mean(effect * special.ndtr(effect / error - threshold) @ weight)

    return {
        "positive": value(0) - value(1.959964),
        "always-launch": -value(1.959964),
        "shrinkage": share * spread**2 / 4 - 0.75 * np.mean(error**2),
    }


def covered(rng, count, effects):
    table = peeked(rng, count, effects=effects)
    truth = true_differences(effects, table["std_error"])
    boards = sb.leaderboard(table, list(truth), stopped_early=True).boards
    found = {row.methodology: row.difference for board in boards for row in board.rows}
    return [found[name].low <= value <= found[name].high for name, value in truth.items()]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--corpora", type=int, default=200)
    corpora, sizes = range(parser.parse_args().corpora), (100, 400, 1000, 5000)
    rng = np.random.default_rng(0)

    def report(title, trial):
        shares = (np.mean([trial(size) for _ in corpora], axis=0).min() for size in sizes)
        print(f"{title:48}", *(f"{share:7.1%}" for share in shares), flush=True)

    def loses_a_board(table):
        [tests] = sb.read_corpus(table).groups
        return bool(tests.contradiction or tests.stopped_early)

    print(f"{'Misled, by the number of tests':48}", *(f"{size:7,}" for size in sizes))
    report("no selection", lambda n: misleads(clean(rng, n)))
    for name, rule in PEEKING.items():
        for seen in (False, True):
            title = name + ", snapshots" * seen
            report(title, lambda n, r=rule, s=seen: misleads(peeked(rng, n, *r, snapshots=s)))
    for name, chance in KEEPING.items():
        report(name, lambda n, c=chance: misleads(kept(rng, n, c)))
    for name, rule in PEEKING.items():
        report(f"Estimators: {name}", lambda n, r=rule: misleads_on_estimators(peeked(rng, n, *r)))
    for name, chance in KEEPING.items():
        report(f"Estimators: {name}", lambda n, c=chance: misleads_on_estimators(kept(rng, n, c)))
    for effects in EFFECTS:
        report(
            f"Lost a board: {effects}", lambda n, e=effects: loses_a_board(clean(rng, n, e, True))
        )
    for effects in EFFECTS:
        report(f"The model's least coverage: {effects}", lambda n, e=effects: covered(rng, n, e))


if __name__ == "__main__":
    main()
