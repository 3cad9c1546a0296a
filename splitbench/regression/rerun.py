"""Turn a record back into jobs: the recorded settings, with today's files and code."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.corpus.options import ReadOptions
from splitbench.loading.discovery import discover
from splitbench.ranking.jobs import Job, as_list
from splitbench.ranking.settings import Settings
from splitbench.regression.archive import read_record
from splitbench.regression.places import default_record, locate
from splitbench.regression.roster import Roster, call_up
from splitbench.regression.stored import Record, StoredCorpus
from splitbench.runs.registry import DEMO, FILE_NAME, CorpusChoice, Registry, read_registry

_SETTINGS = attrs.fields_dict(Settings).keys()
_READING = attrs.fields_dict(ReadOptions).keys()
#: These say how a file is laid out, so they follow the registry. Fingerprints vouch for the result.
_LAYOUT = ("columns", "sheet", "decimal", "date_order")


@attrs.frozen(eq=False, kw_only=True)
class Rerun:
    """A record, with a job for each of its corpora that is to be checked."""

    path: Path
    record: Record
    league: Registry
    roster: Roster
    jobs: tuple[tuple[Job, StoredCorpus], ...]
    notes: tuple[str, ...]


def plan_rerun(
    corpus: Any,
    against: str | os.PathLike[str] | None,
    *,
    registry: str | os.PathLike[str] | None = None,
    methodologies: Any = None,
    performance: Any = None,
    baseline: Any = None,
    plugins: Any = None,
    **options: Any,
) -> Rerun:
    """Open the record and resolve all that it names. Choices that are None are not made."""
    given = {key: value for key, value in options.items() if value is not None}
    _refuse_unknown("option", given)
    path, record, league = _open(against, registry)
    extra = as_list(plugins)
    files = [os.fspath(item) for item in extra if isinstance(item, str | os.PathLike)]
    named = {Path(file).name for file in files}
    found = [locate(file, record, path) for file in record.plugins if Path(file).name not in named]
    absent = [file for file in found if not file.is_file()]
    # Files given now take the place of all that were recorded, as one may have been renamed.
    files = files or [str(file) for file in found if file not in absent]
    held = [*extra, *as_list(methodologies), *as_list(baseline), *as_list(performance)]
    catalog = discover(files).including(x for x in held if not isinstance(x, str | os.PathLike))
    roster = call_up(record, catalog, league, as_list(methodologies), as_list(performance))

    notes = [*roster.notes, *(f"The recorded plugin file {file} is not there." for file in absent)]
    jobs = []
    for stored, choice in _corpora(corpus, record, path, league):
        _refuse_unknown(f"key in {league.path}, for the corpus {choice.name}:", choice.options)
        stated = {**league.settings, **choice.options}
        notes += _drift(stored, stated, league)
        job = Job(
            name=stored.name,
            source=choice.source,
            reading=_reading(stored, stated, given, choice.source),
            settings=_settings(stored, stated, given),
            lineup=roster.lineup,
            catalog=catalog,
            plugin_files=tuple(files),
            registry=league,
        )
        jobs.append((job, stored))
    recorded = {stored.name for stored in record.corpora}
    notes += [
        f"The record does not hold the corpus {choice.name}. Record again to add it."
        for choice in league.corpora
        if choice.name not in recorded and None not in recorded
    ]
    return Rerun(
        path=path,
        record=record,
        league=league,
        roster=roster,
        jobs=tuple(jobs),
        notes=tuple(dict.fromkeys(notes)),
    )


def _refuse_unknown(what: str, options: Mapping[str, Any]) -> None:
    for key in options.keys() - _SETTINGS - _READING:
        raise unknown_name(what, key, _SETTINGS | _READING)


def _open(
    against: str | os.PathLike[str] | None, registry: str | os.PathLike[str] | None
) -> tuple[Path, Record, Registry]:
    if against is None and registry is None and not Path(FILE_NAME).exists():
        raise InputError(f"Name a record, or run in a folder that has a {FILE_NAME}.")
    league = Registry()
    if against is None or registry is not None:
        league = read_registry(registry or FILE_NAME)
    path = Path(against or default_record(league) or "")
    record = read_record(path)
    if league.path is None and record.registry is not None:
        place = locate(record.registry, record, path)
        if not place.exists():
            raise InputError(
                f"{path} was made from the registry {place}, which is not there. "
                "Say where it is with --registry."
            )
        league = read_registry(place)
    return path, record, league


def _corpora(
    corpus: Any, record: Record, path: Path, league: Registry
) -> Iterator[tuple[StoredCorpus, CorpusChoice]]:
    if isinstance(corpus, list | tuple) and len(corpus) <= 1:
        corpus = corpus[0] if corpus else None
    chosen = record.corpora
    if isinstance(corpus, str) and (named := tuple(c for c in chosen if c.name == corpus)):
        chosen, corpus = named, None
    if corpus is not None and len(chosen) > 1:
        names = ", ".join(str(stored.name) for stored in chosen)
        raise InputError(f"{path} holds several corpora. Name one of them, or none: {names}.")
    listed = {choice.name: choice for choice in league.corpora}
    for stored in chosen:
        choice = listed.get(stored.name, CorpusChoice(stored.name, None))
        if corpus is not None:
            yield stored, attrs.evolve(choice, source=corpus)
        elif stored.name in listed:
            yield stored, choice
        elif stored.name is not None:
            raise InputError(
                f"The recorded corpus {stored.name} is no longer in {league.path}. "
                "Put it back, or record again."
            )
        elif stored.sources:
            places = [s if s == DEMO else locate(s, record, path) for s in stored.sources]
            yield stored, attrs.evolve(choice, source=places if places[1:] else places[0])
        else:
            raise InputError(f"{path} was made from a table in Python. Name the corpus to check.")


def _settings(
    stored: StoredCorpus, stated: Mapping[str, Any], given: Mapping[str, Any]
) -> Settings:
    for key in given.keys() & stored.settings.keys():
        if given[key] != stored.settings[key]:
            raise InputError(
                f"The record was made with {key} = {stored.settings[key]}, and scores with "
                f"{key} = {given[key]} cannot be compared with it. Leave that out, or record again."
            )
    today = {key: value for key, value in {**stated, **given}.items() if key in _SETTINGS}
    return Settings(**{**today, **stored.settings})


def _reading(
    stored: StoredCorpus, stated: Mapping[str, Any], given: Mapping[str, Any], source: Any
) -> dict[str, Any]:
    own = {key: value for key, value in given.items() if key in _READING}
    if isinstance(getattr(source, "options", None), ReadOptions):
        return own  # it has been read already
    reading = dict(stored.reading)
    for layer in ({key: stated[key] for key in (*_LAYOUT, "context") if key in stated}, own):
        earlier, later = ReadOptions.from_dict(reading), ReadOptions.from_dict(layer)
        # A changed methodology may need a column that the recorded one did not.
        reading |= layer | {
            "columns": {**earlier.columns, **later.columns},
            "context": earlier.context + later.context,
        }
    return reading


def _drift(stored: StoredCorpus, stated: Mapping[str, Any], league: Registry) -> list[str]:
    """Point out what the registry now says, where the check goes by the record."""
    today = {key: stated[key] for key in stated.keys() & stored.settings.keys()}
    today |= ReadOptions(**{key: stated[key] for key in stated.keys() & _READING}).to_dict()
    recorded = {**stored.settings, **stored.reading}
    return [
        f"{league.path} says {key} = {value}, but the check runs as recorded"
        f"{f', with {recorded[key]}' if recorded.get(key) is not None else ''}. "
        "Record again to adopt it."
        for key, value in sorted(today.items())
        if value != recorded.get(key) and key not in (*_LAYOUT, "context")
    ]
