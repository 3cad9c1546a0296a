"""Find plugins through entry points and plugin files. A broken one never stops the rest."""

import functools
import hashlib
import inspect
import os
import sys
import types
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import attrs
import pluggy
from packaging.utils import canonicalize_name

from splitbench import hookspecs
from splitbench.contract.errors import InputError, NotApplicable, PluginError, unknown_name
from splitbench.contract.formats import ReportFormat
from splitbench.contract.layouts import TableLayout
from splitbench.contract.methodology import Methodology
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.plugin import Origin, Plugin, contract_of, is_marked
from splitbench.contract.protocol import Protocol
from splitbench.execution import guard
from splitbench.loading import specs

P = TypeVar("P", bound=Plugin)
PluginFiles: TypeAlias = Iterable[str | os.PathLike[str]]
_Marked: TypeAlias = tuple[tuple[str, Any], ...]

KINDS: dict[type[Plugin], tuple[str, str]] = {
    Methodology: ("methodology", "splitbench_methodologies"),
    PerformanceFunction: ("performance function", "splitbench_performance_functions"),
    Protocol: ("protocol", "splitbench_protocols"),
    ReportFormat: ("report format", "splitbench_formats"),
    TableLayout: ("table layout", "splitbench_layouts"),
}
_INSTALL = "Install the package that provides it, or load its file with --plugin FILE.py."
#: Why each source, in the state that it had, ran out of time.
_overdue: dict[tuple[str, int | None], str] = {}


@attrs.frozen
class Catalog:
    """The plugins that loaded, and a sentence for each problem met on the way."""

    plugins: tuple[Plugin, ...]
    load_problems: tuple[str, ...] = ()
    #: Installed plugins whose module was also given as a file. Only a qualified name finds them.
    hidden: tuple[Plugin, ...] = ()

    @property
    def methodologies(self) -> Mapping[str, Methodology]:
        return self.of_kind(Methodology)

    @property
    def protocols(self) -> Mapping[str, Protocol]:
        return self.of_kind(Protocol)

    @property
    def problems(self) -> tuple[str, ...]:
        groups = (group for kind in KINDS for group in self._by_name(kind).values())
        return (*self.load_problems, *(_clash(group) for group in groups if len(group) > 1))

    def of_kind(self, kind: type[P]) -> dict[str, P]:
        """Plugins by name. Those that share a name go by ``distribution/name``."""
        return {
            plugin.name if len(group) == 1 else plugin.qualified_name: plugin
            for _, group in sorted(self._by_name(kind).items())
            for plugin in group
        }

    def find(self, kind: type[P], name: str, prefer: str | None = None) -> P:
        """Return the plugin of this name; of several, the one from the distribution ``prefer``."""
        source, _, bare = name.rpartition("/")
        group = self._by_name(kind).get(bare, [])
        group += [p for p in self.hidden if source and isinstance(p, kind) and p.name == bare]
        wanted = canonicalize_name(source or prefer or "")
        chosen = [p for p in group if canonicalize_name(p.origin.distribution) == wanted]
        if not source:
            chosen = chosen or group
        if len(chosen) > 1:
            raise InputError(_clash(chosen))
        if not chosen:
            advice = " ".join([_INSTALL, *self.load_problems])
            raise unknown_name(KINDS[kind][0], name, self.of_kind(kind), advice)
        return chosen[0]

    def resolve(self, kind: type[P], choice: object) -> P:
        """Return the plugin for ``"name:key=value"``, or for a marked function or class."""
        if not isinstance(choice, str):
            plugin = contract_of(choice)
            if not isinstance(plugin, kind):
                raise InputError(f"{plugin.name} is not a {KINDS[kind][0]}.")
            return plugin
        (name, parameters), *more = specs.parse(choice)
        if more:
            raise InputError(f"{choice!r} is a chain, where one {KINDS[kind][0]} is needed.")
        return self.find(kind, name).with_parameters(parameters)

    def including(self, marked: Iterable[object]) -> "Catalog":
        """Add functions and classes that the caller holds, so that text can name them too."""
        given = {(type(p), p.name): p for p in map(contract_of, marked)}
        kept = [p for p in self.plugins if given.get((type(p), p.name), p).target is p.target]
        known = {p.target for p in kept}
        added = [attrs.evolve(p, parameters={}) for p in given.values() if p.target not in known]
        return attrs.evolve(self, plugins=(*kept, *added))

    def _by_name(self, kind: type[P]) -> dict[str, list[P]]:
        groups = defaultdict(list)
        for plugin in self.plugins:
            if isinstance(plugin, kind):
                groups[plugin.name].append(plugin)
        return groups


