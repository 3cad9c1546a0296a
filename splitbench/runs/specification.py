"""One description of a run, from a registry and the caller's choices. It loads no plugin."""

import os
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs

from splitbench.contract.errors import InputError
from splitbench.corpus.options import DEMO, ReadOptions
from splitbench.corpus.reading import read
from splitbench.options.fields import RUNNING, Topic, checked, options_of
from splitbench.runs.registry import FILE_NAME, CorpusChoice, Registry
from splitbench.runs.settings import Settings, options_about
from splitbench.storage.urls import is_path

if TYPE_CHECKING:
    from splitbench.corpus.corpus import Corpus
    from splitbench.loading.discovery import Catalog


def as_list(choice: Any) -> list[Any]:
    """Return one choice, several or None as a list."""
    several = isinstance(choice, list | tuple | range | Set | Iterator | ValuesView)
    return list(choice) if several else [] if choice is None else [choice]


@attrs.frozen(eq=False, kw_only=True)
class Choices:
    """What the caller asked for. ``options`` holds only those that were given, checked."""

    registry: str | os.PathLike[str] | None = None
    methodologies: list[Any] = attrs.field(default=None, converter=as_list)
    performance: list[Any] = attrs.field(default=None, converter=as_list)
    baseline: list[Any] = attrs.field(default=None, converter=as_list)
    plugins: list[Any] = attrs.field(default=None, converter=as_list)
    options: Mapping[str, Any] = attrs.field(factory=dict)

    @classmethod
    def of(cls, keywords: Mapping[str, Any], topics: Sequence[Topic] = RUNNING) -> Self:
        """Sort the keywords of a call, which takes the options of ``topics``."""
        rest = dict(keywords)
        own = {k: rest.pop(k) for k in attrs.fields_dict(cls) if k in rest and k != "options"}
        return cls(**own, options=checked(rest, options_about(*topics), "option"))

    @property
    def plugin_files(self) -> list[str]:
        return [os.fspath(item) for item in self.plugins if isinstance(item, str | os.PathLike)]

    @property
    def objects(self) -> list[Any]:
        """The marked functions and classes among the choices."""
        named = (*self.plugins, *self.methodologies, *self.baseline, *self.performance)
        return [item for item in named if not isinstance(item, str | os.PathLike)]


@attrs.frozen(eq=False, kw_only=True)
class CorpusSpecification:
    """Where one corpus is, and every option with which it is read and run."""

    name: str | None
    source: Any
    reading: ReadOptions
    settings: Settings

    @classmethod
    def layered(cls, name: str | None, source: Any, *layers: Mapping[str, Any]) -> Self:
        """Lay checked options over one another, the last on top. Columns add up by role."""
        merged: dict[str, Any] = {}
        for layer in ({k: v for k, v in each.items() if v is not None} for each in layers):
            for either in (("draws", "nodes"), ("table", "query")):
                if layer.keys() & either:
                    merged |= dict.fromkeys(either)
            merged |= {**layer, "columns": merged.get("columns", {}) | layer.get("columns", {})}
        settings = Settings(
            **{key: merged.pop(key) for key in options_of(Settings) & merged.keys()}
        )
        return cls(name=name, source=source, reading=ReadOptions(**merged), settings=settings)

    def read(self, catalog: "Catalog | None" = None) -> "Corpus":
        reading = self.reading
        if self.settings.reward and reading.metric:
            reading = attrs.evolve(reading, metric=(self.settings.reward, *reading.metric))
        corpus = read(self.source, reading, catalog)
        return attrs.evolve(corpus, name=self.name) if self.name else corpus


@attrs.frozen(eq=False)
class Specification:
    """A run: the caller's choices, the registry that applies, and what they say of each corpus."""

    choices: Choices
    registry: Registry
    corpora: tuple[CorpusSpecification, ...]


def specify(
    corpus: Any,
    choices: Choices,
    defaults: Mapping[str, Any] | None = None,
    *,
    protocols: bool = False,
) -> Specification:
    """Describe a run. The caller's options override the registry's, and those ``defaults``.

    Where the run takes ``protocols``, a registry of those alone needs no corpus.
    """
    registry, listed = _corpora(one_or_many(corpus), choices.registry, protocols)
    corpora = (
        CorpusSpecification.layered(
            each.name, each.source, defaults or {}, registry.options, each.options, choices.options
        )
        for each in listed
    )
    return Specification(choices, registry, tuple(corpora))


def one_or_many(corpus: Any) -> Any:
    """Unwrap a list of one source, and return None for an empty one."""
    short = isinstance(corpus, list | tuple) and len(corpus) <= 1
    return next(iter(corpus), None) if short else corpus


def _corpora(
    corpus: Any, path: str | os.PathLike[str] | None, protocols: bool
) -> tuple[Registry, tuple[CorpusChoice, ...]]:
    """The registry in the current folder applies when no corpus is given, or one of its names."""
    is_word = isinstance(corpus, str) and corpus != DEMO and is_path(corpus)
    is_word = is_word and not Path(corpus).exists()
    if path is None and not ((corpus is None or is_word) and Path(FILE_NAME).exists()):
        if corpus is None:
            raise InputError(
                f"Name a corpus, or run in a folder that has a {FILE_NAME}. "
                "To try splitbench on simulated experiments, use the corpus demo."
            )
        return Registry(), (CorpusChoice(None, corpus),)
    from splitbench.runs.registry_file import read_registry

    registry = read_registry(path or FILE_NAME)
    if corpus is None:
        if not (registry.corpora or (protocols and registry.protocols)):
            raise InputError(
                f"{registry.path} names no corpus. Add [[corpora]] with a path, or name one."
            )
        return registry, registry.corpora
    if named := tuple(c for c in registry.corpora if isinstance(corpus, str) and c.name == corpus):
        return registry, named
    return Registry() if path is None else registry, (CorpusChoice(None, corpus),)
