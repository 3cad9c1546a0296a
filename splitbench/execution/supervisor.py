"""Outlive a plugin that takes the whole process down, or that no signal can interrupt.

The command runs in a child process, which keeps the name of the plugin that it is calling in
shared memory. If the child dies inside such a call, the command starts again without that plugin.
"""

import contextlib
import mmap
import os
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator

#: When the call must have ended, or 0, and the plugin's name.
_SLATE = struct.Struct("d4000s")
#: Seconds that a process gets to stop by itself, before it is killed.
GRACE = 3.0

#: Each stops the command as Ctrl-C does, so that it cleans up.
_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

_slate: mmap.mmap | None = None
_casualties: dict[bytes, str] = {}


def casualty(name: str) -> str | None:
    """How the plugin of this name ended an earlier attempt at this command, if it did."""
    return _casualties.get(_encoded(name)) if _casualties else None


@contextlib.contextmanager
def calling(name: str, timeout: float | None) -> Iterator[None]:
    """Tell the supervisor, if there is one, whose code is running."""
    if _slate is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    deadline = time.monotonic() + timeout + GRACE if timeout else 0.0
    outer, _slate[:] = _slate[:], _SLATE.pack(deadline, _encoded(name))
    try:
        yield
    finally:
        _slate[:] = outer


def supervise(command: Callable[[], int]) -> int:
    """Return the status of ``command``, in the child. Call it before any thread starts."""
    global _slate
    if not hasattr(os, "fork"):
        return command()
    _slate = mmap.mmap(-1, _SLATE.size)
    finished = mmap.mmap(-1, 1)
    lifeline, held = os.pipe()
    stops = [number for number in _STOPS if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    while child := os.fork():
        status, name, reason = _wait(child, _slate, stops)
        if not name and status == 0 and not finished[0]:
            print("splitbench: a plugin ended the process before the command did.", file=sys.stderr)
            return 3
        if not name:
            return status if status >= 0 else 128 - status
        _casualties[name] = reason
        _slate[:] = bytes(_SLATE.size)
    os.close(held)
    handler = _interrupt_once()
    for number in stops:
        signal.signal(number, handler)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    try:
        return command()
    finally:
        finished[0] = 1


def _wait(child: int, slate: mmap.mmap, stops: list[int]) -> tuple[int, bytes, str]:
    """Return the child's status, and the plugin to blame with the reason."""
    received: dict[int, float] = {}

    def on_signal(number: int, _frame: object) -> None:
        is_tick, now = number == signal.SIGALRM, time.monotonic()
        if not is_tick or 0 < min(received.values(), default=_SLATE.unpack(slate[:])[0]) < now:
            received.setdefault(number, now + GRACE)
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL if is_tick else number)

    previous = {number: signal.signal(number, on_signal) for number in (signal.SIGALRM, *stops)}
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.setitimer(signal.ITIMER_REAL, 0)
    for number, handler in previous.items():
        signal.signal(number, handler)
    name = _SLATE.unpack(slate[:])[1].rstrip(b"\0")
    for number in received.keys() - {signal.SIGALRM}:
        return -number, b"", ""
    # A kill from outside, as when memory runs out, is no plugin's doing.
    if status == -signal.SIGKILL and not received:
        return status, b"", ""
    if received:
        return status, name, "gave no answer in time, and had to be killed (see --timeout)"
    how = f"status {status}" if status >= 0 else signal.Signals(-status).name
    return status, name, f"ended the whole process ({how})"


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE)
    os.kill(os.getpid(), signal.SIGKILL)


def _interrupt_once() -> Callable[[int, object], None]:
    """A signal may come from both its sender and the parent. The second must not stop clean-up."""
    last = -1.0

    def handler(_number: int, _frame: object) -> None:
        nonlocal last
        if time.monotonic() > last + 1:
            last = time.monotonic()
            raise KeyboardInterrupt

    return handler


def _encoded(name: str) -> bytes:
    return name.encode(errors="replace")[: _SLATE.size - 8]
