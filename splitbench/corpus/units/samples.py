"""One arm on one metric, from rows of units or from rows of bucket sums."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers, Keys
from splitbench.contract.errors import InputError
from splitbench.contract.units import ArmMoments
from splitbench.corpus.identity import least
from splitbench.corpus.units import assignment, columns
from splitbench.corpus.units.columns import NO_ID, Index
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.sums import Bands, Sums, gram_columns, pairs
from splitbench.storage import keys
from splitbench.tables import Labels, Rows

MAX_STRATA = 1_000
#: Ends the name of the covariate that marks where another is missing.
MISSING = " is missing"


@attrs.frozen(eq=False)
class Sample:
    """An arm's bucket sums, and its units if a methodology will read them.

    Attributes
    ----------
    units
        ``measures`` (outcome, any denominator, covariates) and any ``stratum``, with units along
        the last axis, bucket by bucket, and in a random order within each.
    bands
        The sums split by the size of the outcome, where a table of sums has that.
    arrivals
        The metric's sums with the period of entry for a stratum, where looks are taken.
    """

    sums: Sums
    units: Mapping[str, Array] | None = None
    bands: Bands | None = None
    arrivals: Sums | None = None

    def without_covariates(self, covariates: Sequence[int]) -> "Sample":
        """Return the sample as if these covariates were 0 for every unit."""
        sums, units, bands = self.sums, self.units, self.bands
        measures, columns = np.ones(len(sums.origin)), np.ones(sums.table.shape[-1])
        measures[np.add(covariates, 1 + sums.is_ratio)] = 0
        columns[gram_columns(len(measures))[1:][measures == 0]] = 0
        return Sample(
            attrs.evolve(sums, table=sums.table * columns, origin=sums.origin * measures),
            units and {**units, "measures": units["measures"] * measures[:, None]},
            bands and attrs.evolve(bands, sums=bands.sums * columns[:, None]),
            self.arrivals,
        )


@attrs.frozen(eq=False)
class Measured:
    """A sample with its full-sample moments and its rows.

    Attributes
    ----------
    units
        Its units' ids or rows, with their outcomes and any denominators, to match other metrics.
    """

    sample: Sample
    whole: ArmMoments
    index: Index
    units: tuple[Keys | Index, Sequence[Floats]] | None = None

    @property
    def first_row(self) -> int:
        return columns.first_of(self.index)

    @property
    def n(self) -> float:
        return float(self.whole.n[0])

    @property
    def mean(self) -> float:
        return float(self.whole.mean[0])

    @property
    def noise(self) -> float:
        """The variance of ``mean``."""
        return float(self.whole.variance[0]) / self.n

    @property
    def denominator_noise(self) -> float:
        """The squared relative error of the mean denominator, or 0 for a plain mean."""
        if not self.whole.is_ratio:
            return 0.0
        return float(self.whole.covariance[0, 1, 1] / self.whole.means[0, 1] ** 2) / self.n


@attrs.frozen(eq=False, kw_only=True)
class Cells:
    """The converted columns of a batch of rows. ``gaps`` names those that have empty cells."""

    rows: Rows
    schema: Schema
    numbers: Mapping[str, Floats]
    gaps: frozenset[str]
    stratum: Labels | None
    unit: Keys | None
    bucket: Keys | None
    entry: Floats | None

    @classmethod
    def of(cls, rows: Rows, schema: Schema) -> Self:
        roles = schema.roles
        numbers = {name: rows.numbers(name) for name in schema.numbers}
        gaps = frozenset(name for name in numbers if not np.isfinite(numbers[name].sum()))
        for name in sorted(gaps):
            rows.refuse(np.isinf(numbers[name]), name, "is infinite")
        if schema.sums:
            numbers[roles["n"]] = rows.numbers(roles["n"], whole=True)
            _check_sums(rows, schema, numbers)
            numbers |= {name: rows.numbers(name) for name in roles.all("ceiling")}
        elif schema.denominator:
            rows.refuse(numbers[schema.denominator] < 0, schema.denominator, "is negative")
        ids = {r: columns.id_keys(rows, roles[r]) for r in ("unit", "bucket") if r in roles}
        if "unit" in ids and (ids["unit"] == NO_ID).any():
            gaps |= {roles["unit"]}
        if "bucket" in ids:
            rows.refuse(ids["bucket"] == NO_ID, roles["bucket"], "is not a bucket")
        return cls(
            rows=rows,
            schema=schema,
            numbers=numbers,
            gaps=gaps,
            stratum=columns.labels(rows, schema.stratum) if schema.stratum else None,
            unit=None if schema.sums else ids.get("unit"),
            bucket=ids.get("bucket"),
            entry=_entries(rows, roles["date"]) if schema.looks else None,
        )

    def strata_of(self, index: Index) -> tuple[Integers | None, int]:
        """Number one experiment's strata by name. An empty cell is a stratum too."""
        if self.stratum is None:
            return None, 1
        names = np.append(self.stratum.names, "")
        used = np.zeros(len(names), dtype=bool)
        used[self.stratum.codes[index]] = True
        if (count := int(used.sum())) > MAX_STRATA:
            raise InputError(
                f"The column {self.schema.stratum!r} makes {count:,} strata in one experiment, and "
                f"the limit is {MAX_STRATA:,}. Use bands, or make it a covariate."
            )
        number = np.zeros(len(names), dtype=np.int16)
        number[used] = names[used].argsort().argsort()
        return number, count


