"""Run plugins' code so that raising, exiting, printing or hanging spoils nothing else."""

import contextlib
import functools
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.execution import supervisor
from splitbench.execution.deadlines import Overdue as Overdue
from splitbench.execution.deadlines import time_limits as time_limits
from splitbench.execution.deadlines import within

T = TypeVar("T")

#: Seconds that one call of a plugin may take.
DEFAULT_TIMEOUT = 300.0


def call(function: Callable[..., T], *args: Any, timeout: float | None = DEFAULT_TIMEOUT) -> T:
    """Call a plugin, raising ``PluginError`` for whatever goes wrong in it.

    ``NotApplicable`` and ``InputError`` pass through.
    """
    try:
        return within(timeout, functools.partial(function, *args))
    except (NotApplicable, InputError, PluginError):
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(describe(error)) from error


def call_named(name: str, job: Callable[[], T], timeout: float | None = DEFAULT_TIMEOUT) -> T:
    """Like ``call``. On the command line it also survives a crash, by leaving ``name`` out."""
    if reason := supervisor.casualty(name):
        raise Overdue(reason)
    with supervisor.calling(name, timeout):
        return call(job, timeout=timeout)


def describe(error: BaseException) -> str:
    """Say in one line what was raised, and at which line of the plugin's own file."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(Path(__file__).parents[1])
        and "importlib" not in frame.filename
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"raised {type(error).__name__}: {error}{place}"


@contextlib.contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keep standard output for results, also from C libraries and child processes."""
    if threading.current_thread() is not threading.main_thread():
        yield  # the streams belong to the whole process
        return
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
