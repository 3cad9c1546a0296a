"""How often a clean corpus is repaired, refused or left without figures, and a dirty one missed.

Run ``python -m tests.simulations.repairs``.
"""

import collections

import numpy as np
import pandas as pd
from scipy import stats

import splitbench as sb

CORPORA = 200
#: Words of the notes that tell of a repair.
REPAIRS = ("total", "sum of other", "copy", "several arms", "placeholder", "contradicts")


def size(rng):
    return int(rng.choice([12, 30, 100, 400, 2000]))


def tests(rng, ids=True):
    count, unit = size(rng), 10.0 ** rng.integers(-2, 2)
    std_error = unit * rng.lognormal(0, rng.choice([0, 0.3, 1.2]), count)
    estimate = std_error * rng.normal(size=count) + unit * rng.choice([0, 0.5]) * rng.standard_t(
        4, count
    )
    table = pd.DataFrame({"estimate": estimate, "std_error": std_error})
    if rng.random() < 0.5:
        table["p_value"] = 2 * stats.t.sf(np.abs(estimate / std_error), rng.choice([50, 1e6]))
    digits = int(rng.choice([1, 2, 3, 15]))
    table = table.round(
        {"p_value": 3} | dict.fromkeys(table.columns[:2], digits - int(np.log10(unit)))
    )
    if rng.random() < 0.5:
        table["team"] = rng.integers(0, rng.choice([3, count // 3]), count)
    if ids:
        table["experiment"] = np.arange(count) // rng.choice([1, 3])
        table["arm"] = np.arange(count)
    return table


def nameless_tests(rng):
    return tests(rng, ids=False)


def effect_sizes(rng):
    """Log odds ratios of small trials, which tie often."""
    n = rng.choice(rng.choice([20, 50, 300], rng.integers(1, 4)), size(rng))
    cells = rng.binomial(n, 0.15, (2, len(n))) + 0.5
    odds, variances = np.log(cells / (n + 1 - cells)), 1 / cells + 1 / (n + 1 - cells)
    return pd.DataFrame({"yi": odds[1] - odds[0], "vi": variances.sum(axis=0)})


def arms(rng):
    count = size(rng)
    plan = np.array(
        [[1, 1], [1, 1, 1], [2, 1, 1], [1, 1, 2], [1, 1, 1, 1], [9, 1]][rng.integers(6)]
    )
    scale = (
        rng.choice([1000, 5000], count) if rng.random() < 0.5 else rng.integers(200, 9000, count)
    )
    n = np.outer(scale, plan).ravel()
    n = rng.poisson(n) if rng.random() < 0.5 else n
    table = pd.DataFrame({"experiment": np.arange(count).repeat(len(plan)), "n": n})
    table["arm"] = np.tile(["control", "a", "b", "c"][: len(plan)], count)
    if rng.random() < 0.5:
        return table.assign(successes=rng.binomial(n, rng.choice([0.005, 0.1])))
    return table.assign(
        mean=rng.normal(10, 5 / np.sqrt(n)), sd=rng.normal(5, 4 / np.sqrt(n))
    ).round(rng.choice([2, 4, 15]))


def unnamed_arms(rng):
    return arms(rng).drop(columns="arm")


def pairs(rng):
    """Counts side by side, without ids, with Pearson's test after Yates's correction."""
    count = size(rng)
    n = rng.choice([500, 20_000]) * np.ones((2, count), int) * np.array([[1], [rng.choice([1, 4])]])
    hits = rng.binomial(n, rng.choice([0.02, 0.3]))
    rate, inverse = hits.sum(axis=0) / n.sum(axis=0), (1 / n).sum(axis=0)
    gap = np.maximum(np.abs(np.diff(hits / n, axis=0)[0]) - inverse / 2, 0)
    p_value = 2 * stats.norm.sf(gap / np.sqrt(rate * (1 - rate) * inverse))
    columns = ("n_c", "n_t", "successes_c", "successes_t", "p_value")
    return pd.DataFrame(dict(zip(columns, (*n, *hits, p_value), strict=True)))


def snapshots(rng):
    count, looks = min(size(rng), 400), rng.choice([2, 5, 30])
    added = rng.lognormal(5, 0.5, (count, looks)) * np.linspace(1, rng.choice([1, 0.05]), looks)
    n, sums = added.cumsum(axis=1), rng.normal(0, np.sqrt(added)).cumsum(axis=1)
    ids = {"experiment": np.arange(count).repeat(looks), "snapshot": np.tile(range(looks), count)}
    return pd.DataFrame(ids | {"estimate": (sums / n).ravel(), "se": n.ravel() ** -0.5})


def units(rng):
    each, plan = rng.choice([60, 400]), [[0, 1], [0, 1, 2], [0, 1, 2, 2]][rng.integers(3)]
    table = pd.DataFrame({"unit": np.arange(6 * each), "arm": np.resize(plan, 6 * each)})
    table["experiment"], level = table.unit // each, rng.lognormal(0, 1, len(table))
    if sessions := rng.random() < 0.5:
        table = table.loc[table.index.repeat(1 + rng.poisson(rng.choice([0.02, 2]), len(table)))]
    level = level[table.index]
    buys = rng.random(len(table)) < np.minimum(level * rng.choice([0.03, 0.3]), 1)
    outcomes = [buys * 1.0, rng.poisson(level), (buys * rng.lognormal(3, 2, len(table))).round(2)]
    table["outcome"] = outcomes[rng.integers(3)]
    return table if sessions or rng.random() < 0.5 else table.drop(columns="unit")


def outcome(table):
    """Return what was done to a table, leaving aside the checks for tests stopped early."""
    try:
        corpus = sb.read_corpus(table).summarise()
    except sb.InputError:
        return "refused"
    for found in corpus.groups[0].concerns:
        if found.fatal and found.kind in ("reported", "large errors"):
            return "without figures"
    said = [*corpus.notes, *corpus.groups[0].notes]
    repairs = [note for note in said if "Left out" in note and any(w in note for w in REPAIRS)]
    return "repaired" if repairs else "untouched"


def main():
    shapes = (tests, nameless_tests, effect_sizes, arms, unnamed_arms, pairs, snapshots, units)
    for k, shape in enumerate(shapes):
        clean, doubled = collections.Counter(), collections.Counter()
        for seed in range(CORPORA):
            table = shape(np.random.default_rng([k, seed, 2]))
            clean[outcome(table)] += 1
            if seed < CORPORA // 4:
                doubled[outcome(pd.concat([table, table]))] += 1
        print(f"{shape.__name__}: clean {dict(clean)}; given twice {dict(doubled)}")


if __name__ == "__main__":
    main()
