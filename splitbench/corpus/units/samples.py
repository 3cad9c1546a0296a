"""One arm on one metric, from rows of units or from rows of bucket sums."""

import enum
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers, Keys
from splitbench.contract.units import ArmMoments
from splitbench.corpus.identity import least
from splitbench.corpus.units import assignment
from splitbench.corpus.units.assignment import BUCKETS
from splitbench.corpus.units.cells import Cells
from splitbench.corpus.units.ids import NO_ID, has_repeats
from splitbench.corpus.units.index import Index, first_of, pick, positions, size_of, within
from splitbench.corpus.units.sums import Sums, gram_columns, pairs
from splitbench.storage import keys

#: Ends the name of the covariate that marks where another is missing.
MISSING = " is missing"


class Kept(enum.IntEnum):
    """What a run's methodologies need of an arm. Each includes those before it."""

    SUMS = 0
    #: Units or bands, to be ranked and capped.
    MEMBERS = 1
    #: A random order in which to hand units over.
    ORDER = 2


@attrs.frozen(eq=False)
class Members:
    """What an arm's buckets hold: units, or the bands of units whose outcomes share a ceiling.

    Attributes
    ----------
    values
        The units' outcome, any denominator and covariates; or each of the bands' sums.
    bucket
        Each one's place among the buckets that are not empty.
    order
        The units bucket by bucket, and in a random order within each.
    """

    values: Sequence[Floats]
    bucket: Integers
    stratum: Integers | None
    ceiling: Floats | None = None
    order: Integers | None = None


@attrs.frozen(eq=False)
class Sample:
    """An arm's bucket sums, and their members if a methodology will read them.

    Attributes
    ----------
    arrivals
        The metric's sums with the period of entry for a stratum, where looks are taken.
    """

    sums: Sums
    members: Members | None = None
    arrivals: Sums | None = None
    entry_checksum: float = 0.0

    def without_covariates(self, covariates: Sequence[int]) -> "Sample":
        """Return the sample as if these covariates were 0 for every unit."""
        sums, members = self.sums, self.members
        measures, totals = np.ones(len(sums.origin)), np.ones(len(sums.table))
        measures[np.add(covariates, 1 + sums.is_ratio)] = 0
        totals[gram_columns(len(measures))[1:][measures == 0]] = 0
        if members:
            kept = measures if members.ceiling is None else totals
            members = attrs.evolve(members, values=list(map(np.multiply, members.values, kept)))
        sums = Sums(sums.table * totals[:, None, None], sums.origin * measures, sums.is_ratio)
        return attrs.evolve(self, sums=sums, members=members)


@attrs.frozen(eq=False)
class Measured:
    """A sample with its full-sample moments and its rows.

    Attributes
    ----------
    noise
        The variance of ``mean``.
    units
        Its units' ids or rows, with their outcomes and any denominators, to match other metrics.
    """

    sample: Sample
    whole: ArmMoments
    n: float
    mean: float
    noise: float
    index: Index
    units: tuple[Keys | Index, Sequence[Floats]] | None

    @classmethod
    def of(
        cls, sample: Sample, index: Index, units: tuple[Keys | Index, Sequence[Floats]] | None
    ) -> Self:
        whole = sample.sums.whole()
        n = whole.n.item()
        return cls(sample, whole, n, whole.mean.item(), whole.variance.item() / n, index, units)

    @property
    def first_row(self) -> int:
        return first_of(self.index)

    @property
    def denominator_noise(self) -> float:
        """The squared relative error of the mean denominator, or 0 for a plain mean."""
        if not self.whole.is_ratio:
            return 0.0
        return float(self.whole.covariance[0, 1, 1] / self.whole.means[0, 1] ** 2) / self.n


