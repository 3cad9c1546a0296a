"""Rows and groups of a unit table that are no unit and no arm: totals, placeholders and copies."""

import functools
import re
from collections import Counter
from collections.abc import Mapping

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.corpus import choices
from splitbench.corpus.identity import least
from splitbench.corpus.repairs.names import (
    A_COPY,
    A_TOTAL,
    IN_SEVERAL_ARMS,
    PERHAPS_TOTAL,
    matching,
    non_arms,
    suspect_arms,
)
from splitbench.corpus.units import copies
from splitbench.corpus.units.cells import Cells
from splitbench.corpus.units.ids import NO_ID, has_repeats
from splitbench.corpus.units.index import Index, first_of, one_row, positions, size_of, within

#: A row is a total if it is the sum of more than so many others that are not zero; or if each
#: arm has a row that is about its sum, and so many times the largest of its others.
_FEWEST_SUMMED, _TIMES_LARGEST = 20, 5
#: Up to so many ids with so many rows each, among more than so many that have one, name no one.
PLACEHOLDERS, PLACEHOLDER_ROWS, FEWEST_IDS = 3, 4, 20
#: If this share of an arm's ids are in another, they count from one in each, or tried every arm.
NEARLY_ALL = 0.8
A_PLACEHOLDER = "its {!r} is a placeholder, and names no unit"
_ROUNDED_ID = re.compile(r"\d([.,]\d{1,5})?E\+1[1-9]")


