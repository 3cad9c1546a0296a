"""Keep BLAS to one thread.

Our matrix products are many and small. More threads gain nothing on them, and on a busy machine
their spinning makes a run several times slower.
"""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

_limited = ContextVar("limited", default=False)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context manager and a decorator."""
    if _limited.get():
        yield
        return
    token = _limited.set(True)
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limited.reset(token)


@functools.cache
def _controller() -> Any:
    import numpy  # noqa: F401 (only libraries that are loaded can be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
