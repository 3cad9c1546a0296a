"""A progress bar on standard error, which appears only where someone is kept waiting."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

_PATIENCE = 0.5


@contextlib.contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work that is done."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    started, done = time.monotonic(), 0
    bar: Any = None

    def advance(amount: int) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and watched and time.monotonic() - started > _PATIENCE and done < total:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task("Splitting units", total=total, completed=done)
            stack.enter_context(bar)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with contextlib.ExitStack() as stack:
        yield advance