def _entries(rows: Rows, column: str) -> Floats:
    dates = rows.ordered(column)
    advice = "Stopping rules see units in order of entry. To ignore it, add --column date="
    rows.refuse(np.isnan(dates), column, f"is no date of entry. {advice}")
    return dates.astype(np.float64)


def _check_sums(rows: Rows, schema: Schema, numbers: Mapping[str, Floats]) -> None:
    n = numbers[schema.roles["n"]]
    rows.refuse(~(n >= 0) | (n != np.floor(n)), schema.roles["n"], "is not a number of units")
    for name in schema.numbers:
        advice = "is not a sum. Fill or filter out missing values before summing"
        rows.refuse(np.isnan(numbers[name]) & (n > 0), name, advice)
    for name in schema.measures:
        total, squares = schema.sums[name,], schema.sums[name, name]
        impossible = numbers[squares] * n < numbers[total] ** 2 * (1 - 1e-4)
        rows.refuse(impossible, squares, f"is too small to be the sum of squares behind {total}")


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
    keep_units: bool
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

    def from_sums(self, index: Index, outcome: str) -> Sample | None:
        cells, schema = self.cells, self.cells.schema
        assert cells.bucket is not None
        index = columns.positions(index)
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
        names = [outcome, *schema.measures[len(schema.outcomes) :]]
        summed = [(name,) for name in names] + [(names[i], names[j]) for i, j in pairs(len(names))]
        wanted = [schema.roles["n"], *(schema.sums[of] for of in summed)]
        bucket = assignment.buckets_by_label(label, self.salt)
        table = np.array([cells.numbers[name][index] for name in wanted])
        cell = self._cell(bucket, stratum)
        sums = Sums.of_sums(list(table), len(names), cell, self.strata, self._is_ratio)
        if ceiling is None or not self.keep_units:
            return Sample(sums)
        occupied = np.unique(bucket, return_inverse=True)[1]
        return Sample(sums, bands=Bands(ceiling, occupied, stratum, table))

    def from_units(
        self, index: Index, outcome: str, rank_salt: int
    ) -> tuple[Sample, Keys | Index, Sequence[Floats]] | None:
        """Return the sample; and who its units are with their measures, to match other metrics."""
        cells, schema = self.cells, self.cells.schema
        names = [outcome, *schema.measures[len(schema.outcomes) :]]
        totalled = 1 + self._is_ratio
        index = self._complete(index, names[:totalled])
        if not columns.size_of(index):
            return None
        measures = [cells.numbers[name][index] for name in names]
        stratum = self._stratum(index)
        label = None if cells.bucket is None else cells.bucket[index]
        ids = None if cells.unit is None else cells.unit[index]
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

        if ids is None:
            rest = [found for found in (stratum, label, entry) if found is not None]
            ordered = iter(assignment.in_value_order([*measures, *rest]))
            measures = [next(ordered) for _ in measures]
            stratum, label, entry = (
                x if x is None else next(ordered) for x in (stratum, label, entry)
            )
        if label is not None:
            bucket = assignment.buckets_by_label(label, self.salt)
        elif ids is not None:
            bucket = assignment.buckets_by_id(ids, self.salt)
        else:
            bucket = assignment.buckets_by_rank(len(measures[0]), rank_salt)
        sums = Sums.of_units(measures, self._cell(bucket, stratum), self.strata, self._is_ratio)
        arrivals = None
        if entry is not None:
            period = assignment.periods(entry, ids, rank_salt, schema.looks)
            cell = bucket * schema.looks + period
            arrivals = Sums.of_units(measures[:totalled], cell, schema.looks, self._is_ratio)
        if not self.keep_units:
            return Sample(sums, arrivals=arrivals), *matching
        order = assignment.shuffled(bucket, ids, rank_salt)
        units = {"measures": np.array([values.take(order) for values in measures])}
        if stratum is not None:
            units["stratum"] = stratum.take(order).astype(np.intp)
        return Sample(sums, units, arrivals=arrivals), *matching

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
        return columns.within(index, np.flatnonzero(~empty))

    def _one_each(
        self, values: Array | None, index: Index, first: Array, unit: Array, column: str | None
    ) -> Array | None:
        if values is None:
            return None
        if (differs := values != values[first][unit]).any():
            row = columns.positions(index)[np.argmax(differs)]
            problem = "differs from an earlier row of the same unit. A unit can have only one"
            raise self.cells.rows.error(row, str(column), problem)
        each: Array = values[first]
        return each


def has_repeats(ids: Keys) -> bool:
    if (ids[1:] > ids[:-1]).all():
        return False
    # Half as many bytes sort twice as fast, and tell apart the ids that count up from somewhere.
    narrow = ids.max() - ids.min() < 1 << 32
    ordered = ids.astype(np.uint32 if narrow else np.uint64)
    ordered.sort()
    return bool((ordered[1:] == ordered[:-1]).any())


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
