"""How often an audit's intervals cover the truth: ``python -m tests.simulations.audit [RUNS]``."""

import sys

import numpy as np
import pandas as pd

import splitbench as sb
from tests.studies.audited import EFFECTS, corpus, replication_on_halves, truth

UPWORTHY = "../shared/data/upworthy.csv"


def coverage(shape, tests, runs, rule="significant", cutoff=lambda error: 1.96 * error):
    expected, covered, widths = truth(shape, cutoff), [], []
    for run in range(runs):
        table, effect = corpus(shape, tests, np.random.default_rng([tests, run]))
        board = sb.audit(table, rule).boards[0]
        launched = effect[table.estimate > cutoff(table.std_error)]
        if not board.launches:
            continue
        figures = [(getattr(board, name), value) for name, value in expected.items()]
        figures += [(board.false_launches, np.mean(launched <= 0)), (board.gain, launched.sum())]
        covered.append([found.low <= value <= found.high for found, value in figures])
        widths.append(board.false_launches.high - board.false_launches.low)
    names = [*expected, "false, of these launches", "gain"]
    line = {"effects": shape, "tests": tests, "rule": rule, "runs": len(covered)}
    return (
        line | dict(zip(names, np.mean(covered, axis=0), strict=True)) | {"width": np.mean(widths)}
    )


def main(runs=60, upworthy=UPWORTHY):
    lines = [coverage(shape, n, int(runs)) for shape in EFFECTS for n in (100, 700, 5000)]
    costly = {"rule": "above-cost:cost=1.5", "cutoff": lambda error: 1.5}
    lines += [coverage(shape, 700, int(runs) // 3, **costly) for shape in EFFECTS]
    print(pd.DataFrame(lines).round(2).to_string(index=False))
    found, held_out = replication_on_halves(upworthy)
    print(f"Upworthy: one half predicts {found}; the other half replicates {held_out:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
