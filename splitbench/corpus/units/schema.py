"""Which columns of a table of units, or of bucket sums, hold what."""

from collections.abc import Mapping
from typing import Self

import attrs

from splitbench.contract.errors import InputError
from splitbench.corpus.choices import BoardColumns, chosen_metrics
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles
from splitbench.phrases import listing
from splitbench.tables import Table

MAX_COVARIATES = 32

_MEASURES = ("outcome", "denominator", "covariate")
_LABELS = ("experiment", "arm", "metric", "unit", "bucket", "n", "currency", "ceiling")


@attrs.frozen(kw_only=True)
class Schema:
    """A unit corpus's columns.

    Attributes
    ----------
    outcomes, denominator, covariates
        The measures. In a table of units each is a column.
    sums
        In a table of bucket sums, the column that sums each measure and each product of two.
    named_metrics
        Whether each outcome's name is a metric's.
    looks
        At how many looks each arm is also summed, with its units in the order of their ``date``.
    repeats_differ
        Whether unused columns tell apart a unit's rows that have the same numbers. None if the
        table's first rows do not show.
    """

    roles: Roles
    options: ReadOptions
    extra: BoardColumns
    outcomes: tuple[str, ...]
    denominator: str | None
    covariates: tuple[str, ...]
    stratum: str | None
    sums: Mapping[tuple[str, ...], str]
    named_metrics: bool
    looks: int = 0
    repeats_differ: bool | None = False

    @classmethod
    def find(cls, table: Table, roles: Roles, options: ReadOptions) -> Self:
        given = options.columns
        # A column that merely has this name could hold anything, and buckets must be random.
        if roles.shape == "units" and not given.get("bucket"):
            roles = _without(roles, "bucket")
        if "snapshot" in roles or options.horizon is not None:
            raise InputError(
                f"Rows of {table.name} that share a unit are summed, so they cannot be snapshots "
                "of running totals. Keep one snapshot with --where, and add --column snapshot= "
                "to leave that role empty."
            )
        measures = {role: roles.all(role) for role in _MEASURES}
        sums = {}
        if roles.shape == "buckets":
            measures = _summed_measures(table, {k: given[k] for k in _MEASURES if k in given})
            sums = _sum_columns(table, measures)
        outcomes, covariates = measures["outcome"], measures["covariate"]
        if "ceiling" in roles and len(outcomes) > 1:
            raise InputError(
                "A ceiling belongs to one outcome. Choose it with --column outcome=NAME."
            )
        if len(covariates) > MAX_COVARIATES:
            raise InputError(f"The limit is {MAX_COVARIATES} covariates, not {len(covariates)}.")
        for name in {*covariates, *roles.all("stratum")}.intersection(outcomes):
            raise InputError(f"{name!r} is an outcome, so it cannot be a covariate or stratum too.")
        if "metric" in roles and len(outcomes) > 1:
            raise InputError(
                f"{table.name} has both a metric column and several outcomes. Choose one outcome, "
                "or add --column metric= to leave that role empty."
            )
        named = "metric" not in roles and outcomes != ("outcome",)
        if "metric" not in roles:
            outcomes = tuple(chosen_metrics(outcomes if named else [], options)) or outcomes
        return cls(
            roles=roles,
            options=options,
            extra=BoardColumns.find(table, roles, options),
            outcomes=outcomes,
            denominator=next(iter(measures["denominator"]), None),
            covariates=covariates,
            stratum=roles.get("stratum"),
            sums=sums,
            named_metrics=named,
        )

    def plain(self) -> Self:
        """The schema without the columns that only unit-level methodologies read."""
        return attrs.evolve(self, covariates=(), stratum=self.stratum if self.sums else None)

    def with_looks(self, looks: int | None) -> Self:
        """The schema that replays the order of arrival, where units have a date."""
        dated = "date" in self.roles and not self.sums
        return attrs.evolve(self, looks=looks) if looks and looks > 1 and dated else self

    def without_experiment(self) -> Self:
        """The schema for rows whose experiments are known already."""
        return attrs.evolve(self, roles=_without(self.roles, "experiment"))

    @property
    def has_roles(self) -> dict[str, bool]:
        found = {"covariate": self.covariates, "stratum": self.stratum}
        return {role: bool(v) for role, v in (found | {"denominator": self.denominator}).items()}

    @property
    def measures(self) -> list[str]:
        return [*self.outcomes, *filter(None, [self.denominator]), *self.covariates]

    @property
    def numbers(self) -> list[str]:
        """The columns of the measures, or of their sums."""
        if not self.sums:
            return self.measures
        used = set(self.measures)
        return list(dict.fromkeys(column for of, column in self.sums.items() if used >= set(of)))

    @property
    def columns(self) -> list[str]:
        """Every column to read."""
        labels = [*self.roles.all(*_LABELS), *filter(None, [self.stratum])]
        labels += self.roles.all("date") if self.looks else ()
        return list(dict.fromkeys([*labels, *self.numbers, *self.extra.names]))


def _without(roles: Roles, role: str) -> Roles:
    return attrs.evolve(roles, columns={k: v for k, v in roles.columns.items() if k != role})


def _summed_measures(
    table: Table, chosen: Mapping[str, tuple[str, ...]]
) -> dict[str, tuple[str, ...]]:
    """Name each X that has the columns sum_X and sum_X_X, by its role."""

    def measure(column: str) -> str:
        return column[4:] if column.lower().startswith("sum_") else column

    found = [
        measure(column)
        for column in table.columns
        if measure(column) != column and table.find(f"{column}_{measure(column)}")
    ]
    roles = {role: tuple(measure(table.column(name)) for name in chosen[role]) for role in chosen}
    free = [name for name in found if not any(name in names for names in roles.values())]
    for role in ("denominator", "covariate"):
        own = [name for name in free if name.lower().startswith(role)]
        roles.setdefault(role, tuple(own))
        free = [name for name in free if name not in own]
    if not roles.setdefault("outcome", tuple(free)):
        raise InputError(
            f"Each row of {table.name} is a bucket, so it needs the columns sum_outcome and "
            f"sum_outcome_outcome, the sum of squares. Its columns are: {listing(table.columns)}."
        )
    return roles


def _sum_columns(table: Table, roles: Mapping[str, tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    measures = [name for role in _MEASURES for name in roles[role]]
    sums: dict[tuple[str, ...], str] = {(name,): table.column(f"sum_{name}") for name in measures}
    for index, first in enumerate(measures):
        for second in measures[index:]:
            if column := table.find(f"sum_{first}_{second}", f"sum_{second}_{first}"):
                sums[first, second] = sums[second, first] = column
            elif first == second or second not in roles["outcome"]:
                raise InputError(
                    f"{table.name} needs the column sum_{first}_{second}: each bucket's sum of "
                    f"{first} × {second}."
                )
    return sums
