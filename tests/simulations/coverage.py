"""Do 95% intervals cover at α = 0.9, and are false verdicts rare?

Run ``python -m tests.simulations.coverage``.
"""

import numpy as np
import pandas as pd

import splitbench as sb
from tests.conftest import SHARED_DATA
from tests.simulations.truths import (
    BAYES,
    ESTIMATORS,
    RULES,
    Population,
    Ranker,
    Tally,
    corpora,
    outcome,
)

ALPHA = 0.9
EQUALS = 20


def tally(population, samples, names=(*ESTIMATORS, *RULES), **options):
    rank, found = Ranker(names, **options), Tally()
    for corpus in samples:
        found.add(rank(corpus, ALPHA), population.truths(ALPHA))
    return found


def on_process(count, process, experiments):
    return tally(Population.of(), corpora(count, process, experiments=experiments))


def on_asos(count, path, metric):
    """100 tests, each with the estimate of one of ASOS's as its true effect, and with its error."""
    (tests,) = sb.read_corpus(path, metric=metric).groups
    effect, variance, size = tests.estimate, tests.variance, len(tests)
    rng = np.random.default_rng(0)

    def resampled():
        pick = rng.integers(size, size=100)
        estimate = rng.normal(effect[pick], np.sqrt(variance[pick]))
        return pd.DataFrame({"estimate": estimate, "variance": variance[pick]})

    population = Population(np.full(size, 1 / size), effect, np.zeros(size), variance)
    names = [name for name in (*ESTIMATORS, *RULES) if name != BAYES]
    return tally(population, (resampled() for _ in range(count)), names)


@sb.estimator
def jittered(split, *, by):
    return 0.4 * split.estimate + 0.3 * split.context[by]


@sb.decision_rule
def jittered_rule(split, *, by):
    return split.estimate > (1 + split.context[by]) * split.std_error


def false_verdicts(count, experiments):
    """The share of boards that tell any two of twenty equally good methodologies apart."""
    columns = [f"luck{k}" for k in range(EQUALS)]
    lineup = [sb.configure(kind, by=c) for kind in (jittered, jittered_rule) for c in columns]
    rank = Ranker(lineup, baseline=lineup[::EQUALS], context=columns, nodes=32)
    rng, wrong = np.random.default_rng(1), []
    for corpus in corpora(count, experiments=experiments):
        luck = pd.DataFrame(rng.standard_normal((experiments, EQUALS)), columns=columns)
        boards = rank(pd.concat([corpus, luck], axis=1), ALPHA)
        wrong.append([any(s.rank_low > 1 for s in found.values()) for _, found in boards])
    return np.mean(wrong, axis=0)


def main(count=2000):
    for process, experiments, title in (
        ("paper", 5000, "The paper's process, 5,000 tests"),
        ("paper", 200, "The paper's process, 200 tests"),
        ("shared-controls", 1000, "Four arms sharing a control, 1,000 experiments"),
    ):
        on_process(count, process, experiments).show(title, 0.93, 0.97)
    if (asos := SHARED_DATA / "asos.parquet").exists():
        for metric in "1234":
            title = f"100 tests resampled from ASOS, metric {metric}"
            on_asos(count // 2, asos, metric).show(title, 0.9, judged=("difference", "relative"))
    else:
        print(f"\nSkipped ASOS: there is no {asos}.")
    print()
    for experiments in (200, 2000):
        shares = false_verdicts(count // 2, experiments)
        print(
            f"Twenty equals, {experiments:,} tests, {count // 2:,} corpora: a false verdict on "
            f"{shares[0]:.1%} of estimator boards and {shares[1]:.1%} of rule boards "
            f"[target ≤ 6%: {outcome(shares.max() <= 0.06)}]"
        )


if __name__ == "__main__":
    main()
