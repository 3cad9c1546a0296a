"""Turn a record back into jobs: the recorded settings, with today's files and code."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.corpus.options import DEMO, ReadOptions
from splitbench.loading.discovery import Catalog
from splitbench.options.fields import READING, checked
from splitbench.regression.archive import read_record
from splitbench.regression.lineup import CurrentLineup, current_lineup
from splitbench.regression.paths import default_record, locate
from splitbench.regression.stored import Record, StoredCorpus
from splitbench.runs.jobs import Job, catalog_for, jobs_of
from splitbench.runs.registry import FILE_NAME, CorpusChoice, Registry
from splitbench.runs.registry_file import read_registry
from splitbench.runs.settings import Settings, options_about
from splitbench.runs.specification import Choices, CorpusSpecification, Specification, one_or_many
from splitbench.runs.sweeps import swept
from splitbench.storage.urls import is_path

#: These say how a file is laid out, so they follow the registry. Fingerprints vouch for the result.
_LAYOUT = {"columns", "context", *options_about("file")}


@attrs.frozen(eq=False, kw_only=True)
class Rerun:
    """A record, with a job for each of its corpora that is to be checked."""

    path: Path
    record: Record
    registry: Registry
    choices: Choices
    catalog: Catalog
    only: Sequence[str]
    current: CurrentLineup
    jobs: tuple[tuple[Job, StoredCorpus], ...]
    notes: tuple[str, ...]


def plan_rerun(
    corpus: Any,
    against: str | os.PathLike[str] | None,
    choices: Choices,
    *,
    only: Sequence[str] = (),
    every_corpus: bool = False,
) -> Rerun:
    """Open the record and resolve all that it names."""
    path, record, registry = _open(against, choices.registry)
    named = {Path(file).name for file in choices.plugin_files}
    found = [locate(file, record, path) for file in record.plugins if Path(file).name not in named]
    absent = [file for file in found if not file.is_file()]
    # Files given now take the place of all that were recorded, as one may have been renamed.
    if not named:
        present = [file for file in found if file not in absent]
        choices = attrs.evolve(choices, plugins=[*choices.plugins, *present])
    catalog = catalog_for(choices, registry)
    current = current_lineup(record, catalog, registry, swept(choices, catalog), only)
    record = current.record

    notes = [*current.notes, *(f"The recorded plugin file {file} is not there." for file in absent)]
    corpora = {}
    for stored, choice in _corpora(one_or_many(corpus), record, path, registry):
        stated = {**registry.options, **choice.options}
        notes += _drift(stored, stated, registry)
        corpora[stored] = _as_recorded(stored, choice.source, stated, choices.options)
    if every_corpus and len(corpora) < len(record.corpora):
        raise InputError(f"{path} holds several corpora. Name none, to record them all.")
    recorded = {stored.name for stored in record.corpora}
    notes += [
        f"The record does not hold the corpus {choice.name}. Record again to add it."
        for choice in registry.corpora
        if choice.name not in recorded and None not in recorded
    ]
    jobs = jobs_of(
        Specification(choices, registry, tuple(corpora.values())), catalog, current.lineup
    )
    return Rerun(
        path=path,
        record=record,
        registry=registry,
        choices=choices,
        catalog=catalog,
        only=only,
        current=current,
        jobs=tuple(zip(jobs, corpora, strict=True)),
        notes=tuple(dict.fromkeys(notes)),
    )


def _open(
    against: str | os.PathLike[str] | None, given: str | os.PathLike[str] | None
) -> tuple[Path, Record, Registry]:
    if against is None and given is None and not Path(FILE_NAME).exists():
        raise InputError(f"Name a record, or run in a folder that has a {FILE_NAME}.")
    registry = Registry()
    if against is None or given is not None:
        registry = read_registry(given or FILE_NAME)
    path = Path(against or default_record(registry) or "")
    record = read_record(path)
    if registry.path is None and record.registry is not None:
        place = locate(record.registry, record, path)
        if not place.exists():
            raise InputError(
                f"{path} was made from the registry {place}, which is not there. "
                "Say where it is with --registry."
            )
        registry = read_registry(place)
    return path, record, registry


def _corpora(
    corpus: Any, record: Record, path: Path, registry: Registry
) -> Iterator[tuple[StoredCorpus, CorpusChoice]]:
    chosen = record.corpora
    if isinstance(corpus, str) and (named := tuple(c for c in chosen if c.name == corpus)):
        chosen, corpus = named, None
    if corpus is not None and len(chosen) > 1:
        names = ", ".join(str(stored.name) for stored in chosen)
        raise InputError(f"{path} holds several corpora. Name one of them, or none: {names}.")
    listed = {choice.name: choice for choice in registry.corpora}
    for stored in chosen:
        choice = listed.get(stored.name, CorpusChoice(stored.name, None))
        if corpus is not None:
            yield stored, attrs.evolve(choice, source=corpus)
        elif stored.name in listed:
            yield stored, choice
        elif stored.name is not None:
            raise InputError(
                f"The recorded corpus {stored.name} is no longer in {registry.path}. "
                "Put it back, or record again."
            )
        elif stored.sources:
            places = [
                locate(s, record, path) if is_path(s) and s != DEMO else s for s in stored.sources
            ]
            yield stored, attrs.evolve(choice, source=places if places[1:] else places[0])
        else:
            raise InputError(f"{path} was made from a table in Python. Name the corpus to check.")


def _as_recorded(
    stored: StoredCorpus, source: Any, stated: Mapping[str, Any], given: Mapping[str, Any]
) -> CorpusSpecification:
    """The recorded options, with the registry's on work and layout, and then the caller's."""
    settings = Settings(**stored.settings).about("scores")
    for key in given.keys() & settings.keys():
        if given[key] != settings[key]:
            raise InputError(
                f"The record was made with {key} = {settings[key]}, and scores with "
                f"{key} = {given[key]} cannot be compared with it. Leave that out, or record again."
            )
    layers = [settings, {key: stated[key] for key in stated.keys() & options_about("work")}]
    if not isinstance(getattr(source, "options", None), ReadOptions):  # unless it is read already
        reading = checked(stored.reading, options_about(*READING), "recorded option")
        layers += [reading, {key: stated[key] for key in stated.keys() & _LAYOUT}]
    # A changed methodology may need a column that the recorded one did not.
    context = [name for layer in (*layers, given) for name in layer.get("context", ())]
    return CorpusSpecification.layered(stored.name, source, *layers, given, {"context": context})


def _drift(stored: StoredCorpus, stated: Mapping[str, Any], registry: Registry) -> list[str]:
    """Point out what the registry now says, where the check goes by the record."""
    recorded = Settings(**stored.settings).about("scores")
    today = {key: stated[key] for key in stated.keys() & recorded.keys()}
    today |= ReadOptions(
        **{k: stated[k] for k in stated.keys() & options_about(*READING)}
    ).to_dict()
    recorded |= stored.reading
    return [
        f"{registry.path} says {key} = {value}, but the check runs as recorded"
        f"{f', with {recorded[key]}' if recorded.get(key) is not None else ''}. "
        "Record again to adopt it."
        for key, value in sorted(today.items())
        if value != recorded.get(key) and key not in _LAYOUT
    ]