def discover(plugin_files: PluginFiles = (), timeout: float | None = None) -> Catalog:
    """Load every entry point of the group ``splitbench``, and then ``plugin_files``.

    ``timeout`` limits each import but ours. Without one, what was overdue is not awaited again.
    """
    sources: list[tuple[str, Origin, Callable[[], object]]] = []
    sources += _installed(_path_state())
    files = [plugin_files] if isinstance(plugin_files, str | os.PathLike) else plugin_files
    for path in {Path(file).resolve(): Path(file) for file in files}.values():
        if not path.is_file():
            raise InputError(f"The plugin file {path} does not exist.")
        sources.append((str(path), Origin(path.name), functools.partial(_import_file, path)))

    found: dict[object, Plugin] = {}
    problems = []
    with guard.prints_to_stderr():
        for name, origin, load in sources:
            attempt = name, _modified(name)
            limit = guard.DEFAULT_TIMEOUT if timeout is None or _is_ours(origin) else timeout
            try:
                if timeout is None and attempt in _overdue:
                    raise guard.Overdue(_overdue[attempt])
                _overdue.pop(attempt, None)
                offered = guard.call_named(name, functools.partial(_offered_by, load, name), limit)
            except (PluginError, InputError, NotApplicable) as error:
                problems.append(f"The plugin {name} failed to load: {error}")
                if isinstance(error, guard.Overdue):
                    _overdue[attempt] = str(error)
                continue
            for plugin in offered:
                key = (plugin.name, plugin.target)
                found.setdefault(key, attrs.evolve(plugin, origin=origin))
    given = {_definition(p) for p in found.values() if not p.origin.version}
    hidden = [p for p in found.values() if given and p.origin.version and _definition(p) in given]
    shown = tuple(plugin for plugin in found.values() if plugin not in hidden)
    return Catalog(shown, tuple(problems), tuple(hidden))


def _is_ours(origin: Origin) -> bool:
    return origin.distribution == "splitbench"


def _modified(name: str) -> int | None:
    return Path(name).stat().st_mtime_ns if os.path.isfile(name) else None  # noqa: PTH113


def _definition(plugin: Plugin) -> tuple[object, ...]:
    """What a plugin has in common with itself in another copy of its module."""
    file = Path(getattr(sys.modules.get(plugin.target.__module__), "__file__", None) or "")
    return type(plugin), plugin.name, file.parent.name if file.stem == "__init__" else file.stem


def each(
    kind: type[P],
    ours: types.ModuleType,
    plugin_files: PluginFiles = (),
    catalog: Catalog | None = None,
) -> Iterator[P]:
    """Yield what the hooks of a core module offer, then what other plugins do.

    Those are imported only if the caller reads on, so the usual case waits for none of them.
    """
    own = _offered_by(lambda: ours, ours.__name__)
    yield from (attrs.evolve(p, origin=Origin("splitbench")) for p in own if isinstance(p, kind))
    yield from (catalog or discover(plugin_files)).of_kind(kind).values()


