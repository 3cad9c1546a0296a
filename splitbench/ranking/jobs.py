"""Combine a registry and the caller's choices into one job for each corpus."""

import os
from collections.abc import Iterator, Mapping, Set, ValuesView
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.reading import read_corpus
from splitbench.loading.discovery import Catalog, discover
from splitbench.ranking.lineup import Lineup, line_up
from splitbench.ranking.settings import Settings
from splitbench.runs.registry import (
    DEMO,
    FILE_NAME,
    BoardChoice,
    CorpusChoice,
    Entry,
    Registry,
    read_registry,
)

if TYPE_CHECKING:
    from splitbench.corpus.units import UnitCorpus

_SETTINGS = attrs.fields_dict(Settings)


@attrs.frozen(eq=False, kw_only=True)
class Job:
    """A corpus that is not yet read, with who plays on it and how."""

    name: str | None
    source: Any
    reading: Mapping[str, Any]
    settings: Settings
    lineup: Lineup
    catalog: Catalog
    plugin_files: tuple[str, ...] = ()
    registry: Registry
    #: Whether the caller chose the methodologies, in place of the registry's entries.
    picked: bool = False

    def read(self) -> "Corpus | UnitCorpus":
        reading = dict(self.reading)
        if self.settings.reward and reading.get("metric"):
            metrics = [self.settings.reward, *map(str, as_list(reading["metric"]))]
            reading["metric"] = list(dict.fromkeys(metrics))
        corpus = read_corpus(self.source, **reading)
        return attrs.evolve(corpus, name=self.name) if self.name else corpus

    def describe(self, corpus: "Corpus | UnitCorpus") -> dict[str, Any]:
        """What a reader needs to run this job again."""
        sources = [s for s in as_list(self.source) if isinstance(s, str | os.PathLike)]
        origins = {plugin.origin for plugin in self.lineup.plugins}
        versions = {name: metadata.version(name) for name in ("splitbench", "numpy")}
        chosen = [label for label, p in self.lineup.players.items() if p.chosen]
        # Labels would lose what else a registry says of its entries, such as their owners.
        whole_league = bool(self.registry.entries) and not self.picked
        return {
            "corpus": corpus.name,
            "sources": [os.fspath(source) for source in sources],
            "registry": self.registry.path and os.fspath(self.registry.path),
            "plugins": self.plugin_files,
            "reading": corpus.options.to_dict(),
            "settings": self.settings.reproducible(),
            "methodologies": [] if whole_league else chosen,
            "versions": dict(
                sorted((versions | {o.distribution: o.version for o in origins}).items())
            ),
        }


def plan(
    corpus: Any = None,
    *,
    registry: str | os.PathLike[str] | None = None,
    methodologies: Any = None,
    performance: Any = None,
    baseline: Any = None,
    plugins: Any = None,
    **options: Any,
) -> list[Job]:
    """Return the jobs that ``leaderboard`` would run. Choices that are None are not made."""
    league, corpora = choose_corpora(corpus, registry)
    chosen, baselines, extra = as_list(methodologies), as_list(baseline), as_list(plugins)
    files = [item for item in extra if isinstance(item, str | os.PathLike)]
    named = [*extra, *chosen, *baselines, *as_list(performance)]
    catalog = discover(files).including(x for x in named if not isinstance(x, str | os.PathLike))

    by_name = {entry.name: entry for entry in league.entries if entry.name}
    entries = [(isinstance(m, str) and by_name.get(m)) or Entry(methodology=m) for m in chosen]
    boards = [
        next((board for board in league.boards if board.performance == p), BoardChoice(p))
        for p in as_list(performance)
    ]
    lineup = line_up(catalog, entries or league.entries, boards or league.boards, baselines)

    given = {key: value for key, value in options.items() if value is not None}
    known = [*_SETTINGS, *attrs.fields_dict(ReadOptions)]
    jobs = []
    for choice in corpora:
        for key in choice.options.keys() - known:
            raise unknown_name(f"key in {league.path}, for the corpus {choice.name}:", key, known)
        for key in given.keys() - known:
            raise unknown_name("option", key, known)
        stored = {**league.settings, **choice.options}
        if given.keys() & {"draws", "nodes"}:
            stored = {key: value for key, value in stored.items() if key not in ("draws", "nodes")}
        merged = stored | given
        if isinstance(stored.get("columns"), Mapping) and "columns" in given:
            merged["columns"] = {**stored["columns"], **given["columns"]}
        settings = Settings(**{key: merged.pop(key) for key in _SETTINGS if key in merged})
        picks_arms = any(
            p.chosen and p.pipeline.level == "experiment" for p in lineup.players.values()
        )
        if picks_arms or settings.reward is not None:
            settings = attrs.evolve(settings, per_experiment=True)
        jobs.append(
            Job(
                name=choice.name,
                source=choice.source,
                reading=merged,
                settings=settings,
                lineup=lineup,
                catalog=catalog,
                plugin_files=tuple(map(str, files)),
                registry=league,
                picked=bool(chosen),
            )
        )
    return jobs


def choose_corpora(
    corpus: Any, registry: str | os.PathLike[str] | None
) -> tuple[Registry, tuple[CorpusChoice, ...]]:
    """Return the registry that applies and the corpora to run.

    The registry in the current folder applies when no corpus is given, or one of its names is.
    """
    if isinstance(corpus, list | tuple) and len(corpus) <= 1:
        corpus = corpus[0] if corpus else None
    is_word = isinstance(corpus, str) and corpus != DEMO and not Path(corpus).exists()
    explicit = registry is not None
    if not explicit and not ((corpus is None or is_word) and Path(FILE_NAME).exists()):
        if corpus is None:
            raise InputError(
                f"Name a corpus, or run in a folder that has a {FILE_NAME}. "
                "To try splitbench on simulated experiments, use the corpus demo."
            )
        return Registry(), (CorpusChoice(None, corpus),)
    league = read_registry(registry or FILE_NAME)
    if corpus is None:
        if not league.corpora:
            raise InputError(
                f"{league.path} names no corpus. Add [[corpora]] with a path, or name one."
            )
        return league, league.corpora
    if named := tuple(c for c in league.corpora if isinstance(corpus, str) and c.name == corpus):
        return league, named
    return league if explicit else Registry(), (CorpusChoice(None, corpus),)


def as_list(choice: Any) -> list[Any]:
    if choice is None:
        return []
    return (
        list(choice) if isinstance(choice, list | tuple | Set | Iterator | ValuesView) else [choice]
    )