@attrs.define(eq=False)
class Screen:
    """Takes out of a batch's rows what does not belong, and tallies it as ``rows:REASON``."""

    cells: Cells
    _suspects: dict[str, Array] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        names = self.cells.arm.names.tolist()
        controls = np.isfinite(choices.control_ranks(names, self.cells.schema.options))
        found = _suspect_arms(tuple(names))
        self._suspects = {kind: flags & ~controls for kind, flags in found.items()}

    def of_arms(self, index: Index, arms: Mapping[str | None, Index], tally: Counter[str]) -> Index:
        """Return an experiment's rows without the groups that are no arm."""
        if len(arms) < 3 and not self._suspects:
            return index
        schema = self.cells.schema
        self._require_one_spelling(arms)
        codes = self.cells.arm.codes[[first_of(own) for own in arms.values()]]
        size = np.array([float(size_of(own)) for own in arms.values()])
        if schema.sums:
            size = np.array([self.cells.numbers[schema.roles["n"]][x].sum() for x in arms.values()])
        found = {A_TOTAL: (2 * size == size.sum()) & (len(arms) > 2)}
        if found[A_TOTAL].any():
            sums = np.array([np.nansum(self._outcome[own]) for own in arms.values()])
            # In arms of planned sizes, counts of events can add up by chance.
            telling = (sums % 1 > 0) | matching(self.cells.arm.names[codes], PERHAPS_TOTAL)
            if (ids := self.cells.unit) is not None:
                everyone = len(np.unique(ids[index]))
                telling |= [len(np.unique(ids[own])) == everyone for own in arms.values()]
            found[A_TOTAL] &= np.isclose(2 * sums, sums.sum(), 1e-9, 0) & (sums != 0) & telling
            found[A_TOTAL] &= np.isinf(choices.control_ranks([*map(str, arms)], schema.options))
        if self._suspects:
            suspects = {kind: flags[codes] for kind, flags in self._suspects.items()}
            for why, named in non_arms(suspects, np.zeros(len(arms), dtype=np.int64), size):
                found[why] = found.get(why, False) | named
        for why, unwanted in found.items():
            if unwanted.any() and not unwanted.all():
                index = _without(
                    index, np.isin(self.cells.arm.codes[index], codes[unwanted]), why, tally
                )
        return index

    def of_rows(self, index: Index, tally: Counter[str]) -> tuple[Index, bool]:
        """Return one metric and segment's rows that count, and whether some share a unit."""
        schema = self.cells.schema
        index = self._without_totals(index, tally)
        if self._repeats(index):
            index = self._without_shared_ids(index, tally)
            index = _without(index, copies.of_units(self.cells, index), A_COPY, tally)
            return index, self._repeats(index)
        stated = schema.options.repeats in ("keep", "sum") or "unit" in schema.options.columns
        if self.cells.unit is None and not (schema.sums or stated):
            index = _without(index, copies.of_rows(self.cells, index), A_COPY, tally)
        return index, False

    def _require_one_spelling(self, arms: Mapping[str | None, Index]) -> None:
        """Arms as short as ``aB`` and ``Ab`` may differ by case alone, but words do not."""
        first: dict[str, str] = {}
        for name in (name for name in arms if name and len(name) > 3):
            if (other := first.setdefault(name.casefold(), name)) != name:
                problem = f"and {other!r} are arms of one experiment. Keep one spelling"
                raise self.cells.rows.error(
                    first_of(arms[name]), self.cells.schema.roles["arm"], problem
                )

    @property
    def _outcome(self) -> Floats:
        return self.cells.numbers[self.cells.schema.numbers[0]]

    def _repeats(self, index: Index) -> bool:
        return self.cells.unit is not None and has_repeats(self.cells.unit[index])

    def _without_totals(self, index: Index, tally: Counter[str]) -> Index:
        schema = self.cells.schema
        values = (self.cells.numbers[schema.roles["n"]] if schema.sums else self._outcome)[index]
        arms = len(self.cells.arm.names)
        values = np.where(np.isnan(values), 0, values) if self.cells.gaps else values
        if len(values) <= _FEWEST_SUMMED or values.max() * 3 * arms < np.einsum("i->", values):
            return index
        arm = self.cells.arm.codes[index].astype(np.intp) + 1
        miss = np.abs(np.bincount(arm, values)[arm] - 2 * values)
        if (total := miss < 0.01 * values).any():
            largest = -least(arm, np.where(total, 0, -np.abs(values)))
            many = np.bincount(arm, values != 0)[arm] > _FEWEST_SUMMED
            far = total & (values >= _TIMES_LARGEST * largest) & (largest > 0)
            in_each = len(np.unique(arm[far])) == len(np.unique(arm[values != 0])) > 1
            total = (many & (miss < 2e-7 * values)) | (far & in_each)
        return _without(index, total, A_TOTAL, tally)

    def _require_all_digits(self, row: int) -> None:
        rows, column = self.cells.rows, self.cells.schema.roles["unit"]
        if _ROUNDED_ID.fullmatch(one_row(rows, row).labels(column).names[0]):
            problem = "is an id that a spreadsheet rounded, so units share it. Save ids as text"
            raise rows.error(row, column, problem)

    def _without_shared_ids(self, index: Index, tally: Counter[str]) -> Index:
        """Leave out the rows whose id stands for no one, and the units that are in several arms."""
        assert self.cells.unit is not None
        ids, unit, rows = np.unique(self.cells.unit[index], return_inverse=True, return_counts=True)
        known, arm = ids != NO_ID, self.cells.arm.codes[index]
        repeated = known & (rows > 1)
        if repeated.any():
            self._require_all_digits(int(positions(index)[repeated[unit].argmax()]))
        alone = repeated.sum() <= PLACEHOLDERS and known.sum() > FEWEST_IDS
        placeholder = repeated & (alone and (rows[repeated] >= PLACEHOLDER_ROWS).all())
        some = np.full(len(ids), -1, dtype=arm.dtype)
        some[unit[arm >= 0]] = arm[arm >= 0]
        several = np.bincount(unit, (arm != some[unit]) & (arm >= 0)) > 0
        several &= known & ~placeholder
        if several.any():
            first = choices.first_of_each(choices.combine(unit, arm))
            sizes = np.bincount(arm[first] + 1)[1:]
            if several.sum() > NEARLY_ALL * np.sort(sizes)[-2]:
                tally["several arms"] += int(several.sum())
                several[:] = False
        why = A_PLACEHOLDER.format(self.cells.schema.roles["unit"])
        index = _without(index, placeholder[unit], why, tally)
        in_several = several[unit[~placeholder[unit]]]
        return _without(index, in_several, IN_SEVERAL_ARMS, tally)


@functools.lru_cache(maxsize=4)
def _suspect_arms(names: tuple[str, ...]) -> dict[str, Array]:
    """Most batches have the same arms, and the patterns take a millisecond to compile."""
    return suspect_arms(np.array(names, dtype=object))


def _without(index: Index, unwanted: Array | None, why: str, tally: Counter[str]) -> Index:
    if unwanted is None or not unwanted.any():
        return index
    tally[f"rows:{why}"] += int(unwanted.sum())
    kept: Integers = np.flatnonzero(~unwanted)
    return within(index, kept)
