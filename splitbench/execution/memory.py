"""Keep temporary arrays cheap."""

import numpy as np


def keep_freed_memory() -> None:
    """Freeing one large array makes glibc reuse smaller ones, instead of faulting them in anew."""
    np.empty(4_000_000)
