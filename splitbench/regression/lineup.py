"""Find today's version of each recorded methodology and performance function."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.plugin import Origin
from splitbench.loading.discovery import Catalog
from splitbench.regression.stored import Record, Step, StoredEntry, StoredFunction
from splitbench.runs.lineup import Candidate, Lineup, add_once, candidate_for, installed, scorer_for
from splitbench.runs.registry import Entry, Registry
from splitbench.runs.resolver import FIRST_PARTY
from splitbench.scoring.scorer import Scorer

_LOCAL = Origin().distribution
_PASS_AGAIN = "was a Python object when it was recorded. Pass it again, or load it with --plugin"


@attrs.frozen(eq=False)
class CurrentLineup:
    """Today's methodologies, and why each recorded label that is not among them has gone."""

    lineup: Lineup
    gone: Mapping[str, str]
    gone_functions: Mapping[str, str]
    notes: tuple[str, ...]


def current_lineup(
    record: Record,
    catalog: Catalog,
    league: Registry,
    methodologies: Sequence[Any],
    performance: Sequence[Any],
) -> CurrentLineup:
    """Resolve the record's labels: by the caller's word, else the registry's, else its own."""
    listed, broken = _listed(record, catalog, league)
    given = _given(record, catalog, listed, methodologies)
    labels = {entry.label for entry in record.entries}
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
    objects = {j.label: j for j in (scorer_for(catalog, choice) for choice in performance)}
    for function in record.functions:
        try:
            boards.append(
                (objects.get(function.label) or _judge(function, catalog), function.baseline)
            )
        except (InputError, PluginError, NotApplicable) as error:
            gone_functions[function.label] = f"{function.label} cannot be run: {error}"
    asked = {*objects, *(str(board.performance).strip() for board in league.boards)}
    notes = [
        f"The record has no board for {label}. Record again to add one."
        for label in sorted(asked - {function.label for function in record.functions})
    ]
    return CurrentLineup(Lineup(candidates, tuple(boards)), gone, gone_functions, tuple(notes))


def _listed(
    record: Record, catalog: Catalog, league: Registry
) -> tuple[dict[str, Candidate], dict[str, InputError]]:
    """The registry's entries by label, and what is wrong with recorded ones that do not resolve."""
    candidates: dict[str, Candidate] = {}
    broken: dict[str, InputError] = {}
    for entry in league.entries:
        try:
            candidate = candidate_for(catalog, entry)
        except InputError as error:
            text = str(entry.methodology).strip()
            labels = [
                e.label
                for e in record.entries
                if (e.label == entry.name if entry.name else e.methodology == text)
            ]
            if not labels and record.entries_from != "argument":
                raise
            broken |= dict.fromkeys(labels, error)
            continue
        add_once(candidates, candidate)
    return candidates, broken


def _given(
    record: Record, catalog: Catalog, listed: Mapping[str, Candidate], choices: Sequence[Any]
) -> dict[str, Candidate]:
    labels = {entry.label for entry in record.entries}
    steps = {step.name for entry in record.entries for step in entry.steps}
    candidates = {}
    for choice in choices:
        is_text = isinstance(choice, str)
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
    broken: Mapping[str, InputError],
    added: Sequence[Candidate],
) -> Candidate:
    names = [step.name for step in entry.steps]
    heirs = [p.label for p in added if [step.name for step in p.pipeline.steps] == names]
    advice = "To compare across a change of parameters, give the entry a name in the registry."
    if entry.label in listed:
        candidate = listed[entry.label]
    elif entry.label in broken:
        raise InputError(f"cannot be run: {broken[entry.label]}")
    elif heirs and entry.chosen_by != "default":
        raise InputError(f"has given way to {heirs[0]}. {advice}")
    elif entry.chosen_by == "registry":
        raise InputError("is no longer in the registry")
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


def _judge(function: StoredFunction, catalog: Catalog) -> Scorer:
    scorer = scorer_for(catalog, function.label, function.step.distribution)
    _refuse_namesake(function.step, Step.of(scorer.function))
    return scorer


def steps_of(candidate: Candidate) -> tuple[Step, ...]:
    return tuple(map(Step.of, candidate.pipeline.steps))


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
