"""Keep the management of memory cheap."""


def keep_freed_memory() -> None:
    """Freeing one large array makes glibc reuse smaller ones, instead of faulting them in anew."""
    import numpy as np

    np.empty(4_000_000)
