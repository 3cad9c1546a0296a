"""The leaderboard beside algorithm 1 in NumPy, and the commands beside their imports."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import splitbench as sb
from splitbench.inference.standings import Inference
from splitbench.scoring.scores import Scores
from tests.benchmarks.timing import (
    command,
    peak_megabytes,
    python,
    seconds,
    side_by_side,
    versus_floor,
    versus_peer,
)
from tests.conftest import SHARED_DATA
from tests.scoring.test_integration import corpus as lognormal_corpus
from tests.scoring.test_integration import launch_value

IMPORTS = python("-c", "import pandas, scipy.special")
ALPHA, DRAWS = 0.9, 30
ESTIMATORS = {
    "unbiased": lambda x, v: x,
    **{f"shrinkage:weight={w}": lambda x, v, w=w: w * x for w in (0.25, 0.5, 0.75)},
    **{f"bayes:prior_variance={p}": lambda x, v, p=p: p / (p + v) * x for p in (0.5, 1, 2)},
    "significant-only": lambda x, v: x * (np.abs(x) > 1.96 * np.sqrt(v)),
}


def corpus_of(tests):
    rng = np.random.default_rng(tests)
    variance = 2 + rng.chisquare(1, tests)
    return pd.DataFrame({"estimate": rng.normal(0, np.sqrt(1 + variance)), "variance": variance})


def algorithm_1(corpus):
    """One vector operation over all tests for each draw and estimator, and then one covariance."""
    estimate, variance = (corpus[name].to_numpy() for name in ("estimate", "variance"))
    rng, spread = np.random.default_rng(0), np.sqrt(variance * (1 - ALPHA) / ALPHA)
    scores, told = np.zeros((len(ESTIMATORS), len(corpus))), variance / ALPHA
    for _ in range(DRAWS):
        shift = spread * rng.standard_normal(len(corpus))
        training, proxy = estimate + shift, estimate - ALPHA / (1 - ALPHA) * shift
        for row, estimator in zip(scores, ESTIMATORS.values(), strict=True):
            row += (estimator(training, told) - proxy) ** 2
    scores /= DRAWS
    scores -= variance / (1 - ALPHA)
    return scores.mean(axis=1), np.cov(scores) / len(corpus)


def loop_over_experiments(estimates, covariances):
    """The value of launching the best arm, and the best significant one."""
    rng, noise = np.random.default_rng(0), (1 - ALPHA) / ALPHA
    values, draws = np.empty((len(estimates), 2)), np.arange(DRAWS)
    for index, (estimate, covariance) in enumerate(zip(estimates, covariances, strict=True)):
        shift = rng.standard_normal((DRAWS, len(estimate))) @ np.linalg.cholesky(covariance).T
        training, proxy = estimate + np.sqrt(noise) * shift, estimate - shift / np.sqrt(noise)
        for rule, bar in enumerate((0.0, 2.394 * np.sqrt(covariance.diagonal() / ALPHA))):
            passing = np.where(training > bar, training, -np.inf)
            best = passing.argmax(axis=1)
            values[index, rule] = np.mean(proxy[draws, best] * (passing[draws, best] > 0))
    return values.mean(axis=0), values.std(axis=0) / np.sqrt(len(values))


def plug_in():
    def board(tests, **options):
        return partial(sb.leaderboard, corpus_of(tests), list(ESTIMATORS), **options)

    for tests, target, rounds in ((50_000, 3, 30), (1_000_000, 6, 7)):
        jobs = board(tests), partial(algorithm_1, corpus_of(tests))
        ours, theirs = side_by_side(*jobs, rounds=rounds)
        versus_peer(f"{tests:,} tests × 8 estimators", ours, "algorithm 1", theirs, target)
    usual, full, larger = side_by_side(board(10**6), board(10**6, alpha=1), board(10**7))
    versus_floor("the same at α = 1", full, "α = 0.9", usual)
    versus_floor("10,000,000 tests × 8 estimators", larger, "a tenth", usual, 12)
    setup = (
        "from tests.benchmarks.leaderboard import *; sb.leaderboard(corpus_of({}), [*ESTIMATORS])"
    )
    for tests, target in ((10**6, " [target ≤ 1,000]"), (10**7, "")):
        print(f"peak memory, {tests:,} tests: {peak_megabytes(setup.format(tests)):.0f} MB{target}")


def error_of_tables():
    """Thresholds are the hardest case, and their launch value has a closed form."""
    errors = []
    for tests, spread in itertools.product((17_000, 40_000, 130_000, 1_000_000), (0.1, 0.4)):
        table, cuts = lognormal_corpus(tests, spread), np.linspace(0, 3, 16).round(1)
        names = [f"significant:z={cut}" for cut in cuts]
        board = sb.leaderboard(table, names, baseline=names[0]).boards[0]
        for cut, name in zip(cuts, names, strict=True):
            found, exact = (
                board[name].performance,
                launch_value(table, cut * np.sqrt(table.variance / ALPHA)),
            )
            errors.append(abs(found.estimate - exact) / found.std_error)
    print(
        f"error of tables, in standard errors: mean {np.mean(errors):.3f}, most {max(errors):.3f}"
    )


def many_methodologies():
    corpus = corpus_of(20_000)
    names = [f"significant:z={z:.3f}" for z in np.linspace(0, 3, 200)]
    many = seconds(lambda: sb.leaderboard(corpus, names))
    versus_floor(
        "200 rules on 20,000 tests",
        many,
        "20 rules",
        seconds(lambda: sb.leaderboard(corpus, names[::10])),
    )
    values = sb.leaderboard(corpus, names).boards[0].inference.scores.values
    scores = Scores(names=list(map(str, range(len(values)))), values=values)
    ours = seconds(lambda: Inference(scores, better="higher", baseline="0").standings())
    theirs = seconds(
        lambda: [(values[:row] - values[row]).std(axis=1) for row in range(len(values))], 1
    )
    versus_peer("their inference, all pairs", ours, "each pair's deviation", theirs)


def whole_experiments():
    names, times = ["best-arm", "best-significant-arm:correction=bonferroni"], {}
    for count in (10_000, 100_000):
        table = sb.simulate("shared-controls", experiments=count, arms=4)
        corpus = sb.read_corpus(table)
        board = partial(sb.leaderboard, corpus, names, baseline="best-arm")
        times[count] = seconds(board)
    tests = corpus.groups[0]
    shared, variance = tests.control_variance.reshape(-1, 3, 1), tests.variance.reshape(-1, 3, 1)
    covariances = shared + (variance - shared) * np.eye(3)
    loop = partial(loop_over_experiments, tests.estimate.reshape(-1, 3), covariances)
    ours, theirs = side_by_side(board, loop, rounds=3)
    versus_peer("100,000 experiments of 4 arms × 2 rules", ours, "a NumPy loop", theirs, 10)
    versus_floor("the same", times[count], "a tenth of the experiments", times[10_000])
    versus_floor(
        "reading their table", seconds(lambda: sb.read_corpus(table)), "scoring", times[count]
    )


def commands():
    imports = seconds(IMPORTS, 7)
    versus_floor(
        "splitbench --help", seconds(command("--help"), 7), "python", seconds(python("-c", ""), 7)
    )
    versus_floor("splitbench plugins", seconds(command("plugins")), "the imports", imports)
    versus_floor(
        "splitbench leaderboard demo",
        seconds(command("leaderboard", "demo")),
        "the imports",
        imports,
    )
    with tempfile.TemporaryDirectory() as folder:
        corpus_of(1_000_000).to_parquet(path := Path(folder) / "tests.parquet")
        run = command(
            "leaderboard", path, "--no-full-sample", *(f"-m{name}" for name in ESTIMATORS)
        )
        versus_floor(
            "leaderboard, 1,000,000 tests × 8 estimators", seconds(run), "the imports", imports
        )
    if not SHARED_DATA.exists():
        return
    first = "upworthy.csv --control first"
    runs = ["asos.parquet", "upworthy.csv", first, f"{first} --per-experiment"]
    jobs = [command("leaderboard", *run.split(), cwd=SHARED_DATA) for run in runs]
    imports, *times = side_by_side(IMPORTS, *jobs, rounds=9)
    for run, ours in zip(runs, times, strict=True):
        versus_floor(f"leaderboard {run}", ours, "the imports", imports, 3)


def main():
    plug_in()
    error_of_tables()
    many_methodologies()
    whole_experiments()
    commands()


if __name__ == "__main__":
    main()
