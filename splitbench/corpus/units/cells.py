"""The columns of a batch of rows, converted and checked."""

from collections.abc import Iterable, Mapping
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers, Keys
from splitbench.contract.errors import InputError
from splitbench.corpus.units.ids import NO_ID, id_keys, keys_without_point
from splitbench.corpus.units.index import Index
from splitbench.corpus.units.labels import labels_of
from splitbench.corpus.units.schema import Schema
from splitbench.tables import Labels, Rows

MAX_STRATA = 1_000


@attrs.frozen(eq=False, kw_only=True)
class Cells:
    """The converted columns of a batch of rows. ``gaps`` names those that have empty cells."""

    rows: Rows
    schema: Schema
    numbers: Mapping[str, Floats]
    gaps: frozenset[str]
    arm: Labels
    stratum: Labels | None
    unit: Keys | None
    bucket: Keys | None
    entry: Floats | None

    @classmethod
    def of(cls, rows: Rows, schema: Schema, experiments: Iterable[Index]) -> Self:
        roles = schema.roles
        numbers = {name: rows.numbers(name) for name in schema.numbers}
        gaps = frozenset(
            name for name in numbers if not np.isfinite(np.einsum("i->", numbers[name]))
        )
        for name in sorted(gaps):
            rows.refuse(np.isinf(numbers[name]), name, "is infinite")
        if schema.sums:
            numbers[roles["n"]] = rows.numbers(roles["n"], whole=True)
            _check_sums(rows, schema, numbers)
            numbers |= {name: rows.numbers(name) for name in roles.all("ceiling")}
        elif schema.denominator:
            rows.refuse(numbers[schema.denominator] < 0, schema.denominator, "is negative")
        ids = {r: id_keys(rows, roles[r]) for r in ("unit", "bucket") if r in roles}
        if "unit" in ids and (plain := keys_without_point(rows, roles["unit"])) is not None:
            # Where all are written alike they keep their keys, and so the buckets that records saw.
            for index in experiments:
                if ((ids["unit"][index] == plain[index]) & (plain[index] != NO_ID)).any():
                    ids["unit"][index] = plain[index]
        if "unit" in ids and (ids["unit"] == NO_ID).any():
            gaps |= {roles["unit"]}
        if "bucket" in ids:
            rows.refuse(ids["bucket"] == NO_ID, roles["bucket"], "is not a bucket")
        return cls(
            rows=rows,
            schema=schema,
            numbers=numbers,
            gaps=gaps,
            arm=labels_of(rows, roles["arm"]).without_na(),
            stratum=labels_of(rows, schema.stratum) if schema.stratum else None,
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
