"""A board with hindsight and advice, beside a parametric bootstrap of algorithm 1 in NumPy."""

import numpy as np

import splitbench as sb
from tests.benchmarks.leaderboard import ESTIMATORS, algorithm_1, corpus_of
from tests.benchmarks.timing import seconds, versus_floor, versus_peer

#: With fewer, a standard error is itself off by more than a tenth.
REDRAWS = 50


def bootstrap(corpus):
    rng, error = np.random.default_rng(0), np.sqrt(corpus["variance"])
    redrawn = (
        corpus.assign(estimate=rng.normal(corpus["estimate"], error)) for _ in range(REDRAWS)
    )
    return np.cov([algorithm_1(each)[0] for each in redrawn], rowvar=False)


def main():
    for tests in (100, 400, 50_000):
        corpus = corpus_of(tests)

        def board(hindsight, corpus=corpus):
            return seconds(lambda: sb.leaderboard(corpus, list(ESTIMATORS), hindsight=hindsight))

        ours, name = board(True), f"{tests:,} tests × 8 estimators, with hindsight"
        versus_peer(name, ours, "a bootstrap", seconds(lambda c=corpus: bootstrap(c), 1), 2)
        versus_floor(name, ours, "a board without it", board(False))


if __name__ == "__main__":
    main()
