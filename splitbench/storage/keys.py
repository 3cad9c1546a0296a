"""Stable 64-bit keys, so that folds and draws follow identity and never row order."""

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats, Keys
from splitbench.contract.chunks import elementwise


def mix(keys: Keys, salt: Keys | int = 0) -> Keys:
    """Combine keys with a salt and scramble the result with the SplitMix64 finaliser."""
    if keys.ndim == 1 and np.ndim(salt) == 0:
        return elementwise(lambda own: _mixed(own, salt), keys)
    if keys.ndim == 1 and np.shape(salt) == keys.shape:
        return elementwise(_mixed, keys, np.asarray(salt))
    return _mixed(keys, salt)


def _mixed(keys: Keys, salt: Keys | int = 0) -> Keys:
    with np.errstate(over="ignore"):
        step = (np.asarray(salt, dtype=np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = keys + step
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            mixed ^= mixed >> np.uint64(shift)
            mixed *= np.uint64(factor)
        mixed ^= mixed >> np.uint64(31)
    return mixed


def text_keys(texts: Array) -> Keys:
    """Hash an array of strings."""
    keys: Keys = pd.util.hash_array(np.asarray(texts, dtype=object), categorize=False)
    return keys


def result_keys(estimate: Floats, variance: Floats) -> Keys:
    """Key tests that have no id by their z-score, which is the same in any unit."""

    def key(estimate: Floats, variance: Floats) -> Keys:
        size = np.abs(estimate / np.sqrt(variance), dtype=np.float32)
        return _mixed(size.view(np.uint32).astype(np.uint64))

    return elementwise(key, estimate, variance)


def uniform(keys: Keys) -> Floats:
    """Turn scrambled keys into numbers strictly between 0 and 1."""
    numbers: Floats = (keys >> np.uint64(12)).view(np.int64) + 0.5
    numbers *= 2.0**-52
    return numbers
