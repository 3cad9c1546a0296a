"""Find today's version of each recorded methodology and performance function."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from splitbench.contract.errors import InputError, NotApplicable, PluginError, unknown_name
from splitbench.contract.plugin import Origin
from splitbench.loading.discovery import Catalog
from splitbench.regression.renames import renames
from splitbench.regression.stored import Chooser, Record, Step, StoredEntry, StoredFunction
from splitbench.runs.lineup import (
    Candidate,
    Lineup,
    Unavailable,
    add_once,
    candidate_for,
    installed,
    scorer_for,
    told_the_cost,
)
from splitbench.runs.registry import Entry, Registry
from splitbench.runs.resolver import FIRST_PARTY, MissingPlugin
from splitbench.runs.specification import Choices
from splitbench.scoring.scorer import Scorer

_LOCAL = Origin().distribution
_UNRECORDED = "it is in the registry, and not in the record"
_PASS_AGAIN = "was a Python object when it was recorded. Pass it again, or load it with --plugin"


@attrs.frozen(eq=False, kw_only=True)
class CurrentLineup:
    """Today's methodologies, beside those of a record.

    Attributes
    ----------
    record
        The record, with its entries under today's names, and without those that are left out.
    gone
        Why each of its entries that is not in the lineup is not.
    unchecked
        Why each entry of the registry or the record that is left out is.
    """

    record: Record
    lineup: Lineup
    gone: Mapping[str, str]
    gone_functions: Mapping[str, str]
    renamed: Mapping[str, str]
    unchecked: Mapping[str, str]
    notes: tuple[str, ...]


def current_lineup(
    record: Record,
    catalog: Catalog,
    registry: Registry,
    choices: Choices,
    only: Sequence[str] = (),
) -> CurrentLineup:
    """Resolve the record's labels: by the caller's word, else the registry's, else its own."""
    listed, broken = _listed(record, catalog, registry)
    renamed = renames(record.entries, [*map(stored_entry, listed.values())])
    record = record.relabelled(renamed)
    given = _given(record, catalog, listed, broken, choices.methodologies)
    labels = record.labels
    candidates = _candidates(record, catalog, listed) | given
    added = [
        candidate
        for label, candidate in candidates.items()
        if label not in labels and candidate.chosen
    ]
    gone = {}
    for entry in record.entries:
        try:
            candidates[entry.label] = given.get(entry.label) or _again(
                entry, catalog, listed, broken, added
            )
        except InputError as error:
            candidates.pop(entry.label, None)
            gone[entry.label] = str(error)

    boards, gone_functions = [], {}
    objects = {j.label: j for j in (scorer_for(catalog, choice) for choice in choices.performance)}
    for function in record.functions:
        try:
            boards.append(
                (objects.get(function.label) or _scorer(function, catalog), function.baseline)
            )
        except (InputError, PluginError, NotApplicable) as error:
            gone_functions[function.label] = f"{function.label} cannot be run: {error}"
    asked = {*objects, *(str(board.performance).strip() for board in registry.boards)}
    notes = [
        f"The record has no board for {label}. Record again to add one."
        for label in sorted(asked - {function.label for function in record.functions})
    ]
    unrecorded = {
        k: v for k, v in broken.items() if not any(e.is_of(v.entry) for e in record.entries)
    }
    unchecked = dict.fromkeys(
        (listed.keys() | unrecorded) - candidates.keys() - labels, _UNRECORDED
    )
    if record.entries_from == "argument":
        unrecorded = {}
    if only:
        owners = {entry.label: entry.owner for entry in record.entries}
        owners |= {k: each.entry.owner for k, each in (candidates | unrecorded).items()}
        owners |= {entry.label: entry.owner for entry in registry.protocols}
        for name in set(only) - {*owners, *owners.values()}:
            raise unknown_name("entry or owner", name, {*owners, *filter(None, owners.values())})
        others = {label for label, owner in owners.items() if not {label, owner} & set(only)}
        unchecked |= dict.fromkeys(
            others & {*labels, *candidates, *unrecorded}, "--only leaves it out"
        )
        record = record.keeping(labels - others)
        candidates = {k: each for k, each in candidates.items() if k not in others}
        unrecorded = {k: each for k, each in unrecorded.items() if k not in others}
    return CurrentLineup(
        record=record,
        lineup=told_the_cost(Lineup(candidates, tuple(boards), unrecorded)),
        gone=gone,
        gone_functions=gone_functions,
        renamed={new: old for old, new in renamed.items()},
        unchecked=dict(sorted(unchecked.items())),
        notes=tuple(notes),
    )


