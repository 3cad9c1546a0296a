"""Keep the management of memory cheap."""

import contextlib
import gc
import sys
from collections.abc import Iterator


def keep_freed_memory() -> None:
    """Freeing one large array makes glibc reuse smaller ones, instead of faulting them in anew."""
    import numpy as np

    np.empty(4_000_000)


@contextlib.contextmanager
def lasting_imports() -> Iterator[None]:
    """Spare the garbage collector a command's modules, which it would search again and again."""
    modules, collecting = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if collecting:
            gc.enable()
