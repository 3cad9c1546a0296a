"""Priors that follow precision, models and audits, beside what a user would write."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats

import splitbench as sb
from splitbench_plugins.fitted import Close, ScaledT
from tests.benchmarks.fitted import ours, student_by_scipy
from tests.benchmarks.timing import command, python, seconds, versus_floor, versus_peer


def scaled_by_scipy(x, v):
    return np.sqrt(v) * student_by_scipy(x / np.sqrt(v), np.ones(len(v)))


def close_by_scipy(x, v):
    """Maximum likelihood, with the prior at 40 of its quantiles."""
    error, levels = np.sqrt(v)[:, None], (np.arange(40) + 0.5) / 40

    def parts(p):
        effect = (
            p[0] + p[1] * error + np.exp(p[2]) * error ** p[3] * stats.t.ppf(levels, np.exp(p[4]))
        )
        return effect, np.exp(-(((x[:, None] - effect) / error) ** 2) / 2) + 1e-300

    start = [0, 0, 0, 0.5, 1]
    best = optimize.minimize(lambda p: -np.log(parts(p)[1].sum(1)).mean(), start, method="L-BFGS-B")
    effect, density = parts(best.x)
    return (effect * density).sum(1) / density.sum(1)


def audit_by_bootstrap(z, resamples=200):
    """The share of false launches under a mixture by EM, on binned z, with a bootstrap."""
    counts, edges = np.histogram(z.clip(-8, 8), 80)
    grid, rng = np.linspace(-8, 8, 81), np.random.default_rng(0)
    density = stats.norm.pdf((edges[1:] + edges[:-1]) / 2, grid[:, None])
    launch, found = special.ndtr(grid - 1.96), []
    for weight in rng.multinomial(len(z), counts / len(z), resamples) / len(z):
        shares = np.full(81, 1 / 81)
        for _ in range(1000):
            shares *= density @ (weight / (shares @ density))
        found.append(shares @ (launch * (grid <= 0)) / (shares @ launch))
    return np.quantile(found, [0.025, 0.975])


def main():
    for tests in (200, 10_000):
        corpus = sb.simulate("fat-tails", experiments=tests, effect_variance=2)
        data = corpus.estimate.to_numpy(), corpus.std_error.to_numpy() ** 2
        for kind, peer in ((ScaledT, scaled_by_scipy), (Close, close_by_scipy)):
            mine, theirs = seconds(partial(ours, kind, *data)), seconds(partial(peer, *data), 2)
            versus_peer(f"{kind.__name__}, {tests:,} tests", mine, "L-BFGS-B", theirs, 2)
        theirs = seconds(partial(audit_by_bootstrap, data[0] / np.sqrt(data[1])), 2)
        mine = seconds(partial(sb.audit, corpus))
        versus_peer(f"sb.audit, {tests:,} tests", mine, "a bootstrap of EM", theirs, 2)
    imports = seconds(python("-c", "import pandas, scipy.special"))
    with tempfile.TemporaryDirectory() as folder:
        fit = ("fit", "demo", "-m", "student-t", "-o", Path(folder) / "model.json")
        for words in (fit, ("audit", "demo")):
            versus_floor(
                f"splitbench {words[0]}", seconds(command(*words), 2), "the imports", imports
            )


if __name__ == "__main__":
    main()
