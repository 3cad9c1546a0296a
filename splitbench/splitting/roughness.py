"""Measure how far real paths stray from a Brownian bridge, from a corpus's snapshots."""

import math

import numpy as np

from splitbench.corpus.tests import Tests

#: Snapshots nearer than this to either end of a test say more of its launch and its clean-up.
_EDGE = 0.05
_FEWEST_EXPERIMENTS = 5
_SMOOTHEST, _ROUGHEST = 0.25, 5.0


def roughness_of(tests: Tests) -> float | None:
    """Return ρ, or None where too few experiments have snapshots.

    At the share t of a test's units, a bridge makes (z_t − √t·z_1)/√(1 − t) standard normal
    whatever the effect. ρ is the scale that it really has, from its mean absolute value. Working
    with z-scores allows for metrics that grow as users return.
    """
    looks = tests.snapshots()
    if looks is None:
        return None
    last = np.searchsorted(looks.test, looks.test, side="right") - 1
    size = looks.std_error**-2 if looks.units is None else looks.units
    z, t = looks.estimate / looks.std_error, size / size[last]
    inner = np.flatnonzero((t >= _EDGE) & (t <= 1 - _EDGE))
    stray = np.abs(z[inner] - np.sqrt(t[inner]) * z[last[inner]]) / np.sqrt(1 - t[inner])
    _, experiment, counts = np.unique(
        tests.experiment[looks.test[inner]], return_inverse=True, return_counts=True
    )
    if len(counts) < _FEWEST_EXPERIMENTS:
        return None
    found = math.sqrt(math.pi / 2) * float(np.mean(np.bincount(experiment, stray) / counts))
    return round(min(max(found, _SMOOTHEST), _ROUGHEST), 2)
