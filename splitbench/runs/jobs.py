"""A specification with its names resolved: one job for each corpus."""

import functools
import os
from collections.abc import Iterator
from importlib import metadata
from typing import TYPE_CHECKING, Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.execution.guard import DEFAULT_TIMEOUT
from splitbench.loading.discovery import Catalog, discover
from splitbench.runs.lineup import Lineup, line_up, scorer_for
from splitbench.runs.registry import BoardChoice, Entry, Registry
from splitbench.runs.resolver import FIRST_PARTY
from splitbench.runs.settings import USUAL_LOOKS, Settings
from splitbench.runs.specification import (
    Choices,
    CorpusSpecification,
    Specification,
    as_list,
    specify,
)
from splitbench.runs.sweeps import swept
from splitbench.storage.urls import public

if TYPE_CHECKING:
    from splitbench.corpus.corpus import Corpus

#: With looks, this board stands beside that of launch value.
SAMPLE_USED = "sample-used"
_version = functools.cache(metadata.version)


@attrs.frozen(eq=False, kw_only=True)
class Job(CorpusSpecification):
    """A corpus that is not yet read, with the methodologies and boards to score on it."""

    lineup: Lineup
    catalog: Catalog
    choices: Choices
    registry: Registry

    def describe(self, corpus: "Corpus") -> dict[str, Any]:
        """What a reader needs to run this job again."""
        sources = [s for s in as_list(self.source) if isinstance(s, str | os.PathLike)]
        origins = {plugin.origin for plugin in self.lineup.plugins}
        versions = {name: _version(name) for name in ("splitbench", "numpy")}
        chosen = [label for label, each in self.lineup.candidates.items() if each.chosen]
        # Labels would lose what else a registry says of its entries, such as their owners.
        whole_league = bool(self.registry.entries) and not self.choices.methodologies
        return {
            "corpus": corpus.name,
            "sources": list(map(public, sources)),
            "registry": self.registry.path and os.fspath(self.registry.path),
            "plugins": tuple(self.choices.plugin_files),
            "reading": corpus.options.to_dict(),
            "settings": self.settings.about("scores"),
            "report": self.settings.about("report"),
            "methodologies": [] if whole_league else chosen,
            "versions": dict(
                sorted((versions | {o.distribution: o.version for o in origins}).items())
            ),
        }


def jobs_for(corpus: Any = None, **keywords: Any) -> list[Job]:
    """Return the jobs that these arguments of ``leaderboard`` describe."""
    return resolve(specify(corpus, Choices.of(keywords)))


def catalog_for(choices: Choices, registry: Registry) -> Catalog:
    """Load the installed plugins and those that were given, within the run's time limit."""
    timeout = choices.options.get("timeout", registry.options.get("timeout", DEFAULT_TIMEOUT))
    catalog = discover(plugin_files(choices, registry), timeout).including(choices.objects)
    absent = (f"The plugin file {f} does not exist." for f in registry.plugins if not f.is_file())
    return attrs.evolve(catalog, load_problems=(*catalog.load_problems, *absent))


def plugin_files(choices: Choices, registry: Registry) -> list[str]:
    """Return the files that a run imports. One of the registry's that is missing fails alone."""
    listed = (os.fspath(file) for file in registry.plugins if file.is_file())
    return list(dict.fromkeys([*listed, *choices.plugin_files]))


def resolve(specification: Specification) -> list[Job]:
    """Load the plugins, and find each methodology and performance function that is named."""
    choices, registry = specification.choices, specification.registry
    catalog = catalog_for(choices, registry)
    choices = swept(choices, catalog)
    by_name: dict[object, Entry] = {entry.label: entry for entry in registry.entries}
    entries = [
        (isinstance(m, str) and by_name.get(m)) or Entry(methodology=m)
        for m in choices.methodologies
    ]
    boards = [
        next((board for board in registry.boards if board.performance == p), BoardChoice(p))
        for p in choices.performance
    ]
    lineup = line_up(
        catalog, entries or registry.entries, boards or registry.boards, choices.baseline, by_name
    )
    corpora = tuple(
        attrs.evolve(corpus, settings=_implied(corpus.settings, lineup))
        for corpus in specification.corpora
    )
    if not (boards or registry.boards) and any(map(_has_looks, corpora)):
        used = scorer_for(catalog, SAMPLE_USED, FIRST_PARTY)
        beside = [(used, baseline) for scorer, baseline in lineup.boards if scorer.output.decides]
        lineup = attrs.evolve(lineup, boards=(*lineup.boards, *beside))
    return list(jobs_of(attrs.evolve(specification, corpora=corpora), catalog, lineup))


def _has_looks(corpus: Any) -> bool:
    return bool(corpus.settings.looks and not corpus.settings.per_experiment)


def _implied(settings: Settings, lineup: Lineup) -> Settings:
    """Turn on what the methodologies and boards that were named cannot do without."""
    named = [each.pipeline for each in lineup.candidates.values() if each.chosen]
    if settings.reward is not None or any(each.level == "experiment" for each in named):
        settings = attrs.evolve(settings, per_experiment=True)
    outputs = [each.output for each in named] + [scorer.output for scorer, _ in lineup.boards]
    if any(output.sequential for output in outputs):
        settings = attrs.evolve(settings, looks=settings.looks or USUAL_LOOKS)
    for scorer, _ in lineup.boards if settings.per_experiment else ():
        if scorer.output.sequential:
            raise InputError(f"{scorer.label} counts each test alone, and not whole experiments.")
    return settings


def jobs_of(specification: Specification, catalog: Catalog, lineup: Lineup) -> Iterator[Job]:
    for corpus in specification.corpora:
        yield Job(
            **attrs.asdict(corpus, recurse=False),
            lineup=lineup,
            catalog=catalog,
            choices=specification.choices,
            registry=specification.registry,
        )
