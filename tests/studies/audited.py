"""Corpora with known effects, and what an audit of them should say."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

import splitbench as sb

EFFECTS = {
    "normal": lambda rng, n: rng.normal(0, 1.2, n),
    "mostly null": lambda rng, n: (rng.random(n) < 0.1) * rng.normal(0, 3, n),
    "fat tails": lambda rng, n: 0.6 * rng.standard_t(2, n) - 0.1,
}


def corpus(shape, tests, rng):
    effect, error = EFFECTS[shape](rng, tests), np.exp(rng.normal(0, 0.5, tests))
    estimate = effect + error * rng.standard_normal(tests)
    return pd.DataFrame({"estimate": estimate, "std_error": error}), effect


def truth(shape, cutoff=lambda error: 1.96 * error):
    """The shares among 400,000 tests, from each one's exact chance of launching."""
    table, effect = corpus(shape, 400_000, np.random.default_rng(0))
    error = table.std_error.to_numpy()
    chance = ndtr((effect - cutoff(error)) / error)
    return {
        "false_launches": np.average(effect <= 0, weights=chance),
        "replication": np.average(chance, weights=chance),
        "power": ndtr(np.abs(effect) / error - 1.96).mean(),
    }


def replication_on_halves(path, rule="significant", cutoff=1.96):
    """Deal Upworthy's impressions into halves. Audit one, and see what the other launches again."""
    arms = pd.read_csv(path).query("test_week < 201325 or test_week > 201401")
    shown, clicks = arms.impressions.to_numpy(), arms.clicks.to_numpy()
    first = np.random.default_rng(0).hypergeometric(clicks, shown - clicks, shown // 2)
    halves = []
    for n, clicked in ((shown // 2, first), (shown - shown // 2, clicks - first)):
        half = pd.DataFrame({"experiment": arms.clickability_test_id, "mean": clicked / n})
        half["noise"] = half["mean"] * (1 - half["mean"]) / (n - 1)
        control = half.groupby("experiment").transform("first")
        half["estimate"] = half["mean"] - control["mean"]
        half["std_error"] = np.sqrt(half.noise + control.noise)
        half["arm"] = half.groupby("experiment").cumcount()
        halves.append(half.loc[half.arm > 0, ["experiment", "arm", "estimate", "std_error"]])
    one, other = halves
    launched = one.estimate > cutoff * one.std_error
    again = (other.estimate > cutoff * other.std_error)[launched]
    return sb.audit(one, rule).boards[0].replication, again.mean()