@attrs.define(eq=False, kw_only=True)
class Sampler:
    """Makes the samples of one experiment in one segment, and tallies what it did to their rows.

    Attributes
    ----------
    flagged
        The covariates that get a second column, which says where they are missing.
    """

    cells: Cells
    salt: int
    kept: Kept
    tally: Counter[str]
    flagged: Sequence[str]
    stratum_number: Integers | None
    strata: int
    repeats: bool

    @classmethod
    def of(cls, cells: Cells, index: Index, **fields: Any) -> Self:
        gaps = [name for name in cells.schema.covariates if name in cells.gaps]
        flagged = [name for name in gaps if np.isnan(cells.numbers[name][index]).any()]
        number, strata = cells.strata_of(index)
        return cls(
            cells=cells,
            flagged=[] if cells.schema.sums else flagged,
            stratum_number=number,
            strata=strata,
            **fields,
        )

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return (*self.cells.schema.covariates, *(name + MISSING for name in self.flagged))

    def arms(
        self, index: Index, arms: Mapping[str, Index], outcome: str, salts: Sequence[int]
    ) -> dict[str, Measured | None]:
        """Return the arms that these rows are in, with None for one that lacks the outcome."""
        schema = self.cells.schema
        names = [outcome, *schema.measures[len(schema.outcomes) :]]
        if schema.sums:
            return {name: self._from_sums(rows, names) for name, rows in arms.items()}
        if together := self._together(index, arms, names):
            return together
        return {
            name: self._from_units(rows, names, salt)
            for (name, rows), salt in zip(arms.items(), salts, strict=True)
        }

    def _together(
        self, index: Index, arms: Mapping[str, Index], names: Sequence[str]
    ) -> dict[str, Measured | None]:
        """Sum large, interleaved arms as if they were strata, if nothing else needs them apart."""
        cells, schema = self.cells, self.cells.schema
        sizes = [0 if isinstance(rows, slice) else len(rows) for rows in arms.values()]
        if cells.unit is None or min(sizes, default=0) <= BUCKETS or sum(sizes) < size_of(index):
            return {}
        per_unit = self.kept or self.repeats or cells.gaps or schema.looks or schema.stratum
        if per_unit or schema.outcomes[1:] or schema.roles.all("metric", "bucket"):
            return {}
        codes = cells.arm.codes[[first_of(rows) for rows in arms.values()]].tolist()
        if (span := max(codes) + 1 - min(codes)) > 2 * len(arms):
            return {}
        cell = assignment.buckets_by_id(pick(cells.unit, index), self.salt).astype(np.int32)
        cell *= span
        cell += pick(cells.arm.codes, index) - min(codes)
        measures = [pick(cells.numbers[name], index) for name in names]
        sums = Sums.of_units(measures, cell, span, self._is_ratio)
        return {
            name: Measured.of(Sample(sums.of_stratum(code - min(codes))), rows, None)
            for (name, rows), code in zip(arms.items(), codes, strict=True)
        }

    def _from_sums(self, rows: Index, names: Sequence[str]) -> Measured | None:
        cells, schema = self.cells, self.cells.schema
        assert cells.bucket is not None
        index = positions(rows)
        index = index[cells.numbers[schema.roles["n"]][index] > 0]
        if not len(index):
            return None
        stratum, label = self._stratum(index), cells.bucket[index]
        place = label if stratum is None else keys.mix(keys.mix(label), stratum.astype(np.uint64))
        ceiling = (
            cells.numbers[schema.roles["ceiling"]][index] if "ceiling" in schema.roles else None
        )
        if ceiling is not None:
            place = keys.mix(keys.mix(place), ceiling.view(np.uint64))
        if has_repeats(place):
            again = np.delete(index, np.unique(place, return_index=True)[1])
            raise cells.rows.error(
                again[0],
                schema.roles["bucket"],
                "is a bucket that this arm already has. Keep one row for each, or name the column "
                "that tells them apart with --by, --column metric=NAME or --column stratum=NAME",
            )
        summed = [(name,) for name in names] + [(names[i], names[j]) for i, j in pairs(len(names))]
        wanted = [schema.roles["n"], *(schema.sums[of] for of in summed)]
        bucket = assignment.buckets_by_label(label, self.salt)
        table = np.array([cells.numbers[name].take(index) for name in wanted])
        cell = self._cell(bucket, stratum)
        sums = Sums.of_sums(table, len(names), cell, self.strata, self._is_ratio)
        members = None
        if self.kept and ceiling is not None:
            members = Members(list(table), _renumbered(bucket, sums), stratum, ceiling)
        return Measured.of(Sample(sums, members), rows, None)

    def _from_units(self, rows: Index, names: Sequence[str], rank_salt: int) -> Measured | None:
        cells, schema = self.cells, self.cells.schema
        totalled, looks = 1 + self._is_ratio, schema.looks
        index = self._complete(rows, names[:totalled])
        if not size_of(index):
            return None
        measures = [pick(cells.numbers[name], index) for name in names]
        stratum = self._stratum(index)
        label = None if cells.bucket is None else cells.bucket[index]
        ids = None if cells.unit is None else pick(cells.unit, index)
        entry = None if cells.entry is None else cells.entry[index]
        if ids is not None and self.repeats:
            ids, first, unit = np.unique(ids, return_index=True, return_inverse=True)
            self.tally["summed"] += len(unit) - len(ids)
            measures = [_merge(x, unit, k < totalled) for k, x in enumerate(measures)]
            entry = None if entry is None else least(unit, entry)[first]
            stratum = self._one_each(stratum, index, first, unit, schema.stratum)
            label = self._one_each(label, index, first, unit, schema.roles.get("bucket"))
        for name in self.flagged:
            missing = np.isnan(measures[names.index(name)])
            measures[names.index(name)] = np.where(missing, 0.0, measures[names.index(name)])
            measures.append(missing.astype(np.float64))
            self.tally["no covariate"] += int(missing.sum())
        matching = (index if ids is None else ids, measures[:totalled])

        order: Integers | slice = slice(None)
        if ids is None:
            others = [*measures[1:], *(x for x in (stratum, label, entry) if x is not None)]
            if others:
                order = assignment.value_order(measures[0], *others)
            else:
                measures = [np.sort(measures[0])]
        if label is not None:
            bucket = assignment.buckets_by_label(label, self.salt)
        elif ids is not None:
            bucket = assignment.buckets_by_id(ids, self.salt)
        else:
            bucket = assignment.buckets_by_rank(order, len(measures[0]), rank_salt)
        sums = Sums.of_units(measures, self._cell(bucket, stratum), self.strata, self._is_ratio)
        members = Members(measures, _renumbered(bucket, sums), stratum) if self.kept else None
        if entry is None and self.kept < Kept.ORDER:
            return Measured.of(Sample(sums, members), rows, matching)
        ids = assignment.ranks(order, len(bucket)) if ids is None else ids
        if members and self.kept == Kept.ORDER:
            members = attrs.evolve(members, order=assignment.shuffled(bucket, ids, rank_salt))
        sample = Sample(sums, members)
        if entry is not None:
            cell = bucket * looks + assignment.periods(entry, ids, rank_salt, looks)
            arrivals = Sums.of_units(measures[:totalled], cell, looks, self._is_ratio)
            sample = Sample(sums, members, arrivals, _entry_checksum(entry, measures[0]))
        return Measured.of(sample, rows, matching)

    @property
    def _is_ratio(self) -> bool:
        return self.cells.schema.denominator is not None

    def _stratum(self, index: Index) -> Integers | None:
        if self.stratum_number is None or self.cells.stratum is None:
            return None
        return self.stratum_number[self.cells.stratum.codes[index]]

    def _cell(self, bucket: Integers, stratum: Integers | None) -> Integers:
        return bucket if stratum is None else bucket * self.strata + stratum

    def _complete(self, index: Index, needed: Sequence[str]) -> Index:
        """Leave out the rows that lack a value that the metric needs, or their unit's id."""
        cells = self.cells
        for name in filter(cells.gaps.__contains__, needed):
            index = self._without(index, np.isnan(cells.numbers[name][index]), name)
        if cells.unit is not None and cells.schema.roles["unit"] in cells.gaps:
            index = self._without(index, cells.unit[index] == NO_ID, cells.schema.roles["unit"])
        return index

    def _without(self, index: Index, empty: Array, column: str) -> Index:
        if not empty.any():
            return index
        self.tally[f"empty:{column}"] += int(empty.sum())
        return within(index, np.flatnonzero(~empty))

    def _one_each(
        self, values: Array | None, index: Index, first: Array, unit: Array, column: str | None
    ) -> Array | None:
        if values is None:
            return None
        if (differs := values != values[first][unit]).any():
            row = positions(index)[np.argmax(differs)]
            problem = "differs from an earlier row of the same unit. A unit can have only one"
            raise self.cells.rows.error(row, str(column), problem)
        each: Array = values[first]
        return each


def _entry_checksum(entry: Floats, outcome: Floats) -> float:
    """A number that moves when units' dates do, whatever the seed and the units of measure."""
    waited, above = entry - entry.min(), outcome - outcome.min()
    return 1 + float(
        np.mean((waited / (waited.mean() or 1) * (1 + above / (above.mean() or 1))) ** 2)
    )


def _renumbered(bucket: Integers, sums: Sums) -> Integers:
    if sums.buckets == BUCKETS:
        return bucket.astype(np.uint8)
    place: Integers = (np.bincount(bucket) > 0).cumsum(dtype=np.uint8) - np.uint8(1)
    return place.take(bucket)


def _merge(values: Floats, unit: Integers, total: bool) -> Floats:
    """Total a unit's rows, or average a covariate: its sum would grow with the treatment."""
    if total:
        return np.bincount(unit, values).astype(np.float64, copy=False)
    known = ~np.isnan(values)
    # Starting from one of its own values keeps a unit's repeated value exact.
    base = np.full(unit.max() + 1, np.nan)
    base[unit[known]] = values[known]
    moved = np.bincount(unit, np.where(known, values - base[unit], 0.0))
    mean: Floats = base + moved / np.maximum(np.bincount(unit, known), 1)
    return mean
