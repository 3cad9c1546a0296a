"""Find where each experiment's rows are, from a pass over their ids alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import attrs
import numpy as np

from splitbench.contract.errors import InputError
from splitbench.corpus.choices import limit_groups
from splitbench.corpus.corpus import GroupName
from splitbench.corpus.identity import groups_of
from splitbench.corpus.units.experiments import experiment_labels
from splitbench.corpus.units.index import by_code
from splitbench.corpus.units.labels import labels_of
from splitbench.corpus.units.schema import Schema
from splitbench.tables import Rows, Table
from splitbench.tables.names import alike
from splitbench.tables.sources import Memory

#: The most rows in one experiment, and the most experiments in a corpus.
MAX_ROWS = 50_000_000
MAX_EXPERIMENTS = 200_000

#: Rows that are read at once.
READ_ROWS = 1 << 20


@attrs.define
class Extent:
    """Where an experiment's rows are: their first and last row number in each piece."""

    rows: int = 0
    spans: dict[int, tuple[int, int]] = attrs.field(factory=dict)


@attrs.frozen
class Survey:
    """A table's pieces and where each experiment is, from a pass over their ids alone.

    Attributes
    ----------
    sizes
        The rows in each piece, before any condition.
    unnamed, filtered
        How many rows have no experiment, and how many failed ``where``.
    """

    pieces: Sequence[Table]
    sizes: Sequence[int]
    extents: dict[str, Extent]
    unnamed: int
    filtered: int

    @classmethod
    def of(cls, table: Table, schema: Schema, run: Callable[..., Iterable[Any]] = map) -> Self:
        """Survey ``table``, with ``run`` in place of ``map`` over its pieces."""
        pieces = table.pieces()
        extents: dict[str | None, Extent] = defaultdict(Extent)
        jobs = [(place, span) for place, piece in enumerate(pieces) for span in _spans(piece)]
        results = run(_survey, [(pieces[place], span, schema) for place, span in jobs])
        seen = [0] * len(pieces)
        groups: set[GroupName] = set()
        for (place, _), (found, own) in zip(jobs, results, strict=True):
            groups |= own
            limit_groups(len(groups) * len(schema.outcomes))
            for name, count, first, last in found:
                extent = extents[name]
                extent.rows += count
                extent.spans[place] = (extent.spans.get(place, (first,))[0], last)
                seen[place] += count
                _check_limits(table, name, extent, len(extents))
        sizes = [piece.count() or count for piece, count in zip(pieces, seen, strict=True)]
        unnamed = extents.pop(None, Extent()).rows
        if not extents:
            if unnamed:
                column = schema.roles["experiment"]
                raise InputError(f"The column {column!r} of {table.name} names no experiment.")
            raise table.no_rows()
        named = {str(name): extent for name, extent in extents.items()}
        passed = unnamed + sum(extent.rows for extent in named.values())
        return cls(pieces, sizes, named, unnamed, sum(sizes) - passed)


def _spans(piece: Table) -> list[slice]:
    """Parts of a piece that can be surveyed side by side."""
    if is_streamed(piece):
        return [slice(None)]
    size = piece.sources[0].count() or 0
    return [slice(start, min(start + READ_ROWS, size)) for start in range(0, size, READ_ROWS)]


def _survey(
    job: tuple[Table, slice, Schema],
) -> tuple[list[tuple[str | None, int, int, int]], set[GroupName]]:
    """Return each experiment's count of rows with the first and last, and the rows' groups."""
    piece, span, schema = job
    found, groups = [], set()
    wanted = schema.roles.all("experiment") or schema.roles.all("arm")
    for rows in narrowed(piece, span).batches(
        [*wanted, *schema.roles.all("metric"), *dict(schema.extra.by)]
    ):
        groups |= _groups_in(rows, schema)
        labels = experiment_labels(rows, schema)
        if len(labels.names) > MAX_EXPERIMENTS:
            _check_limits(piece, None, Extent(), len(labels.take(slice(None)).names))
        for code, index in by_code(labels.codes).items():
            numbers = rows.row[index]
            name = labels.names[code] if code >= 0 else None
            found.append((name, len(numbers), int(numbers[0]), int(numbers[-1])))
    return found, groups


def _groups_in(rows: Rows, schema: Schema) -> set[GroupName]:
    metric = labels_of(rows, schema.roles["metric"]) if "metric" in schema.roles else None
    _, names = groups_of(len(rows), metric, schema.extra.segments(rows))
    wanted = schema.options.metric if metric is not None else ()
    return {name for name in names if not wanted or alike(name[0] or "", wanted)}


def _check_limits(table: Table, name: str | None, extent: Extent, experiments: int) -> None:
    if name is not None and extent.rows > MAX_ROWS:
        raise InputError(
            f"Experiment {name} of {table.name} has more than the limit of {MAX_ROWS:,} rows. "
            "Sum them by bucket where they are stored, and pass that table instead."
        )
    if experiments > MAX_EXPERIMENTS:
        raise InputError(
            f"{table.name} has more than the limit of {MAX_EXPERIMENTS:,} experiments. Check "
            "--column experiment=NAME, or choose some with --where."
        )


def is_streamed(piece: Table) -> bool:
    return not isinstance(piece.sources[0], Memory)


def narrowed(piece: Table, span: slice) -> Table:
    """Some rows of a piece in memory, or the whole of a file's."""
    source = piece.sources[0]
    if not isinstance(source, Memory):
        return piece
    row = np.arange(span.start + 1, span.stop + 1) if source.row is None else source.row[span]
    data = getattr(source.data, "iloc", source.data)[span]
    return attrs.evolve(piece, sources=(attrs.evolve(source, data=data, row=row),))
