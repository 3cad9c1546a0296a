"""Turn names, distributions, files and marked objects into the plugins to check."""

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from typing import Any

import attrs
from packaging.utils import canonicalize_name

from splitbench import hookspecs
from splitbench.contract.errors import InputError, unknown_name
from splitbench.contract.methodology import Methodology
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.plugin import Origin, Plugin, contract_of
from splitbench.contract.protocol import Protocol
from splitbench.loading import specs
from splitbench.loading.discovery import Catalog, discover
from splitbench.options.ranges import require, require_whole
from splitbench.runs.registry import Entry
from splitbench.runs.resolver import resolve_entry
from splitbench.scoring.pipeline import Pipeline
from splitbench.testing.performance import PerformanceSubject
from splitbench.testing.placeholders import configurations_of
from splitbench.testing.protocols import ProtocolSubject
from splitbench.testing.subject import DEFAULT_TIMEOUT, Outcome, Setup, Subject
from splitbench.testing.summaries import SummarySubject
from splitbench.testing.units import UnitSubject

_KINDS = (Methodology, PerformanceFunction, Protocol)
_MOST_METRICS = 20
_Choice = tuple[str, tuple[Any, ...]]


@attrs.frozen
class Selection:
    """What to check, a failure for each chosen source that did not load, and other problems."""

    subjects: tuple[Subject[Any], ...]
    unloaded: tuple[Outcome, ...]
    notes: tuple[str, ...]


def select(
    names: Sequence[Any],
    *,
    plugins: Any = (),
    context: Mapping[str, Any] | None = None,
    metrics: str | Sequence[str] = (),
    seed: int = 0,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Selection:
    """See ``verify`` for the parameters."""
    columns = {name: _listed(values) for name, values in (context or {}).items()}
    for name in (name for name, values in columns.items() if not values):
        raise InputError(f"The context column {name} needs at least one value.")
    require_whole("--seed", seed, 0)
    require("--timeout", timeout or 0, 0, 10**8)
    metrics = tuple(dict.fromkeys(_listed(metrics)))
    require_whole("The number of --metric", len(metrics), 0, _MOST_METRICS)
    setup = Setup(context=columns, metrics=metrics, seed=seed, timeout=timeout)
    files, wanted = _listed(plugins), [item for name in names for item in _listed(name)]
    if names and not wanted:
        raise InputError("The list of plugins to check is empty.")

    catalog, chosen = discover(files, timeout or 0), []
    problems = list(catalog.load_problems)
    if files and not wanted:
        installed = discover()
        sources = {os.path.basename(file) for file in files}  # noqa: PTH119
        chosen = [c for c in _everything(catalog) if c[1][0].origin.distribution in sources]
        problems = [problem for problem in problems if problem not in installed.load_problems]
    elif not wanted:
        chosen = list(_everything(catalog))
    else:
        chosen = [choice for name in wanted for choice in _choices(catalog, name)]
        origins = [origin for name in wanted if (origin := _distribution(name))]
        problems = [p for p in problems if any(f" of {origin} " in p for origin in origins)]

    subjects: dict[Any, Subject[Any]] = {}
    for label, steps in (part for choice in chosen for part in _parts(*choice)):
        key = (label, *(step.target for step in steps))
        subjects.setdefault(key, _subject(label, steps, setup))
    notes = tuple(problem for problem in catalog.problems if problem not in problems)
    return Selection(tuple(subjects.values()), tuple(map(_unloaded, problems)), notes)


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str) or not hasattr(given, "__iter__") or isinstance(given, type):
        return [] if given is None else [given]
    return list(given)


def _everything(catalog: Catalog) -> Iterator[_Choice]:
    for kind in _KINDS:
        yield from ((name, (plugin,)) for name, plugin in catalog.of_kind(kind).items())


def _choices(catalog: Catalog, name: Any) -> list[_Choice]:
    if not isinstance(name, str):
        plugin = contract_of(name)
        return [(plugin.label, (plugin,))]
    if origin := _distribution(name):
        return [c for c in _everything(catalog) if c[1][0].origin == origin]
    parsed = specs.parse(name)
    first = parsed[0][0].rpartition("/")[2]
    kinds = [
        k for k in _KINDS if any(isinstance(p, k) and p.name == first for p in catalog.plugins)
    ]
    if len(parsed) > 1:
        kinds = [Methodology]
    if not kinds:
        known = {p.name for p in catalog.plugins} | {p.origin.distribution for p in catalog.plugins}
        advice = ["Install its package, or load its file with --plugin FILE.py."]
        raise unknown_name(
            "plugin or distribution", name, known, " ".join([*advice, *catalog.load_problems])
        )
    return [resolve_entry(catalog, kind, Entry(methodology=name)) for kind in kinds]


def _distribution(name: Any) -> Origin | None:
    """The installed distribution of this name, if it offers plugins."""
    for point in metadata.entry_points(group=hookspecs.GROUP) if isinstance(name, str) else ():
        if point.dist and canonicalize_name(point.dist.name) == canonicalize_name(name):
            return Origin(point.dist.name, point.dist.version)
    return None


def _parts(label: str, steps: tuple[Any, ...]) -> list[_Choice]:
    """A step that reads units runs apart from the rest of its chain, and is checked so."""
    if len(steps) == 1 or not (reducing := Pipeline(label, steps).reducer):
        return [(label, steps)]
    parts = [*((step,) for step in reducing), steps[len(reducing) :]]
    return [("+".join(step.label for step in part), part) for part in parts if part]


def _subject(label: str, steps: tuple[Plugin, ...], setup: Setup) -> Subject[Any]:
    configurations, first = configurations_of(steps, setup), steps[0]
    if isinstance(first, Methodology):
        return (UnitSubject if first.reduces else SummarySubject)(label, configurations)
    return (ProtocolSubject if isinstance(first, Protocol) else PerformanceSubject)(
        label, configurations
    )


def _unloaded(problem: str) -> Outcome:
    source, _, cause = problem.removeprefix("The plugin ").partition(" failed to load: ")
    fix = "Make it import cleanly, and return its marked functions and classes from its hooks."
    return Outcome(source, "", "", "loads", "failed", cause.rstrip("."), fix)
