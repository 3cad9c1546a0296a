"""How often the intervals of what was learned cover: ``python -m tests.simulations.learned``."""

import sys

import numpy as np
import pandas as pd

from splitbench.ranking.groups import prepare as read
from splitbench.ranking.learned import learned
from splitbench.runs.jobs import jobs_for
from splitbench.scoring.fitting import PastTests, folds_of, prepare

#: Effects are N(−0.5, 1) and errors 1, so the posterior mean is (z − 0.5)/2.
TRUTHS = {"kept": 0.375, "cutoff": 0.5}
METHODOLOGIES = ["empirical-bayes", "student-t", "scaled-t+positive", "tuned-threshold"]


def covered(count, rng):
    table = {"estimate": rng.normal(-0.5, 2**0.5, count), "std_error": np.ones(count)}
    prepared = read(jobs_for(table, methodologies=METHODOLOGIES)[0])
    tests, splitter = next(prepared.with_splitters())
    parts = [tests, *(tests.take(folds_of(tests) != fold) for fold in range(5))]
    for pipeline in prepared.pipelines[: len(METHODOLOGIES)]:
        found = learned([prepare(pipeline, PastTests(t, splitter)) for t in parts], tests, 0.95)
        for name, truth in TRUTHS.items():
            if (figure := getattr(found, name)) and np.isfinite(figure.low):
                yield pipeline.label, count, figure.low <= truth <= figure.high


def main(runs=200):
    rng = np.random.default_rng(0)
    lines = [line for n in (100, 1000) for _ in range(int(runs)) for line in covered(n, rng)]
    frame = pd.DataFrame(lines, columns=["methodology", "tests", "covered"])
    print(frame.groupby(["methodology", "tests"]).covered.agg(["mean", "size"]).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
