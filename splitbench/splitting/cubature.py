"""Points and weights for Gaussian integrals in several dimensions, with no seed to choose.

A point is a radius times a direction. Radii are Gauss–Laguerre nodes. Directions come in
orthonormal frames with their opposites, so every cubic is integrated exactly. Each experiment's
key picks its frames from a fixed bank, which makes the remaining error average out.
"""

import functools
import math

import numpy as np

from splitbench.contract.arrays import Floats, Keys
from splitbench.splitting.normal import normal_draws
from splitbench.storage import keys

_BANK_VALUES = 2**19


def cubature(test_keys: Keys, dimensions: int, budget: int, noise: float) -> tuple[Floats, Floats]:
    """Return E × dimensions × R points and R weights, with R near ``budget`` or as few as will do.

    ``noise`` is λ: the more the points move the estimates, the more radii they need.
    """
    frames = max(budget // (2 * dimensions), 1)
    radii = max(min(math.ceil(1.5 + 2.5 * noise), 12), min(frames // 4, 6))
    bank, weights = _bank(dimensions, radii, frames)
    return bank[keys.mix(test_keys, dimensions) % np.uint64(len(bank))], weights


@functools.lru_cache(maxsize=32)
def _bank(dimensions: int, radii: int, frames: int) -> tuple[Floats, Floats]:
    half_squares, mass = _laguerre(radii, dimensions / 2 - 1)
    # A radius matters by its weight times its length, as the proxy grows with the length.
    effort = mass * np.sqrt(half_squares)
    counts = np.maximum(np.floor(frames * effort / effort.sum()), 1).astype(int)
    radius = np.repeat(np.sqrt(2 * half_squares), counts)
    weights = np.tile(np.repeat(mass / counts / (2 * dimensions), counts * dimensions), 2)

    size = min(max(_BANK_VALUES // (len(radius) * dimensions**2), 16), 512)
    cells = np.arange(size * len(radius) * dimensions, dtype=np.uint64)
    gaussian = normal_draws(cells, dimensions, seed=0).T.reshape(size, -1, dimensions, dimensions)
    axes = np.linalg.qr(gaussian)[0] * radius[:, None, None]
    half = axes.transpose(0, 2, 1, 3).reshape(size, dimensions, -1)
    return np.concatenate([half, -half], axis=2), weights


def _laguerre(count: int, power: float) -> tuple[Floats, Floats]:
    """Golub and Welsch's method. SciPy's own would import all of ``scipy.linalg``."""
    k = np.arange(count)
    jacobi = np.diag(2 * k + 1 + power) + np.diag(np.sqrt(k * (k + power))[1:], -1)
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, vectors[0] ** 2