def _listed(
    record: Record, catalog: Catalog, registry: Registry
) -> tuple[dict[str, Candidate], dict[str, Unavailable]]:
    """The registry's entries by label: those that resolve, and those that fail alone."""
    candidates: dict[str, Candidate] = {}
    broken = {}
    for entry in registry.entries:
        try:
            candidate = candidate_for(catalog, entry)
        except InputError as error:
            alone = isinstance(error, MissingPlugin) or record.entries_from == "argument"
            if not (alone or any(each.is_of(entry) for each in record.entries)):
                raise
            broken[entry.label] = Unavailable.of(entry, error)
            continue
        add_once(candidates, candidate)
    return candidates, broken


def _given(
    record: Record,
    catalog: Catalog,
    listed: Mapping[str, Candidate],
    broken: Mapping[str, Unavailable],
    choices: Sequence[Any],
) -> dict[str, Candidate]:
    labels = {entry.label for entry in record.entries}
    steps = {step.name for entry in record.entries for step in entry.steps}
    candidates = {}
    for choice in choices:
        is_text = isinstance(choice, str)
        if is_text and choice in broken:
            continue
        candidate = (is_text and listed.get(choice)) or candidate_for(
            catalog, Entry(methodology=choice)
        )
        # An object may be passed only so that recorded text such as ``ours+positive`` resolves.
        if is_text or candidate.label in labels or candidate.label not in steps:
            candidates[candidate.label] = candidate
    return candidates


def _candidates(
    record: Record, catalog: Catalog, listed: Mapping[str, Candidate]
) -> dict[str, Candidate]:
    """Those who would be in the record if it were made again in the same way."""
    if record.entries_from == "argument":
        return {}
    if listed or record.entries_from == "registry":
        return dict(listed)
    return installed(catalog)


def _again(
    entry: StoredEntry,
    catalog: Catalog,
    listed: Mapping[str, Candidate],
    broken: Mapping[str, Unavailable],
    added: Sequence[Candidate],
) -> Candidate:
    names = [step.name for step in entry.steps]
    heirs = [p.label for p in added if [step.name for step in p.pipeline.steps] == names]
    advice = "To compare across a change of parameters, give the entry a name in the registry."
    if entry.label in listed:
        candidate = listed[entry.label]
    elif reasons := [each.reason for each in broken.values() if entry.is_of(each.entry)]:
        raise InputError(reasons[0])
    elif heirs and entry.chosen_by != "default":
        raise InputError(f"has given way to {heirs[0]}. {advice}")
    elif entry.chosen_by == "registry":
        raise InputError(
            "is no longer in the registry. If it was renamed, give its new entry "
            f"formerly = {json.dumps(entry.label, ensure_ascii=False)}"
        )
    else:
        try:
            candidate = candidate_for(
                catalog, Entry(methodology=entry.methodology), entry.steps[0].distribution
            )
        except InputError as error:
            known = {plugin.name for plugin in catalog.plugins}
            held = any(s.distribution == _LOCAL and s.name not in known for s in entry.steps)
            raise InputError(_PASS_AGAIN if held else f"cannot be run: {error}") from error
        candidate = attrs.evolve(candidate, chosen=entry.chosen_by != "default")
    for then, now in zip(entry.steps, steps_of(candidate), strict=False):
        _refuse_namesake(then, now)
    return candidate


def _refuse_namesake(then: Step, now: Step) -> None:
    """A plugin that hid a built-in one of its name must not be mistaken for it."""
    if then.name == now.name and then.distribution != FIRST_PARTY == now.distribution:
        other = f"came from {then.distribution}, and now names the built-in {now.name}"
        raise InputError(_PASS_AGAIN if then.distribution == _LOCAL else other)


def _scorer(function: StoredFunction, catalog: Catalog) -> Scorer:
    scorer = scorer_for(catalog, function.label, function.step.distribution)
    _refuse_namesake(function.step, Step.of(scorer.function))
    return scorer


def steps_of(candidate: Candidate) -> tuple[Step, ...]:
    return tuple(map(Step.of, candidate.pipeline.steps))


def stored_entry(candidate: Candidate) -> StoredEntry:
    given: Chooser = "argument" if candidate.chosen else "default"
    chosen_by = "registry" if candidate.entry.listed else given
    return StoredEntry.of(candidate.label, candidate.entry, steps_of(candidate), chosen_by)


def edits(then: Sequence[Step], now: Sequence[Step]) -> Iterator[str]:
    """Say how two chains differ, as far as can be seen without running them."""
    chains = ["+".join(step.name for step in steps) for steps in (then, now)]
    if chains[0] != chains[1]:
        yield " → ".join(chains)
        return
    for old, new in zip(then, now, strict=True):
        for key in {**old.parameters, **new.parameters}:
            values = [step.parameters.get(key, "(absent)") for step in (old, new)]
            if values[0] != values[1]:
                yield f"{key}: {' → '.join(values)}"
        origins = [str(Origin(step.distribution, step.version)) for step in (old, new)]
        if origins[0] != origins[1]:
            yield " → ".join(origins)
