"""The time limit on one call of a plugin.

A main thread is interrupted by an alarm. Any other leaves the call behind, in a thread of its own.
Compiled code may hear no alarm, so a process that something will outlive is ended a little later:
a command by its supervisor, and a worker by itself.
"""

import contextlib
import faulthandler
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

import numpy as np

from splitbench.contract.errors import PluginError
from splitbench.execution import supervisor

T = TypeVar("T")

_listening = False
#: In a worker, the file to which ``faulthandler`` says its last words.
_nowhere: int | None = None


class Overdue(PluginError):
    """A plugin ran out of time or crashed, so it must not be tried again."""


class _Alarm(BaseException):
    """Not an Exception, so that a plugin's own ``except Exception`` cannot swallow it."""


def within(timeout: float | None, job: Callable[[], T]) -> T:
    """Return what ``job`` does, or raise ``Overdue``."""
    if not timeout:
        return job()
    try:
        with time_limits() as heard:
            return _with_alarm(timeout, job) if heard else _in_own_thread(timeout, job)
    except _Alarm:
        raise Overdue(f"gave no answer in {timeout:g} seconds (see --timeout)") from None


@contextlib.contextmanager
def time_limits() -> Iterator[bool]:
    """Listen for the alarm, and say whether that is possible. Many calls can share one block."""
    global _listening
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGALRM"):
        yield False
    elif _listening or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield _listening  # a running timer that is not ours stays its owner's
    else:
        previous = signal.signal(signal.SIGALRM, _ring)
        _listening = True
        try:
            yield True
        finally:
            _listening = False
            signal.signal(signal.SIGALRM, previous)


def become_expendable() -> None:
    """Let this process end itself to stop a call."""
    global _nowhere
    _nowhere = os.open(os.devnull, os.O_WRONLY)


def _ring(*_args: object) -> None:
    raise _Alarm


def _with_alarm(timeout: float, job: Callable[[], T]) -> T:
    if signal.getitimer(signal.ITIMER_REAL)[0]:
        return job()  # the limit of an enclosing call covers it
    if _nowhere is not None:
        faulthandler.dump_traceback_later(timeout + supervisor.GRACE, exit=True, file=_nowhere)
    try:
        signal.setitimer(signal.ITIMER_REAL, timeout, 1.0)
        answer = job()
        signal.setitimer(signal.ITIMER_REAL, 0)
        return answer
    except BaseException:  # the alarm may ring on any line above, and must not ring again
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise
    finally:
        if _nowhere is not None:
            faulthandler.cancel_dump_traceback_later()


def _in_own_thread(timeout: float, job: Callable[[], T]) -> T:
    outcome: Future[T] = Future()
    settings = np.geterr()

    def work() -> None:
        try:
            with np.errstate(**settings):
                outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    if not wait([outcome], timeout).done:
        raise _Alarm
    return outcome.result()
