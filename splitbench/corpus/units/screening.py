"""Rows and groups of a unit table that are no unit and no arm: totals, placeholders and copies."""

import math
from collections import Counter
from collections.abc import Mapping

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.corpus import choices
from splitbench.corpus.repairs.names import (
    A_COPY,
    A_TOTAL,
    IN_SEVERAL_ARMS,
    PERHAPS_TOTAL,
    matching,
    non_arms,
    suspect_arms,
)
from splitbench.corpus.repairs.repeats import FEWEST_DOUBLED, surplus
from splitbench.corpus.repairs.ties import later_copies, same_values
from splitbench.corpus.units import columns
from splitbench.corpus.units.columns import NO_ID, Index
from splitbench.corpus.units.samples import Cells, has_repeats
from splitbench.tables import Labels

#: A row is a total only if it equals the sum of at least this many others that are not zero.
_FEWEST_SUMMED = 20
#: Without ids, more copies of every row than this are a pattern in the values.
_MOST_COPIES = 4


@attrs.define(eq=False)
class Screen:
    """Takes out of a batch's rows what does not belong, and tallies it as ``rows:REASON``."""

    cells: Cells
    arm: Labels
    _suspects: dict[str, Array] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        names = self.arm.names.tolist()
        controls = np.isfinite(choices.control_ranks(names, self.cells.schema.options))
        found = suspect_arms(self.arm.names)
        self._suspects = {kind: flags & ~controls for kind, flags in found.items()}

    def of_arms(self, index: Index, arms: Mapping[str | None, Index], tally: Counter[str]) -> Index:
        """Return an experiment's rows without the groups that are no arm."""
        if len(arms) < 3 and not self._suspects:
            return index
        schema = self.cells.schema
        codes = self.arm.codes[[columns.first_of(own) for own in arms.values()]]
        size = np.array([float(columns.size_of(own)) for own in arms.values()])
        if schema.sums:
            size = np.array([self.cells.numbers[schema.roles["n"]][x].sum() for x in arms.values()])
        found = {A_TOTAL: (2 * size == size.sum()) & (len(arms) > 2)}
        if found[A_TOTAL].any():
            sums = np.array([np.nansum(self._outcome[own]) for own in arms.values()])
            # In arms of planned sizes, counts of events can add up by chance.
            telling = (sums % 1 > 0) | matching(self.arm.names[codes], PERHAPS_TOTAL)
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
                index = _without(index, np.isin(self.arm.codes[index], codes[unwanted]), why, tally)
        return index

    def of_rows(self, index: Index, tally: Counter[str]) -> tuple[Index, bool]:
        """Return one metric and segment's rows that count, and whether some share a unit."""
        schema = self.cells.schema
        index = self._without_totals(index, tally)
        if self._repeats(index):
            index = self._without_shared_ids(index, tally)
            index = self._without_copied_units(index, tally)
            return index, self._repeats(index)
        stated = schema.options.repeats in ("keep", "sum") or "unit" in schema.options.columns
        if self.cells.unit is None and not (schema.sums or stated):
            index = self._without_copied_rows(index, tally)
        return index, False

    @property
    def _outcome(self) -> Floats:
        return self.cells.numbers[self.cells.schema.numbers[0]]

    def _repeats(self, index: Index) -> bool:
        return self.cells.unit is not None and has_repeats(self.cells.unit[index])

    def _without_totals(self, index: Index, tally: Counter[str]) -> Index:
        schema = self.cells.schema
        values = (self.cells.numbers[schema.roles["n"]] if schema.sums else self._outcome)[index]
        if len(values) <= _FEWEST_SUMMED or values.max() * 3 * len(self.arm.names) < values.sum():
            return index
        arm, values = self.arm.codes[index] + 1, np.nan_to_num(values)
        summed = np.bincount(arm, values != 0)[arm] > _FEWEST_SUMMED
        total = summed & np.isclose(2 * values, np.bincount(arm, values)[arm], 1e-7, 0)
        return _without(index, total & (values > 0), A_TOTAL, tally)

    def _without_shared_ids(self, index: Index, tally: Counter[str]) -> Index:
        """Leave out the rows whose id stands for no one, and the units that are in several arms."""
        assert self.cells.unit is not None
        ids, unit, rows = np.unique(self.cells.unit[index], return_inverse=True, return_counts=True)
        known, arm = ids != NO_ID, self.arm.codes[index]
        repeated = known & (rows > 1)
        # One id with many rows, where no other has two, stands for no one.
        alone = repeated.sum() == 1 and known.sum() > _FEWEST_SUMMED
        placeholder = repeated & (rows > FEWEST_DOUBLED) & alone
        some = np.full(len(ids), -1, dtype=arm.dtype)
        some[unit[arm >= 0]] = arm[arm >= 0]
        several = np.bincount(unit, (arm != some[unit]) & (arm >= 0)) > 0
        several &= known & ~placeholder
        if several.any():
            first = choices.first_of_each(choices.combine(unit, arm))
            sizes = np.bincount(arm[first] + 1)[1:]
            # Where nearly all are, ids count from one in each arm, or units tried every arm.
            if several.sum() > 0.8 * np.sort(sizes)[-2]:
                tally["several arms"] += int(several.sum())
                several[:] = False
        why = f"its {self.cells.schema.roles['unit']!r} is a placeholder, and names no unit"
        index = _without(index, placeholder[unit], why, tally)
        in_several = several[unit[~placeholder[unit]]]
        return _without(index, in_several, IN_SEVERAL_ARMS, tally)

    def _without_copied_units(self, index: Index, tally: Counter[str]) -> Index:
        """A unit's sessions differ from one another. Rows that never do were given twice."""
        schema, mode = self.cells.schema, self.cells.schema.options.repeats
        assert self.cells.unit is not None
        # A ratio of sums is the same however often its rows are given.
        if mode in ("sum", "keep") or (not mode and (schema.denominator or schema.repeats_differ)):
            return index
        ids = self.cells.unit[index]
        arm = np.where(ids == NO_ID, -2 - np.arange(len(ids)), self.arm.codes[index])
        unit = same_values(arm, ids)
        value = same_values(arm * 0, *(self.cells.numbers[x][index] for x in schema.outcomes))
        same = same_values(unit, value, *(self.cells.numbers[x][index] for x in schema.covariates))
        copies, counts = later_copies(same), np.bincount(same)
        if mode or not copies.any():
            return _without(index, copies, A_COPY, tally)
        # The chance that another row of a unit would have these outcomes, were it no copy.
        chance = (np.bincount(value[~copies])[value[copies]] - 0.99) / len(counts)
        times = int(np.gcd.reduce(counts[ids[~copies] != NO_ID]))
        if (times < 2 and same.max() > unit.max()) or np.log(chance).sum() > np.log(1e-4):
            return index
        if schema.repeats_differ is None or (times < 2 and counts.max() > 2):
            raise self.cells.rows.error(
                columns.positions(index)[copies.argmax()],
                schema.roles["unit"],
                f"repeats a unit with the very same numbers, as do {copies.sum():,} rows of its "
                "experiment. Add --repeats drop if they are copies, or --repeats sum if they are "
                "separate events",
            )
        return _without(index, surplus(same, times) if times > 1 else copies, A_COPY, tally)

    def _without_copied_rows(self, index: Index, tally: Counter[str]) -> Index:
        """Without ids, only a table in which every row has its copy gives itself away."""
        measures = [self.cells.numbers[name][index] for name in self.cells.schema.measures]
        heads = [np.unique(values[:2000]) for values in measures]
        varied = max(range(len(heads)), key=lambda k: len(heads[k]))
        times = 0
        for value in heads[varied][:FEWEST_DOUBLED] if len(heads[varied]) > FEWEST_DOUBLED else ():
            if (times := math.gcd(times, np.count_nonzero(measures[varied] == value))) == 1:
                break
        if times < 2:
            return index
        same = same_values(self.arm.codes[index], *measures)
        times = int(np.gcd.reduce(np.bincount(same)))
        return (
            _without(index, surplus(same, times), A_COPY, tally) if times <= _MOST_COPIES else index
        )


def _without(index: Index, unwanted: Array, why: str, tally: Counter[str]) -> Index:
    if not unwanted.any():
        return index
    tally[f"rows:{why}"] += int(unwanted.sum())
    kept: Integers = np.flatnonzero(~unwanted)
    return columns.within(index, kept)
