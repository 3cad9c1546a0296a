"""What following a board's advice loses, against switching only on a verdict, on 100 experiments.

Every rule of the default line-up is fitted on the corpus and paid by other tests: simulated ones
with known effects, or the rest of Upworthy. A loss is a share of the best rule's mean value.
"""

import argparse

import numpy as np
import pandas as pd

import splitbench as sb
from tests.conftest import SHARED_DATA
from tests.simulations.hindsight import asos_shaped, with_the_papers_errors
from tests.simulations.truths import outcome

SIZE, PAYING = 100, 10_000


def mixture(share, rare, usual):
    return with_the_papers_errors(
        lambda rng, n: np.where(rng.random(n) < share, rng.normal(*rare, n), rng.normal(*usual, n))
    )


KINDS = {
    "ASOS-shaped": asos_shaped,
    "normal": mixture(0, (0, 0), (0, 1)),
    "mostly null": mixture(0.1, (0, 5), (0, 0)),
    "fat-tailed": with_the_papers_errors(lambda rng, n: rng.standard_t(3, n)),
    "mostly helpful": mixture(0, (0, 0), (0.5, 1)),
    "mostly harmful": mixture(0, (0, 0), (-0.7, 1.2)),
    "very harmful": mixture(0, (0, 0), (-2, 2)),
    "slightly harmful, a few large wins": mixture(0.05, (6, 2), (-0.5, 0.2)),
}


def simulated(draw, rng):
    """Yield corpora, each with the estimates, errors and effects of the tests that pay."""
    effect, error = draw(rng, PAYING)
    paying = rng.normal(effect, error), error, effect
    while True:
        effect, error = draw(rng, SIZE)
        corpus = {"estimate": rng.normal(effect, error), "std_error": error}
        yield pd.DataFrame(corpus), paying


def upworthy(rng):
    """The rest are split at random: rules see nine tenths of each, and the last tenth pays."""
    path, week = SHARED_DATA / "upworthy.csv", "test_week < 201325 or test_week > 201401"
    (tests,) = sb.read_corpus(path, control="first", where=week).groups
    frame = pd.DataFrame(
        {"experiment": tests.experiment, "arm": np.arange(len(tests)), "estimate": tests.estimate}
    ).assign(std_error=np.sqrt(tests.variance))
    while True:
        chosen = frame.experiment.isin(rng.choice(frame.experiment.unique(), SIZE, replace=False))
        estimate, error = frame[~chosen][["estimate", "std_error"]].to_numpy().T
        noise = error * rng.standard_normal(len(error)) * np.array([[1], [-1]])
        seen, paid = estimate + noise / 3, estimate - 3 * noise
        yield frame[chosen], (seen.ravel(), np.tile(error / 0.9**0.5, 2), paid.ravel())


def losses(cases, corpora):
    """Return the losses of following the advice, switching only on a verdict, and the top row."""
    values, chosen = [], []
    for _, (corpus, (estimate, error, effect)) in zip(range(corpora), cases, strict=False):
        (board,) = sb.leaderboard(corpus, performance="launch-only-value", nodes=32).boards
        names = [row.methodology for row in board.rows]
        if not names:  # a check took it for a selected corpus
            continue
        value = {k: np.mean(sb.fit(corpus, k)(estimate, error) * effect) for k in names}
        shown = (row.methodology for row in board.rows if row.verdict == "better")
        values.append(value)
        picks = board.recommendation.methodology, next(shown, board.baseline), names[0]
        chosen.append([value[name] for name in picks])
    return 1 - np.mean(chosen, axis=0) / pd.DataFrame(values).mean().max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=200)
    count, rng = parser.parse_args().corpora, np.random.default_rng(0)
    print(f"Value lost by the advice, and by waiting for a verdict (top row), {count} corpora each")

    def measured(name, cases):
        advice, verdict, top = found = losses(cases, count)
        met = outcome(advice <= verdict + 0.03)
        print(
            f"  {name}: {advice:.1%} and {verdict:.1%} ({top:.1%})  [3 points more at most: {met}]",
            flush=True,
        )
        return found

    def total(name, advice, verdict, _top):
        print(f"{name}: {advice / verdict:.0%} as much  [40%: {outcome(advice <= 0.4 * verdict)}]")

    found = [measured(name, simulated(draw, rng)) for name, draw in KINDS.items()]
    total("Over all kinds", *np.sum(found, axis=0))
    if (SHARED_DATA / "upworthy.csv").exists():
        total("On Upworthy", *measured("Upworthy", upworthy(rng)))


if __name__ == "__main__":
    main()
