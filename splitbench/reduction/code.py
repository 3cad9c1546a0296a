"""A plugin's code and the values that it names: hashed for the cache, and pickled for workers.

The walk follows live objects: code, defaults, closures, the globals that the code names, classes
and local modules. Installed libraries are known by name, and by what is installed. What the code
reads as it runs cannot be seen, which is why only plugins that declare themselves pure are cached.
"""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import types
import uuid
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

import splitbench
from splitbench.execution.executors import Unsendable
from splitbench.reduction.chains import Reducer

_ATOMS = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes)
_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__splitbench__", "__annotations__"}
_BOOKKEEPING |= {"__doc__", "_abc_impl", "__slotnames__", "__firstlineno__"}
_CORE = ("contract", "tables", "corpus", "reduction", "splitting", "storage")


@attrs.frozen
class Code:
    """What the walk found.

    Attributes
    ----------
    digest
        The plugin's hash, or None if its answers may depend on more than the walk saw.
    identity
        Equal only where a worker that has loaded one plugin can run the other.
    modules
        Those of its own that a worker may not have.
    """

    digest: str | None
    identity: str
    modules: tuple[types.ModuleType, ...]

    @classmethod
    def of(cls, reducer: Reducer) -> Self:
        walk = _Walk(own={step.target.__module__.partition(".")[0] for step in reducer.steps})
        try:
            for step in reducer.steps:
                walk.add((step.kind, step.level, step.random, dict(step.parameters), step.target))
        except RecursionError:
            walk.known = False
        own = (m for m in walk.modules if sys.modules.get(m.__name__) is m)
        identity = walk.running.hexdigest() if walk.known else uuid.uuid4().hex
        digest = identity if walk.known and reducer.pure else None
        return cls(digest, identity, tuple(m for m in own if not _is_installed(m.__name__)))

    def pickled(self, reducer: Reducer) -> bytes:
        """Pickle a reducer together with the local code that it uses, as that code is now."""
        import cloudpickle

        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in self.modules if module.__name__ not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(reducer))
        except Exception as error:
            raise Unsendable(f"{reducer.label} cannot be sent to a worker: {error}") from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


@functools.cache
def core_version() -> str:
    """A hash of the part of splitbench that reduces experiments."""
    root = Path(splitbench.__file__).parent
    files = [file for part in _CORE for file in (root / part).rglob("*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


@functools.cache
def libraries_version() -> str:
    """A hash that changes when anything is installed, even under the version it had."""
    installed = sorted(
        (entry.name, entry.stat().st_mtime_ns)
        for folder in sys.path
        for entry in Path(folder).glob("*.*-info")
    )
    return hashlib.sha256(repr((sys.version, installed)).encode()).hexdigest()


def _is_installed(name: str) -> bool:
    top = name.partition(".")[0]
    if top in ("splitbench", *sys.builtin_module_names):
        return True
    if module := sys.modules.get(top):
        found = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    else:
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
        found = (spec and spec.origin) or ""
    return top != "__main__" and _is_library_path(found)


@functools.cache
def _is_library_path(path: str) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)
    return (
        in_packages or path == "frozen" or Path(path).is_relative_to(sysconfig.get_path("stdlib"))
    )


class _Walk:
    def __init__(self, own: set[str]) -> None:
        self.own = own
        self.running = hashlib.sha256()
        self.known = True
        self.modules: dict[types.ModuleType, None] = {}
        self._seen: dict[int, tuple[int, object]] = {}

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind in _ATOMS:
            self._say(value)
        elif kind is tuple:
            self._add_all("tuple", value)
        elif id(value) in self._seen:
            self._say(("again", self._seen[id(value)][0]))
        else:
            self._seen[id(value)] = (len(self._seen), value)
            self._add_object(value, kind)

    def _add_object(self, value: Any, kind: type) -> None:
        if kind is list:
            self._add_all("list", value)
        elif kind in (dict, types.MappingProxyType):
            self._add_all("dict", list(value.items()))
        elif kind in (set, frozenset):
            self._add_all("set", sorted(value, key=repr))
        elif kind is np.ndarray and not value.dtype.hasobject:
            self._say((value.dtype.descr, value.shape, hashlib.sha256(value.tobytes()).digest()))
        elif isinstance(value, types.ModuleType):
            self._add_module(value)
        elif name := self._library_name(value):
            self._say(name)
        elif kind is types.FunctionType:
            self._add_function(value)
        elif inspect.isclass(value):
            self._note_module(value.__module__)
            self.add((value.__name__, value.__bases__, _own_items(value)))
        elif kind in (staticmethod, classmethod):
            self.add((kind, value.__func__))
        elif kind is property:
            self.add((value.fget, value.fset))
        elif kind is functools.cached_property:
            self.add(value.func)
        elif hasattr(kind, "cache_info"):
            self.add(value.__wrapped__)
        elif kind not in (types.MemberDescriptorType, types.GetSetDescriptorType):
            self._add_state(value, kind)

    def _add_state(self, value: Any, kind: type) -> None:
        """Describe any other object as pickle would."""
        try:
            custom = copyreg.dispatch_table.get(kind)
            parts = custom(value) if custom else value.__reduce_ex__(4)
        except Exception:
            self.known = False
            return
        if isinstance(parts, str):
            self.known &= isinstance(value, np.ufunc)
            self._say(parts)
        else:
            self.add((*parts[:3], *(list(items or ()) for items in parts[3:5])))

    def _add_module(self, module: types.ModuleType) -> None:
        if self._is_library(module.__name__):
            self._say(module.__name__)
        else:
            self.modules[module] = None
            self.add(tuple(item for item in vars(module).items() if not item[0].startswith("__")))

    def _add_function(self, function: types.FunctionType) -> None:
        self._note_module(function.__module__)
        cells = [c.cell_contents for c in function.__closure__ or () if c != types.CellType()]
        self.add((function.__defaults__, function.__kwdefaults__, cells, _own_items(function)))
        self._add_code(function.__code__, function.__globals__)

    def _add_code(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        shape = (code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames)
        self._say((code.co_code, code.co_exceptiontable, code.co_names, shape))
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                self._add_code(constant, namespace)
            else:
                self.add(constant)
        for step in _instructions(code):
            name = step.argval
            if step.opname == "IMPORT_NAME":
                # What a module of one's own holds is not known before it is imported.
                self.known &= self._is_library(name)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in namespace:
                self.add(namespace[name])

    def _library_name(self, value: Any) -> tuple[str, str] | None:
        """Return where a library keeps this very function or class, if one does."""
        if not callable(value):
            return None
        module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        if not (isinstance(module, str) and isinstance(name, str) and self._is_library(module)):
            return None
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, part, None)
        return (module, name) if found is value else None

    def _is_library(self, name: str) -> bool:
        return name.partition(".")[0] not in self.own and _is_installed(name)

    def _note_module(self, name: str | None) -> None:
        if name in sys.modules and name != "__main__":
            self.modules[sys.modules[name]] = None

    def _add_all(self, kind: str, values: Any) -> None:
        self._say((kind, len(values)))
        for value in values:
            self.add(value)

    def _say(self, value: object) -> None:
        self.running.update(ascii(value).encode() + b"\n")


@functools.lru_cache(maxsize=1024)
def _instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [s for s in dis.get_instructions(code) if isinstance(s.argval, str)]


def _own_items(value: object) -> tuple[tuple[str, Any], ...]:
    return tuple(item for item in vars(value).items() if item[0] not in _BOOKKEEPING)
