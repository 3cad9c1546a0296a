"""Hash everything that a plugin's answers can depend on, or find that this cannot be known.

The walk follows live objects: code, defaults, closures, the globals that the code names, classes
and local modules. Installed libraries are known by name, and by what is installed.
"""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import inspect
import re
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import splitbench
from splitbench.contract.methodology import Methodology

#: Names by which code reaches what the walk cannot see: files, the environment, the clock.
_OUTSIDE = re.compile(
    r"(load|read|scan_)\w*|genfromtxt|from_?file|memmap|exists|is_?(file|dir)|(list|iter|scan)dir"
    r"|r?glob|stat|environb?|getenv|argv|input|eval|exec|globals|__import__|import_module|modules"
    r"|connect|sql|urlopen|system|[pP]open|now|today|time"
)
_NETWORK = {"socket", "subprocess", "urllib", "http", "requests", "httpx", "duckdb", "sqlite3"}
#: Libraries that threads can share, but for the names that reach their global state.
_SHAREABLE = {"builtins", "math", "functools", "itertools", "numpy", "scipy", "splitbench"}
_SHARED_STATE = re.compile("random|seed|rvs")
_WRITING = {"w", "a", "x", "wb", "ab", "xb", "wt", "at"}
_ATOMS = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes)
_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__splitbench__", "__annotations__"}
_BOOKKEEPING |= {"__doc__", "_abc_impl", "__slotnames__", "__firstlineno__"}
_CORE = ("contract", "tables", "corpus", "reduction", "splitting")


@attrs.frozen
class Fingerprint:
    """What the walk found.

    Attributes
    ----------
    digest
        The plugin's hash, or None if it cannot be known.
    modules
        Those of its own that a worker may not have.
    shareable
        Whether its code names nothing that two threads could disturb for each other.
    """

    digest: str | None
    modules: tuple[types.ModuleType, ...]
    shareable: bool


def fingerprint(reducer: Methodology) -> Fingerprint:
    walk = _Walk(own=reducer.target.__module__.partition(".")[0])
    try:
        walk.add((reducer.kind, reducer.level, dict(reducer.parameters), reducer.target))
    except RecursionError:
        walk.known = False
    modules = tuple(module for module in walk.modules if not _is_installed(module.__name__))
    digest = walk.running.hexdigest() if walk.known else None
    return Fingerprint(digest, modules, walk.known and walk.shareable)


@functools.cache
def core_version() -> str:
    """A hash of the part of splitbench that reduces experiments."""
    root = Path(splitbench.__file__).parent
    files = [
        root / "storage/keys.py",
        *(file for part in _CORE for file in (root / part).rglob("*.py")),
    ]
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
    def __init__(self, own: str) -> None:
        self.own = own
        self.running = hashlib.sha256()
        self.known = self.shareable = True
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
            self._note_library(name[0])
            self.known &= not _OUTSIDE.fullmatch(name[1])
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
            self._note_library(module.__name__)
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
        opened = written = 0
        for step in _instructions(code):
            name = step.argval
            if step.opname == "LOAD_CONST":
                written += name in _WRITING
            elif step.opname == "IMPORT_NAME":
                # What a module of one's own holds is not known before it is imported.
                self.known &= self._is_library(name)
                self._note_library(name)
            elif step.opname.startswith("STORE"):
                self.shareable &= step.opname != "STORE_GLOBAL"
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in namespace:
                self.add(namespace[name])
            elif step.opcode in dis.hasname and step.opname.startswith(("LOAD", "IMPORT")):
                opened += name == "open"
                self.known &= not _OUTSIDE.fullmatch(name)
                self.shareable &= not _SHARED_STATE.search(name)
        self.known &= opened <= written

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
        return name.partition(".")[0] != self.own and _is_installed(name)

    def _note_library(self, name: str) -> None:
        top = name.partition(".")[0]
        self.known &= top not in _NETWORK
        self.shareable &= top in _SHAREABLE and not _SHARED_STATE.search(name)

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
