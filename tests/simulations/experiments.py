"""Rules that pick an arm: bias and coverage against true effects, and Upworthy's held-out half."""

import argparse

import numpy as np
import pandas as pd

import splitbench as sb
from tests.conftest import SHARED_DATA
from tests.plugins import experiments_world as world

HEADLINE_RULES = [
    "best-arm",
    "best-significant-arm",
    "best-significant-arm:correction=bonferroni",
    "best-significant-arm:correction=none",
    "best-posterior-arm",
]


def coverage(corpora, experiments=280):
    """Each corpus has equally many experiments of 2 to 8 arms."""
    rng = np.random.default_rng(0)
    arms, each = range(2, 9), experiments // 7
    options = {"reward": "reward", "correlation": world.NOISE_CORRELATION}

    def corpus():
        return pd.concat([world.table(rng, each, k, first_id=k * each) for k in arms])

    # A fitted rule's value is its mean over fits on four fifths of a corpus.
    pilots = [corpus().query("experiment % 5 > 0") for _ in range(20)]
    truth = {}
    for name in world.RULES:
        rules = [world.built(name, pilot) for pilot in pilots]
        for alpha in (0.9, 1):
            values = [world.true_value(r, rng, 2500, k, alpha) for r in rules for k in arms]
            truth[name, alpha] = np.mean(values)

    found = {key: [] for key in truth}
    for _ in range(corpora):
        board = sb.leaderboard(
            corpus(), world.RULES, baseline="never-launch", full_sample=True, nodes=64, **options
        ).boards[0]
        for name, alpha in truth:
            row = board[name]
            value = (row.full_sample if alpha == 1 else row).performance
            found[name, alpha].append((value.estimate, value.low, value.high, row.returns.naive))
    print(f"{corpora} corpora of {experiments} experiments; target: coverage 93-97%")
    for (name, alpha), figures in found.items():
        estimate, low, high, naive = np.array(figures).T
        true = truth[name, alpha]
        covered = np.mean((low <= true) & (true <= high))
        print(
            f"{name:<44} α={alpha:<4} truth {true:.4f}  mean {estimate.mean():.4f} "
            f"±{estimate.std() / np.sqrt(corpora):.4f}  covers {covered:.1%}"
            + (f"  naive {naive.mean() / experiments:.4f}" if alpha == 1 else "")
        )


def held_out_half(rounds=20):
    """Run the board on half of each arm, and pay each rule's choices on the other half."""
    arms = pd.read_csv(SHARED_DATA / "upworthy.csv").query("not 201325 <= test_week <= 201401")
    position = arms.groupby("clickability_test_id").cumcount().to_numpy()
    names = {
        "experiment": arms.clickability_test_id.to_numpy(),
        "arm": np.where(position, position.astype(str), "control"),
    }
    n, clicks = arms.impressions.to_numpy(), arms.clicks.to_numpy()
    figures = {name: [] for name in HEADLINE_RULES}
    for seed in range(rounds):
        kept = np.random.default_rng(seed).hypergeometric(clicks, n - clicks, n // 2)
        half = pd.DataFrame(names | {"n": n // 2, "successes": kept})
        rate = pd.Series(
            (clicks - kept) / (n - n // 2), pd.MultiIndex.from_arrays(list(names.values()))
        )
        board = sb.leaderboard(half, HEADLINE_RULES, baseline="never-launch", alpha=1).boards[0]
        for name in HEADLINE_RULES:
            tests = sb.fit(half, name).apply(
                half[half.groupby("experiment").successes.transform("min") > 0]
            )
            chosen = tests[tests.output]
            gain = rate[list(zip(chosen.experiment, chosen.arm, strict=True))].sum()
            gain -= rate[[(experiment, "control") for experiment in chosen.experiment]].sum()
            row = board[name]
            value = row.performance
            paid, naive = gain / board.experiments, row.returns.naive / board.experiments
            figures[name].append((value.estimate, value.low, value.high, paid, naive))
    print(f"\nUpworthy, mean of {rounds} halvings: click rate gained an experiment, in points")
    for name, values in figures.items():
        ours, low, high, paid, naive = 100 * np.mean(values, axis=0)
        print(
            f"{name:<44} board {ours:.3f} ({low:.3f} to {high:.3f})  "
            f"held out {paid:.3f}  naive {naive:.3f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=1000)
    corpora = parser.parse_args().corpora
    if corpora:
        coverage(corpora)
    if (SHARED_DATA / "upworthy.csv").exists():
        held_out_half()


if __name__ == "__main__":
    main()
