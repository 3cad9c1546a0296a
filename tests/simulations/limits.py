"""Where verdicts are at their weakest: small corpora, rare effects, and skew in unequal arms."""

import argparse

import attrs
import numpy as np
import pandas as pd

import splitbench as sb
from splitbench.inference.standings import Inference
from splitbench.scoring.engine import Condition
from tests.simulations.truths import Ranker, outcome

ALPHA = 0.9
MAIN = Condition(ALPHA)
#: Each draws standard errors, and says whether the effects scale with them.
ERRORS = {
    "equal errors": (lambda rng, size: np.ones(size), False),
    "the paper's errors": (lambda rng, size: np.sqrt(2 + rng.chisquare(1, size)), False),
    "uneven errors": (lambda rng, size: rng.lognormal(0, 0.6, size), False),
    "uneven errors and effects": (lambda rng, size: rng.lognormal(0, 0.6, size), True),
}


def corpus_of(rng, size, null_share, errors="equal errors"):
    """Effects have a variance of 1, or of the squared standard error, zeros included."""
    draw, scaled = ERRORS[errors]
    error = draw(rng, size)
    effect = (rng.random(size) >= null_share) * rng.normal(0, (1 - null_share) ** -0.5, size)
    effect *= error if scaled else 1
    return pd.DataFrame({"estimate": rng.normal(effect, error), "std_error": error})


def tied_weights(errors, gap=0.0):
    """Weights equally far from the best have equal squared errors. ``gap`` favours the timid."""
    draw, scaled = ERRORS[errors]
    noise = 1.0 if scaled else np.mean(draw(np.random.default_rng(0), 4_000_000) ** 2)
    best = 1 / (1 + noise / ALPHA)
    return [f"shrinkage:weight={best + gap + step}" for step in (0.2, -0.2)]


def verdict_rates(names, errors, size, null_share, corpora, rng):
    """How often there is a verdict, with and without the allowance for unseen experiments."""
    ranker, found = Ranker(names[:1], baseline=names[1], nodes=12), []
    for _ in range(corpora):
        (board,) = ranker.scored(corpus_of(rng, size, null_share, errors), [ALPHA])
        if not board.names:  # a check took it for a selected corpus
            continue
        bare = attrs.evolve(board.measured.scores[MAIN], imagined=None)
        both = board.inference(MAIN), Inference(bare, better="lower", baseline=names[1])
        found.append([each.verdict(*names) != "unclear" for each in both])
    return np.mean(found, axis=0)


def true_ties(corpora, rng):
    print(f"False verdicts on a true tie, {corpora} corpora each (Student's t alone) [target 7%]")
    for errors, null_share in [("equal errors", 0.0), *((name, 0.95) for name in ERRORS)]:
        names, sizes = tied_weights(errors), (10, 30, 100, 200, 300, 1000)
        rates = [verdict_rates(names, errors, n, null_share, corpora, rng) for n in sizes]
        cells = (f"{n}: {r[0]:.1%} ({r[1]:.1%})" for n, r in zip(sizes, rates, strict=True))
        met = outcome(max(rate for rate, _ in rates) <= 0.07)
        print(f"  {null_share:.0%} null, {errors}: {', '.join(cells)}  [{met}]", flush=True)


def power(corpora, rng):
    """The harder shrinker is better, by a gap that Student's t finds about half of the time."""
    print(f"Power with normal effects, {corpora} corpora each (Student's t alone) [target -5]")
    for errors in list(ERRORS)[:3]:
        for size in (100, 300, 1000):
            names = tied_weights(errors, gap=(1.5 if errors == "equal errors" else 0.9) / size**0.5)
            now, alone = verdict_rates(names, errors, size, 0.0, corpora, rng)
            met = outcome(alone - now <= 0.05) if size >= 300 else "no target"
            print(f"  {errors}, {size:,} experiments: {now:.1%} ({alone:.1%})  [{met}]", flush=True)


def skewed_a_a_tests(rng, sizes, experiments):
    """Revenue with no effect: 1% of units buy, for an exponential amount."""
    n = np.tile(sizes, experiments)
    buyers = rng.binomial(n, 0.01)
    arm_of, amounts = np.repeat(np.arange(len(n)), buyers), rng.exponential(size=buyers.sum())
    sums, squares = (np.bincount(arm_of, values, len(n)) for values in (amounts, amounts**2))
    experiment, arm = np.divmod(np.arange(len(n)), 2)
    corpus = pd.DataFrame({"experiment": experiment, "arm": arm, "n": n, "mean": sums / n})
    return corpus.assign(variance=(squares - sums**2 / n) / (n - 1))


def skew(corpora, rng):
    print(f"False verdicts for significant on 2,000 skewed A/A tests, {corpora} corpora each")
    for sizes in ((1000, 9000), (4000, 16_000), (5000, 5000), (9000, 1000)):
        false = 0
        for _ in range(corpora):
            corpus = skewed_a_a_tests(rng, sizes, 2000)
            result = sb.leaderboard(corpus, ["significant"], baseline="never-launch", nodes=32)
            false += result.boards[0]["significant"].verdict != "unclear"
        print(f"  {sizes[0]:,} control and {sizes[1]:,} treated units: {false / corpora:.1%}")


def main():
    studies = {"ties": true_ties, "power": power, "skew": skew}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=1000)
    parser.add_argument("--only", choices=studies)
    args = parser.parse_args()
    for name, study in studies.items():
        if args.only in (None, name):
            study(args.corpora, np.random.default_rng(0))


if __name__ == "__main__":
    main()
