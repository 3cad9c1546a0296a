"""Where jobs run. Each place is a ``concurrent.futures.Executor``."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from splitbench.contract.errors import InputError
from splitbench.execution import deadlines

T = TypeVar("T")

#: Seconds for which idle processes wait for another run, and for which a scheduler is awaited.
_IDLE_SECONDS = 30
_CONNECT_SECONDS = 10
#: Without this, a new interpreter looks for modules such as ``random`` in the current folder.
_SAFE_PATH = "PYTHONSAFEPATH"


class Unsendable(Exception):
    """The work cannot be done in another process."""


class Workers(Executor):
    """An executor that says how many workers it has, and where.

    Attributes
    ----------
    shares_memory
        Whether jobs reach it without being pickled.
    is_local
        Whether the workers are this run's own, to be ended if need be.
    deaths
        What a future raises if its worker died.
    """

    count = 1
    shares_memory = True
    is_local = True
    deaths: tuple[type[BaseException], ...] = ()


class Inline(Workers):
    """The calling thread."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


class Threads(ThreadPoolExecutor, Workers):
    """Threads, which cost nothing to start, and help as far as NumPy does the work."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.count = count


class Processes(Workers):
    """Local processes. They linger for a while, to serve another run with the same ``code``."""

    shares_memory = False
    deaths = (BrokenExecutor,)

    def __init__(self, count: int, code: object) -> None:
        self.count, self._identity = count, repr([code, sys.path, Path.cwd()])
        if multiprocessing.current_process().daemon:
            raise Unsendable("a daemon process cannot start others")
        try:
            self._start()
        except (OSError, NotImplementedError) as error:
            raise Unsendable(f"this machine cannot start processes: {error}") from error

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        try:
            return self._pool.submit(fn, *args, **kwargs)
        except BrokenExecutor:
            self._start()
            return self._pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if cancel_futures or not self.started.done():
            self._pool.shutdown(kill_workers=True)  # type: ignore[call-arg]

    def _start(self) -> None:
        import loky

        limits = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        with _safe_path():  # loky's resource trackers take no ``env``
            self._pool: Executor = loky.get_reusable_executor(
                self.count,
                timeout=_IDLE_SECONDS,
                initializer=_become_worker,
                initargs=(os.getpid(), self._identity),
                env={**limits, _SAFE_PATH: "1"},
            )
            self.started = self._pool.submit(int)


@contextlib.contextmanager
def _safe_path() -> Iterator[None]:
    was_set = _SAFE_PATH in os.environ
    os.environ.setdefault(_SAFE_PATH, "1")
    try:
        yield
    finally:
        if not was_set:
            del os.environ[_SAFE_PATH]


def _become_worker(parent: int, _identity: str) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run that started it answers Ctrl-C
    os.dup2(2, 1)
    del os.environ[_SAFE_PATH]
    deadlines.become_expendable()
    if os.name == "posix":
        threading.Thread(target=end_with_parent, daemon=True).start()


class Cluster(Workers):
    """The workers of a Dask scheduler, which reruns the jobs of any that it loses."""

    shares_memory = is_local = False

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install distributed.") from None
        self.deaths, self._address = (distributed.KilledWorker,), address
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}: {error}. Give its address as "
                "tcp://HOST:PORT."
            ) from error
        self._pool: Executor = self._client.get_executor(pure=False)
        self._closed = threading.Event()
        threading.Thread(target=self._count_workers, daemon=True).start()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        # A partial hides the arguments from Dask, which would search them for tasks.
        return self._pool.submit(functools.partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closed.set()
        self._client.close()

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        lost = isinstance(error, CancelledError) or self._client.status != "running"
        self.shutdown()
        if lost and isinstance(error, Exception):
            raise InputError(
                f"Lost the Dask scheduler at {self._address}. Run again once it is back."
            ) from error

    def _count_workers(self) -> None:
        threads = 1
        with contextlib.suppress(Exception):  # the run itself reports a lost scheduler
            while not self._closed.is_set():
                before, threads = threads, sum(self._client.nthreads().values())
                self.count = threads or 1
                if before and not threads:
                    print(f"Waiting for workers to join {self._address}.", file=sys.stderr)
                self._closed.wait(_CONNECT_SECONDS)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
