"""Which experiment, arm, metric, segment and snapshot each row belongs to."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Floats, Integers, Keys
from splitbench.contract.errors import InputError
from splitbench.corpus.choices import combine, first_of_each, limit_groups
from splitbench.corpus.roles import Roles
from splitbench.corpus.sheet import holds_text
from splitbench.storage import keys
from splitbench.tables import Labels, Rows


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Identity:
    """Arrays with one element for each row. A label is None where the table has no such column.

    Attributes
    ----------
    group, group_names
        The row's metric and segment as one integer, and the names that each integer stands for.
    age
        The snapshot. For dates it counts days, and the experiment's first is day 1.
    """

    group: Integers
    group_names: list[tuple[str | None, str | None]]
    experiment: Labels | None
    arm: Labels | None
    control: Labels | None
    age: Floats | None

    @classmethod
    def read(cls, rows: Rows, roles: Roles, metric: Labels | None, segment: Labels | None) -> Self:
        experiment = filled_labels(rows, roles, "experiment")
        group, names = groups_of(len(rows), metric, segment)
        limit_groups(len(names))
        return cls(
            group=group,
            group_names=names,
            experiment=experiment,
            arm=filled_labels(rows, roles, "arm"),
            control=filled_labels(rows, roles, "control"),
            age=_ages(rows, roles["snapshot"], experiment) if "snapshot" in roles else None,
        )

    def cells(self, *labels: Labels | None, by_age: bool = False) -> Integers:
        """Number the rows' experiments within each group, or finer by ``labels`` and age."""
        age = pd.factorize(self.age)[0] if by_age and self.age is not None else None
        finer = [found.codes for found in labels if found is not None]
        return combine(self._whole, *finer, age) if finer or age is not None else self._whole

    @cached_property
    def _whole(self) -> Integers:
        return combine(None if self.experiment is None else self.experiment.codes, self.group)

    def name_arms(self, size: Floats | None, *results: Floats) -> tuple[Labels, Keys]:
        """Label and key unnamed arms by their rank in size, which row order cannot change.

        An arm has one key on every metric if its size tells it from the experiment's others.
        """
        cell = self.cells(by_age=True)
        size = np.zeros(len(cell)) if size is None else np.nan_to_num(size)
        order = np.argsort(cell * len(cell) + size.argsort().argsort())
        tied = np.zeros(len(cell), dtype=bool)
        same = (np.diff(cell[order]) == 0) & (np.diff(size[order]) == 0)
        tied[order[1:][same]] = tied[order[:-1][same]] = True
        some = np.flatnonzero(tied)
        order[tied[order]] = some[np.lexsort([x[some] for x in (*results, size, cell)])]
        rank = rank_within(cell, order)
        key = np.where(np.bincount(cell)[cell] > 1, keys.mix(size.view(np.uint64)), np.uint64(0))
        if tied.any():
            metrics = keys.text_keys(np.array([metric or "" for metric, _ in self.group_names]))
            key = np.where(tied, keys.mix(metrics[self.group], rank.astype(np.uint64)), key)
        return numbered(rank), key


def rank_within(cell: Integers, order: Integers) -> Integers:
    """Return each row's place in its cell, given an ``order`` that sorts by cell."""
    sizes = np.bincount(cell)
    rank = np.empty(len(cell), dtype=np.int64)
    rank[order] = np.arange(len(cell)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank


def numbered(rank: Integers) -> Labels:
    return Labels(rank, np.array([f"#{k + 1}" for k in range(rank.max() + 1)], dtype=object))


def filled_labels(rows: Rows, roles: Roles, role: str) -> Labels | None:
    """Return a role's labels, which every row must have unless none does."""
    if role not in roles:
        return None
    labels = rows.labels(roles[role])
    if role == "experiment" and holds_text(rows, roles[role]):
        labels = labels.without_na()
    if not len(labels.names):
        return None
    rows.refuse(
        labels.codes < 0,
        roles[role],
        f"names no {role}. Fill it in on every row, or leave such rows out with --where",
    )
    return labels


def metric_labels(rows: Rows, roles: Roles) -> Labels | None:
    """Return each row's metric, with its type added where one name has several."""
    metric = filled_labels(rows, roles, "metric")
    if metric is None or "metric_type" not in roles:
        return metric
    kind = rows.labels(roles["metric_type"])
    codes = combine(metric.codes, kind.codes)
    first = first_of_each(codes)
    names, kinds = metric.take(first).text(), kind.take(first).text("")
    shared = np.bincount(metric.codes[first])[metric.codes[first]] > 1
    return Labels(codes, np.where(shared, names + " (" + kinds + ")", names))


def groups_of(
    count: int, metric: Labels | None, segment: Labels | None
) -> tuple[Integers, list[tuple[str | None, str | None]]]:
    if metric is None and segment is None:
        return np.zeros(count, dtype=np.int8), [(None, None)]
    group = combine(*(labels.codes for labels in (metric, segment) if labels is not None))
    first = first_of_each(group)
    names = [[None] * len(first) if x is None else x.take(first).text() for x in (metric, segment)]
    return group, list(zip(*names, strict=True))


def _ages(rows: Rows, column: str, experiment: Labels | None) -> Floats:
    if experiment is None:
        raise InputError(
            f"The snapshots in {column!r} need experiment ids. Add --column experiment=NAME."
        )
    age = rows.ordered(column)
    if age.dtype.kind == "f" and ((age > 19_000_101) & (age < 21_000_101)).all():
        age = rows.dates(column)
    rows.refuse(~np.isfinite(age), column, "is no snapshot. Every row needs a number or a date")
    if age.dtype.kind == "M":
        days = age.astype(np.int64) / 86_400
        return 1 + days - least(experiment.codes, days)
    return age


def least(codes: Integers, values: Floats) -> Floats:
    """Return, for each element, the least value among those that share its code."""
    lowest = np.full(codes.max(initial=0) + 1, np.inf)
    np.minimum.at(lowest, codes, values)
    return lowest[codes]
