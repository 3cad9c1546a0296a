"""Pair the records' scores on one board, test by test."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.leagues.members import Sheet, pairing_settings
from splitbench.regression.boards import probes_agree
from splitbench.regression.matching import Fingerprint, experiments_in, match
from splitbench.regression.stored import Step, StoredEntry, StoredGroup
from splitbench.results import plain
from splitbench.runs.resolver import FIRST_PARTY

#: Scores that differ by less than these shares of their size come from the same code: always, and
#: where the steps are the same too. The second allows for data that were saved with fewer digits.
_IDENTICAL, _ALIKE = 1e-7, 1e-3


@attrs.frozen(eq=False)
class Paired:
    """A sheet, lined up with the board's latest one.

    Attributes
    ----------
    index
        For each test on the latest sheet, its place on this one. It is −1 unless both hold the
        test's whole experiment, with the same data.
    restated
        The experiments that both hold with different data.
    """

    sheet: Sheet
    index: Integers
    restated: tuple[str, ...]

    def scores(self, label: str, rows: Array) -> Floats:
        return self.sheet.board.scores[label][self.index[rows]]


def rows_in(group: StoredGroup, latest: StoredGroup) -> tuple[Integers, tuple[str, ...]]:
    """Return the row in ``group`` of each of the latest tests, or −1; and what was restated."""
    if _identical(group.tests, latest.tests):
        return np.arange(len(latest.tests["key"])), ()
    found = match(latest.tests, group.tests)
    return np.where(found.intact, found.index, -1), tuple(sorted(found.changed))


def pair(sheet: Sheet, latest: Sheet, rows: Integers, restated: tuple[str, ...]) -> Paired:
    """Line a sheet up with the latest, or raise an ``InputError`` that says why it cannot be."""
    refusal = f"{sheet.member.path} cannot be paired with {latest.member.path}"
    if why := next(_conflicts(sheet, latest), None):
        raise InputError(f"{refusal}: {why}. Record both in the same way.")
    ours, theirs = sheet.group.tests, latest.group.tests
    place = np.full(len(ours["key"]) + 1, -1)
    place[sheet.board.test] = np.arange(len(sheet.board.test))
    index = place[rows[latest.board.test]]
    shared = experiments_in(theirs, latest.board.test[index >= 0])
    if shared <= len(restated):
        reading = [plain(each.corpus.reading) for each in (sheet, latest)]
        keys = [k for k in {**reading[0], **reading[1]} if reading[0].get(k) != reading[1].get(k)]
        differ = f" They differ in {', '.join(keys)}."
        raise InputError(
            f"{refusal}: they hold {shared:,} experiments with equal data, and {len(restated):,} "
            f"with different data.{differ if keys else ''}"
        )
    return Paired(sheet, index, restated)


def _conflicts(sheet: Sheet, latest: Sheet) -> Iterator[str]:
    if (sheet.corpus.settings, sheet.corpus.reading) != (
        latest.corpus.settings,
        latest.corpus.reading,
    ):
        ours, theirs = pairing_settings(sheet.corpus), pairing_settings(latest.corpus)
        for key, value in ours.items():
            # Looks mean nothing to a record without stopping rules.
            if value != theirs[key] and not (key == "looks" and None in (value, theirs[key])):
                yield f"one has {key} = {value}, and the other {theirs[key]}"
    methods = [each.group.splitting.get("method") for each in (sheet, latest)]
    if methods[0] != methods[1]:
        yield f"one splits tests by {methods[0]}, and the other by {methods[1]} (see --split)"
    if sheet.group.modelled != latest.group.modelled:
        yield "only one takes its tests to have stopped early"
    if latest.group.modelled and not _identical(sheet.group.tests, latest.group.tests):
        yield "their tests stopped early, so their scores rest on fits to different experiments"
    # A probe is on the scale of its record's first test.
    same_scale = sheet.group.tests["variance"][0] == latest.group.tests["variance"][0]
    a, b = sheet.function, latest.function
    if (a.kind, a.better) != (b.kind, b.better) or (
        same_scale and not probes_agree(sheet.board.probe, latest.board.probe)
    ):
        yield f"their performance functions {b.label} score differently"


def _identical(first: Fingerprint, second: Fingerprint) -> bool:
    """Names need no comparing, as the keys are their hashes."""
    shared = (name for name in first.keys() & second.keys() if name not in ("experiment", "arm"))
    return first is second or all(np.array_equal(first[name], second[name]) for name in shared)


@attrs.frozen(eq=False)
class Version:
    """One version of an entry, with the sheets that hold it, oldest first."""

    label: str
    sheets: list[Paired]

    @property
    def entry(self) -> StoredEntry:
        return self.sheets[-1].sheet.entry(self.label)


def versions(sheets: Sequence[Paired], rows: Array) -> dict[str, Version]:
    """Return the board's rows by name. An entry whose scores differ between records has several."""
    found = defaultdict[str, list[Version]](list)
    for sheet in sheets:
        for label in sheet.sheet.board.scores:
            alike = (v for v in reversed(found[label]) if _is_version(v, sheet, rows))
            if version := next(alike, None):
                version.sheets.append(sheet)
            else:
                found[label].append(Version(label, [sheet]))
    return {name: v for each in found.values() for name, v in _named(each).items()}


def _is_version(version: Version, paired: Paired, rows: Array) -> bool:
    label, (first, second) = version.label, (version.sheets[-1].sheet, paired.sheet)
    then, now = version.sheets[-1].scores(label, rows), paired.scores(label, rows)
    gap = np.abs(now - then).max() / (np.abs(then).max() or 1.0)
    steps, others = version.entry.steps, second.entry(label).steps
    if len(steps) != len(others) or not all(map(_is_same_step, steps, others)):
        return bool(gap <= _IDENTICAL)
    # Other nodes, or a fit on other experiments, move the scores of the very same code.
    refitted = label in second.board.refit and not _identical(first.group.tests, second.group.tests)
    excused = refitted or first.group.splitting != second.group.splitting
    return bool(gap <= _ALIKE) or (excused and all(step.version for step in steps))


def _is_same_step(a: Step, b: Step) -> bool:
    """Teams need not upgrade splitbench together, and a release may add a parameter."""
    same_code = a.version == b.version or a.distribution == FIRST_PARTY
    same_values = all(b.parameters.get(key, value) == value for key, value in a.parameters.items())
    return (a.distribution, a.name) == (b.distribution, b.name) and same_code and same_values


def _named(each: Sequence[Version]) -> Mapping[str, Version]:
    """Tell versions apart by their packages' numbers, or else by their records."""
    if not each[1:]:
        return {each[0].label: each[0]}
    marks = []
    for version in each:
        steps = sorted(version.entry.steps, key=lambda step: step.distribution == FIRST_PARTY)
        marks.append(steps[0].version)
    if None in marks or len(set(marks)) < len(each):
        marks = [version.sheets[-1].sheet.member.name for version in each]
    return {f"{v.label}@{mark}": v for v, mark in zip(each, marks, strict=True)}
