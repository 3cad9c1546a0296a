"""Stable 64-bit keys, so that folds and draws follow identity and never row order."""

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats, Keys

_BLOCK = 1 << 15


def mix(keys: Keys, salt: Keys | int = 0) -> Keys:
    """Combine keys with a salt and scramble the result with the SplitMix64 finaliser."""
    if keys.ndim == 1 and len(keys) > 2 * _BLOCK and np.shape(salt) in ((), keys.shape):
        whole = np.empty_like(keys)
        for start in range(0, len(keys), _BLOCK):  # ten passes are quicker within the cache
            part = slice(start, start + _BLOCK)
            whole[part] = mix(keys[part], np.asarray(salt)[part] if np.ndim(salt) else salt)
        return whole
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
    keys = np.empty(len(estimate), np.uint64)
    for start in range(0, len(keys), _BLOCK):
        part = slice(start, start + _BLOCK)
        size = np.abs(estimate[part] / np.sqrt(variance[part]), dtype=np.float32)
        keys[part] = mix(size.view(np.uint32).astype(np.uint64))
    return keys


def uniform(keys: Keys) -> Floats:
    """Turn scrambled keys into numbers strictly between 0 and 1."""
    numbers: Floats = (keys >> np.uint64(12)).view(np.int64) + 0.5
    numbers *= 2.0**-52
    return numbers
