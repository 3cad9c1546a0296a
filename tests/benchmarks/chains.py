"""Time chains of unit steps, cupac, and methodologies that take one test at a time."""

from functools import partial

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from sklearn.tree import DecisionTreeRegressor

import splitbench as sb
from tests.benchmarks.timing import seconds, versus_floor, versus_peer
from tests.benchmarks.units import algorithm_1, apart, board, cuped_in_numpy, simulated

MODELS = {
    "cupac": make_pipeline(SplineTransformer(knots="quantile"), Ridge()),
    "cupac:model=Ridge": Ridge(),
    "cupac:model=DecisionTreeRegressor:options={max_depth=4}": DecisionTreeRegressor(max_depth=4),
}


def capped_cuped_in_numpy(control, treatment):
    cap = np.quantile(np.concatenate([control[0], treatment[0]]), 0.99)
    return cuped_in_numpy(*((np.minimum(y, cap), x) for y, x in (control, treatment)))


def cupac_in_scikit_learn(model, control, treatment):
    y, x = (np.concatenate(pair) for pair in zip(control, treatment, strict=True))
    predicted = cross_val_predict(model, x[:, None], y, cv=3)
    first, second = np.split(predicted, [len(control[0])])
    return cuped_in_numpy((control[0], first), (treatment[0], second))


def race(name, frame, twin, some, target=None):
    """The loop costs the same for each experiment, so ``some`` of them stand for all."""
    arrays = apart(frame)
    loop = seconds(lambda: algorithm_1(arrays[:some], twin, 2), 2) * len(arrays) / some
    size = f"{len(arrays)} × {len(frame) // len(arrays):,} units"
    versus_peer(f"{name[:20]}, {size}", seconds(board(frame, name), 2), "algorithm 1", loop, target)


def main():
    race("winsorized+cuped", simulated(20, 500_000), capped_cuped_in_numpy, 2, target=5)
    race("winsorized+cuped", simulated(60, 30_000), capped_cuped_in_numpy, 10, target=5)
    race("winsorized+cuped", simulated(200, 2000), capped_cuped_in_numpy, 50, target=5)
    for name, model in MODELS.items():
        race(name, simulated(10, 2000), partial(cupac_in_scikit_learn, model), 2, target=2)

    def rule(split):
        return split.estimate > 2 * split.std_error

    tests, options = sb.simulate(experiments=200), {"name": "rule"}
    one, many = (sb.decision_rule(rule, vectorized=on, **options) for on in (False, True))
    slow, quick = (seconds(lambda m=m: sb.leaderboard(tests, [m]), 2) for m in (one, many))
    versus_floor("a rule for one test at a time, 200 tests", slow, "the same on arrays", quick)


if __name__ == "__main__":
    main()
