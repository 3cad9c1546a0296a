"""Where verdicts are at their weakest: small corpora, rare effects, and skew in unequal arms."""

import numpy as np
import pandas as pd

import splitbench as sb

ALPHA = 0.9


def true_ties(corpora):
    """Two shrinkage weights that lie equally far from the best one have equal squared errors."""
    best = 1 / (1 + 1 / ALPHA)
    bold, timid = (f"shrinkage:weight={best + step}" for step in (0.3, -0.3))
    rng = np.random.default_rng(0)
    print(f"False verdicts on a true tie of two estimators, {corpora} corpora each")
    for null_share in (0.0, 0.95):
        for size in (10, 30, 100, 300, 1000):
            false = 0
            for _ in range(corpora):
                real = rng.random(size) >= null_share
                effect = real * rng.normal(0, np.sqrt(1 / (1 - null_share)), size)
                corpus = pd.DataFrame({"estimate": rng.normal(effect), "std_error": 1.0})
                board = sb.leaderboard(corpus, [bold], baseline=timid, nodes=12).boards[0]
                false += board[bold].verdict != "unclear"
            print(f"  {null_share:.0%} null effects, {size:,} experiments: {false / corpora:.1%}")


def skewed_a_a_tests(rng, sizes, experiments):
    """Revenue with no effect: 1% of units buy, for an exponential amount."""
    n = np.tile(sizes, experiments)
    buyers = rng.binomial(n, 0.01)
    arm_of, amounts = np.repeat(np.arange(len(n)), buyers), rng.exponential(size=buyers.sum())
    sums, squares = (np.bincount(arm_of, values, len(n)) for values in (amounts, amounts**2))
    experiment, arm = np.divmod(np.arange(len(n)), 2)
    corpus = pd.DataFrame({"experiment": experiment, "arm": arm, "n": n, "mean": sums / n})
    return corpus.assign(variance=(squares - sums**2 / n) / (n - 1))


def skew(corpora):
    rng = np.random.default_rng(0)
    print(f"False verdicts for significant on 2,000 skewed A/A tests, {corpora} corpora each")
    for sizes in ((1000, 9000), (4000, 16_000), (5000, 5000), (9000, 1000)):
        false = 0
        for _ in range(corpora):
            corpus = skewed_a_a_tests(rng, sizes, 2000)
            result = sb.leaderboard(corpus, ["significant"], baseline="never-launch", nodes=32)
            false += result.boards[0]["significant"].verdict != "unclear"
        print(f"  {sizes[0]:,} control and {sizes[1]:,} treated units: {false / corpora:.1%}")


def main(corpora=400):
    true_ties(corpora)
    skew(corpora)


if __name__ == "__main__":
    main()
