"""Array types, and the read-only views in which arrays reach plugins."""

import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Keys: TypeAlias = NDArray[np.uint64]

_counted: Callable[[], Integers | None] = type(None)


def indices(stop: int) -> Integers:
    """Return ``arange(stop)``, read-only. Those that are in use at one time share their memory."""
    global _counted
    if (whole := _counted()) is None or len(whole) < stop:
        whole = np.arange(stop)
        whole.flags.writeable = False
        _counted = weakref.ref(whole)
    return whole[:stop]


def read_only(values: ArrayLike) -> Array:
    """Return a view that raises on assignment, so one plugin cannot alter what the next sees.

    NumPy lets a view of a writeable array be unlocked, so this one has a locked buffer for a base.
    """
    view = np.asarray(values).view()
    view.flags.writeable = False
    return np.asarray(view.data) if view.dtype.kind in "bfi" else as_strided(view, writeable=False)


def read_only_floats(values: ArrayLike) -> Floats:
    return read_only(np.asarray(values, dtype=np.float64))
