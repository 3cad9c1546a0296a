"""Work through long arrays a chunk at a time.

On a large corpus, fetching and allocating memory cost more than arithmetic. A chunk's temporary
arrays stay in the processor's cache.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from splitbench.contract.arrays import Array

CHUNK = 2**15


def chunks(count: int, size: int = CHUNK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


def by_chunk(function: Callable[..., Any], *arrays: Array) -> Array:
    """Stack what ``function`` gives for each chunk of the arrays."""
    return np.array([function(*(a[chunk] for a in arrays)) for chunk in chunks(len(arrays[0]))])


def elementwise(function: Callable[..., Array], *arrays: Array) -> Array:
    """Return ``function(*arrays)``, for one that treats each element alone."""
    if (count := len(arrays[0])) <= 2 * CHUNK:
        return function(*arrays)
    whole = np.empty(count, function(*(a[:1] for a in arrays)).dtype)
    for chunk in chunks(count):
        whole[chunk] = function(*(a[chunk] for a in arrays))
    return whole