def _offered_by(load: Callable[[], object], name: str) -> list[Plugin]:
    module = load()
    if is_marked(module):
        return [contract_of(module)]
    if not (implementations := _implementations(_marked_part(module, "impl"), name)):
        return _defined_in(module)
    offered: list[Plugin] = []
    for kind, function in implementations:
        noun, hook = KINDS[kind]
        answer = function()
        if not isinstance(answer, list | tuple):
            raise PluginError(f"{hook} must return a list, and returned {answer!r}.")
        for plugin in map(contract_of, answer):
            if not isinstance(plugin, kind):
                raise PluginError(f"{hook} returned {plugin.name}, which is not a {noun}.")
            offered.append(plugin)
    return offered


@functools.lru_cache(maxsize=64)
def _implementations(marked: _Marked, name: str) -> list[tuple[type[Plugin], Callable[[], object]]]:
    """Validate some hooks, with a manager of their own so that a failure spares the others."""
    manager = pluggy.PluginManager(hookspecs.GROUP)
    manager.add_hookspecs(_module_of(_marked_part(hookspecs, "spec")))
    try:
        manager.register(_module_of(marked), name)
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        hooks = ", ".join(hook for _, hook in KINDS.values())
        raise PluginError(f"{error}. The hooks are {hooks}, and take no arguments.") from error
    callers = ((kind, getattr(manager.hook, hook)) for kind, (_, hook) in KINDS.items())
    return [(kind, own.function) for kind, caller in callers for own in caller.get_hookimpls()]


def _marked_part(holder: Any, mark: str) -> _Marked:
    """An object's hooks alone: pluggy would take a millisecond to look through the rest."""
    members = vars(holder).items() if inspect.ismodule(holder) else inspect.getmembers(holder)
    mark = f"{hookspecs.GROUP}_{mark}"
    return tuple((k, v) for k, v in members if mark in getattr(v, "__dict__", ()))


def _module_of(marked: _Marked) -> Any:
    module = types.ModuleType("hooks")
    vars(module).update(marked, __dir__=dict(marked).keys)
    return module


def _defined_in(module: Any) -> list[Plugin]:
    """A module without hooks offers what it defines."""
    marked = [contract_of(item) for item in vars(module).values() if is_marked(item)]
    own = [plugin for plugin in marked if plugin.target.__module__ == module.__name__]
    if not own:
        raise PluginError("it has no @splitbench.hookimpl and defines nothing that is marked.")
    return own


def _import_file(path: Path) -> types.ModuleType:
    """Compile from source: cached bytecode can outlive an edit made within the same second."""
    full = path.resolve()
    name = f"splitbench_file_{hashlib.sha256(bytes(full)).hexdigest()[:12]}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(full)
    if str(full.parent) not in sys.path:
        sys.path.append(str(full.parent))  # so that it can import the files beside it
    exec(compile(full.read_bytes(), str(full), "exec", dont_inherit=True), vars(module))
    return module


def _path_state() -> tuple[tuple[str, int], ...]:
    """Changes whenever a distribution is installed or removed."""
    return tuple(
        (entry, Path(entry).stat().st_mtime_ns) for entry in sys.path if Path(entry).exists()
    )


@functools.lru_cache(maxsize=1)
def _installed(_state: object) -> list[tuple[str, Origin, Callable[[], object]]]:
    # A distribution parses its metadata anew for each question, so ask each once.
    origin_of = functools.cache(lambda dist: Origin(dist.name, dist.version) if dist else Origin())
    points = metadata.entry_points(group=hookspecs.GROUP)
    found = [(f"{p.name!r} of {origin_of(p.dist)}", origin_of(p.dist), p.load) for p in points]
    return sorted(found, key=lambda source: source[0])


def _clash(group: list[P]) -> str:
    origins = " and ".join(str(plugin.origin) for plugin in group)
    choices = " or ".join(plugin.qualified_name for plugin in group)
    return f"The name {group[0].name!r} is used by {origins}. Rename one, or write {choices}."
