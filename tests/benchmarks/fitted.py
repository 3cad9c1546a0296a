"""Fitted methodologies beside plain solvers, their growth, and the planning commands."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize, stats

import splitbench as sb
from splitbench_plugins.fitted import EmpiricalBayes, Npmle, StudentT
from tests.benchmarks.timing import command, python, seconds, versus_floor, versus_peer

FITTED = ["empirical-bayes", "student-t", "npmle", "tuned-threshold"]


def normal_by_scipy(x, v):
    def loss(p):
        total = v + np.exp(p[1])
        return np.mean((x - p[0]) ** 2 / total + np.log(total))

    mean, log_variance = optimize.minimize(loss, [0, 0], method="L-BFGS-B").x
    return mean + (x - mean) / (1 + v / np.exp(log_variance))


def on_grid(x, v):
    grid = np.linspace(x.min(), x.max(), 300)
    return grid, np.exp(-((x[:, None] - grid) ** 2) / (2 * v[:, None]))


def student_by_scipy(x, v):
    grid, density = on_grid(x, v)

    def prior(p):
        shares = stats.t.pdf(grid, np.exp(p[2]), p[0], np.exp(p[1]))
        return shares / shares.sum()

    best = optimize.minimize(
        lambda p: -np.log(density @ prior(p)).mean(), [0, 0, 1], method="L-BFGS-B"
    )
    return density @ (prior(best.x) * grid) / (density @ prior(best.x))


def npmle_by_em(x, v):
    """A hundred steps, which is far short of convergence."""
    grid, density = on_grid(x, v)
    shares = np.full(len(grid), 1 / len(grid))
    for _ in range(100):
        shares *= (1 / (density @ shares)) @ density / len(x)
    return density @ (shares * grid) / (density @ shares)


def ours(kind, x, v):
    model = kind()
    model.fit(sb.History(x, v))
    return model(sb.Split(x, v))


def solvers():
    for tests in (2000, 50_000):
        # Not variance 1, at which the optimisers would start on the answer.
        corpus = sb.simulate("fat-tails", experiments=tests, effect_variance=0.3)
        data = corpus.estimate.to_numpy(), corpus.std_error.to_numpy() ** 2
        for kind, peer, name in (
            (EmpiricalBayes, normal_by_scipy, "SciPy's L-BFGS-B"),
            (StudentT, student_by_scipy, "L-BFGS-B on a grid"),
            (Npmle, npmle_by_em, "EM on a grid"),
        ):
            title = f"{kind.__name__}, fit and apply, {tests:,} tests"
            mine, theirs = seconds(partial(ours, kind, *data)), seconds(partial(peer, *data), 2)
            versus_peer(title, mine, name, theirs, 2)


def growth():
    small, large = (sb.simulate("fat-tails", experiments=n) for n in (100_000, 1_000_000))
    for name in FITTED:
        few, many = (seconds(partial(sb.leaderboard, c, [name]), 2) for c in (small, large))
        versus_floor(f"leaderboard of {name}, 1,000,000 tests", many, "100,000 tests", few, 12)


def studies(folder):
    names = ["shrinkage", "empirical-bayes", "positive"]
    flags = [word for name in names for word in ("-m", name)]
    imports = seconds(python("-c", "import pandas, scipy.special"))
    for tests in (1000, 500_000):
        size, path = f"{tests:,} tests", folder / f"{tests}.csv"
        draws = seconds(lambda n=tests: np.random.default_rng(0).standard_normal((3, n)))
        made = seconds(partial(sb.simulate, experiments=tests))
        versus_floor(f"sb.simulate, {size}", made, "its random draws", draws)
        written = seconds(command("simulate", "--experiments", tests, "-o", path))
        versus_floor(f"splitbench simulate, {size}", written, "the imports", imports)
        corpus = sb.simulate(experiments=tests)
        board = seconds(partial(sb.leaderboard, corpus, names), 2)
        for word, study in (("alpha", sb.alpha_curve), ("power", sb.power)):
            called = seconds(partial(study, corpus, names), 2)
            versus_floor(f"sb.{study.__name__}, {size}", called, "one leaderboard", board)
            run = seconds(command(word, path, *flags), 2)
            versus_floor(f"splitbench {word}, {size}", run, "the imports", imports)


def main():
    solvers()
    growth()
    with tempfile.TemporaryDirectory() as folder:
        studies(Path(folder))


if __name__ == "__main__":
    main()
