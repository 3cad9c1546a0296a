"""Keep BLAS to one thread.

Our matrix products are many and small. More threads gain nothing on them, and on a busy machine
their spinning makes a run several times slower.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context manager and a decorator."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _controller() -> Any:
    import numpy  # noqa: F401 (only libraries that are loaded can be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
