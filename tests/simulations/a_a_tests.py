"""False verdicts where standard errors are wrong, with and without marking the A/A tests."""

import argparse

import numpy as np
import pandas as pd

import splitbench as sb

MARK = "kind = 'A/A'"


def null_tests(rng, factor, tests, a_a_tests):
    """No test has an effect, and the true errors are ``factor`` times those reported."""
    kind = np.repeat(["test", "A/A"], [tests, a_a_tests])
    corpus = pd.DataFrame({"experiment": range(len(kind)), "kind": kind, "std_error": 1.0})
    return corpus.assign(estimate=rng.normal(0, factor, len(kind)))


def false_verdicts(factor, a_a_tests, corpora, rng):
    def wrong(corpus, **options):
        result = sb.leaderboard(corpus, ["positive"], baseline="never-launch", nodes=16, **options)
        return any(row.verdict in ("better", "worse") for row in result.boards[0].rows)

    drawn = [null_tests(rng, factor, 400, a_a_tests) for _ in range(corpora)]
    return np.mean([(wrong(corpus, aa_tests=MARK), wrong(corpus)) for corpus in drawn], axis=0)


def understatement(size, factor, corpora, rng):
    """With no effects, the gain of a switch vanishes exactly at the true factor."""
    found = []
    for _ in range(corpora):
        board = sb.leaderboard(null_tests(rng, factor, size, 0), ["positive"]).boards[0]
        found.append(board.recommendation.understatement or 1.0)
    return np.quantile(found, [0.1, 0.5, 0.9])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=300)
    count, rng = parser.parse_args().corpora, np.random.default_rng(0)
    print(f"False verdicts on 400 null tests, {count} corpora each: marked (unmarked)")
    for factor in (0.8, 1.0, 1.15, 1.5):
        rates = {size: false_verdicts(factor, size, count, rng) for size in (10, 30, 100)}
        cells = (f"{size} A/A tests: {now:.1%} ({bare:.1%})" for size, (now, bare) in rates.items())
        print(f"  true errors {factor} times those reported: {', '.join(cells)}", flush=True)
    for factor in (1.2, 1.5, 2.0):
        low, median, high = understatement(5000, factor, 20, rng)
        print(f"Understatement where it is {factor}: {median:.2f} (deciles {low:.2f}, {high:.2f})")


if __name__ == "__main__":
    main()
