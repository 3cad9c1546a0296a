"""Start and end the program's process quickly: on a small corpus, that is most of its time."""

import contextlib
import gc
import importlib
import sys
import types
from collections.abc import Iterator

#: SciPy copies every name of NumPy, which would import these subpackages for nothing.
_SELDOM_USED = ("f2py", "testing")
_LIBRARIES = ("numpy.", "pandas.", "pyarrow.", "scipy.", "splitbench.")
#: Python empties the modules that are still held at exit, even where their contents form cycles.
_held: list[types.ModuleType] = []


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


@lasting_imports()
def import_libraries() -> None:
    """Import what every command that computes needs."""
    import numpy
    import pandas  # noqa: F401

    for name in _SELDOM_USED:
        vars(numpy).setdefault(name, _imported_on_use(f"numpy.{name}"))
    import scipy.special  # noqa: F401


def _imported_on_use(name: str) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module)["__getattr__"] = lambda part: getattr(importlib.import_module(name), part)
    return module


def abandon_libraries() -> None:
    """At exit, leave their objects to the system. Plugins' are finalised, so files are flushed."""
    gc.freeze()
    for name in [name for name in sys.modules if name.startswith(_LIBRARIES)]:
        del sys.modules[name]
    _held.extend(sys.modules.values())
