"""Where jobs run: threads, processes or a Dask cluster, in the shape of ``concurrent.futures``."""

import abc
import contextlib
import multiprocessing
import os
import signal
import sys
import types
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Methodology
from splitbench.reduction.fingerprints import Fingerprint
from splitbench.reduction.jobs import Unsendable

#: Seconds for which idle processes wait for another run, and for which a scheduler is awaited.
_IDLE_SECONDS = 30
_CONNECT_SECONDS = 10


class Promise(Protocol):
    def result(self, timeout: float | None = None) -> Any: ...
    def cancel(self) -> object: ...
    def done(self) -> bool: ...


class Pool(abc.ABC):
    """Workers."""

    #: What ``Promise.result`` raises if its worker died.
    deaths: tuple[type[BaseException], ...]
    #: Whether the workers are this run's own, to be ended if need be.
    is_local: bool

    @property
    @abc.abstractmethod
    def workers(self) -> int: ...

    @abc.abstractmethod
    def submit(self, function: Callable[..., Any], *args: Any) -> Promise: ...

    @abc.abstractmethod
    def close(self, abandon: bool) -> None: ...

    def is_ready(self) -> bool:
        return True

    def wait_for(self, promise: Promise) -> Any:
        return promise.result()

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        for promise in [self.submit(function, item) for item in items]:
            yield self.wait_for(promise)


class Threads(Pool):
    """Threads, which cost nothing to start, and help as far as NumPy does the work."""

    deaths = ()
    is_local = True

    def __init__(self, count: int) -> None:
        self._count, self._executor = count, ThreadPoolExecutor(count)

    @property
    def workers(self) -> int:
        return self._count

    def submit(self, function: Callable[..., Any], *args: Any) -> Promise:
        return self._executor.submit(function, *args)

    def close(self, abandon: bool) -> None:
        self._executor.shutdown(wait=not abandon, cancel_futures=True)


class Processes(Pool):
    """Local processes. They linger for a while, to serve another run of the same code."""

    deaths = (BrokenExecutor,)
    is_local = True

    def __init__(self, count: int, codes: Iterable[str | None]) -> None:
        self._count = count
        self._identity = repr([[code or uuid.uuid4() for code in codes], sys.path, Path.cwd()])
        if multiprocessing.current_process().daemon:
            raise Unsendable("a daemon process cannot start others")
        try:
            self._executor = self._start()
            self._started = self.submit(int)
        except (OSError, NotImplementedError) as error:
            raise Unsendable(f"this machine cannot start processes: {error}") from error

    @property
    def workers(self) -> int:
        return self._count

    def submit(self, function: Callable[..., Any], *args: Any) -> Promise:
        try:
            promise: Promise = self._executor.submit(function, *args)
        except BrokenExecutor:
            self._executor = self._start()
            promise = self._executor.submit(function, *args)
        return promise

    def is_ready(self) -> bool:
        return self._started.done()

    def close(self, abandon: bool) -> None:
        if abandon or not self.is_ready():
            self._executor.shutdown(kill_workers=True)

    def _start(self) -> Any:
        import loky

        one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        return loky.get_reusable_executor(
            self._count,
            timeout=_IDLE_SECONDS,
            initializer=_become_worker,
            initargs=(self._identity,),
            env=one_thread,
        )


def _become_worker(_identity: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run that started it answers Ctrl-C
    os.dup2(2, 1)


class Cluster(Pool):
    """The workers of a Dask scheduler, which reruns the jobs of any that it loses."""

    is_local = False

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install distributed.") from None
        self.deaths = (distributed.KilledWorker,)
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}: {error}. Give its address as "
                "tcp://HOST:PORT."
            ) from error
        self._address, self._threads = address, 0

    @property
    def workers(self) -> int:
        self._threads = self._threads or sum(self._client.nthreads().values())
        return int(self._threads) or 1

    def submit(self, function: Callable[..., Any], *args: Any) -> Promise:
        promise: Promise = self._client.submit(
            _Call(function, args), key=f"splitbench-{uuid.uuid4()}"
        )
        return promise

    def wait_for(self, promise: Promise) -> Any:
        told = False
        while not promise.done():
            with contextlib.suppress(TimeoutError):
                return promise.result(_CONNECT_SECONDS)
            self._threads = sum(self._client.nthreads().values())
            if not (self._threads or told):
                told = True
                print(f"Waiting for workers to join {self._address}.", file=sys.stderr)
        return promise.result()

    def close(self, abandon: bool) -> None:
        self._client.close()


class _Call:
    """Hides arguments from Dask, which would search them for tasks."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args

    def __call__(self) -> Any:
        return self.function(*self.args)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pickled(
    reducers: Mapping[str, Methodology], prints: Mapping[str, Fingerprint]
) -> dict[str, bytes]:
    """Pickle each reducer together with the local code that it uses, as that code is now."""
    import cloudpickle

    payloads = {}
    for label, reducer in reducers.items():
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [
            m for m in prints[label].modules if _is_importable(m) and m.__name__ not in registered
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            payloads[label] = cloudpickle.dumps(reducer)
        except Exception as error:
            raise Unsendable(f"{label} cannot be sent to a worker: {error}") from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return payloads


def _is_importable(module: types.ModuleType) -> bool:
    return sys.modules.get(module.__name__) is module
