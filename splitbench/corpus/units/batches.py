"""Cut a table into batches of whole experiments, so that memory follows the largest of them."""

import contextlib
import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, Self

import attrs
import numpy as np

from splitbench.contract.errors import InputError
from splitbench.corpus.choices import limit_groups
from splitbench.corpus.corpus import GroupName
from splitbench.corpus.identity import groups_of
from splitbench.corpus.units.experiments import Experiment, experiment_labels, read_experiments
from splitbench.corpus.units.index import Index, by_code, positions, take
from splitbench.corpus.units.labels import coded, labels_of
from splitbench.corpus.units.samples import Kept
from splitbench.corpus.units.schema import Schema
from splitbench.tables import Rows, Table
from splitbench.tables.names import alike
from splitbench.tables.rows import Chunk
from splitbench.tables.sources import Memory, Source

#: The most rows in one experiment, and the most experiments in a corpus.
MAX_ROWS = 50_000_000
MAX_EXPERIMENTS = 200_000

#: Rows that a batch aims at, and that are read at once.
BATCH_ROWS = 400_000
_READ_ROWS = 1 << 20
#: If batches would read each row more often than this, the rows are first sorted out to them.
_MOST_REREADS = 3.0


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
    return [slice(start, min(start + _READ_ROWS, size)) for start in range(0, size, _READ_ROWS)]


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


class _Spill:
    """Rows that wait on disk, in a file with no name: however the process ends, they go with it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()

    def keep(self, chunk: Chunk) -> Callable[[], Chunk]:
        """Write a chunk, and return the function that reads it back once all are written."""
        place = self._file.tell()
        source = Source(name=chunk.source.name, header=(), notation=chunk.source.notation)
        pickle.dump(attrs.evolve(chunk, source=source), self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()

        def read() -> Chunk:
            with self._lock:
                self._file.seek(place)
                found: Chunk = pickle.load(self._file)
            return found

        return read


@attrs.frozen(eq=False)
class Batch:
    """Some whole experiments, and the pieces of a table to read them from."""

    names: Collection[str]
    size: int
    schema: Schema
    pieces: Sequence[tuple[Table, slice]] = ()
    #: Rows that were sorted out to this batch already, or what reads them back from disk.
    chunks: Sequence[Chunk | Callable[[], Chunk]] = ()
    date_order: str | None = None
    #: Each experiment's first and last row number, if it is one unbroken run in memory.
    runs: Mapping[str, tuple[int, int]] | None = None

    @property
    def reads_files(self) -> bool:
        """Whether a worker that sees the same files can load it."""
        return bool(self.pieces) and all(is_streamed(piece) for piece, _ in self.pieces)

    def load(self, seed: int, kept: Kept) -> Iterator[Experiment]:
        chunks = [chunk if isinstance(chunk, Chunk) else chunk() for chunk in self.chunks]
        wanted = self.schema.without_experiment().columns if self.runs else self.schema.columns
        for piece, span in self.pieces:
            size = _READ_ROWS if is_streamed(piece) else MAX_ROWS
            for rows in narrowed(piece, span).batches(wanted, size):
                chunks += self._own(rows) if is_streamed(piece) else rows.chunks
        rows = Rows(tuple(chunks), self.date_order)
        return read_experiments(rows, self.schema, self._places(rows), seed, kept)

    def _places(self, rows: Rows) -> dict[str, Index]:
        """Where each of its experiments stands among ``rows``."""
        if self.runs:
            return {
                name: slice(*rows.row.searchsorted([first, last + 1]).tolist())
                for name, (first, last) in self.runs.items()
            }
        labels = experiment_labels(rows, self.schema)
        found = {labels.names[k]: at for k, at in by_code(labels.codes).items() if k >= 0}
        return {name: index for name, index in found.items() if name in self.names}

    def _own(self, rows: Rows) -> Iterator[Chunk]:
        labels = experiment_labels(rows, self.schema)
        wanted = np.array([*(name in self.names for name in labels.names), False])
        if wanted[:-1].all() and labels.codes.min() >= 0:
            yield from rows.chunks
        elif (index := by_code(wanted[labels.codes].view(np.int8)).get(1)) is not None:
            yield take(rows.chunks[0], index)


def is_streamed(piece: Table) -> bool:
    return not isinstance(piece.sources[0], Memory)


@contextlib.contextmanager
def batches_of(survey: Survey, schema: Schema, names: Iterable[str]) -> Iterator[list[Batch]]:
    """Yield batches that hold these experiments, which can be loaded until the block ends."""
    names = sorted(names, key=lambda name: next(iter(survey.extents[name].spans.items())))
    planned = [_batch(survey, schema, members) for members in _members(survey, names)]
    batches, read = [batch for batch, _ in planned], sum(rows for _, rows in planned)
    places = sorted({place for name in names for place in survey.extents[name].spans})
    if read <= _MOST_REREADS * sum(survey.sizes[place] for place in places):
        yield batches
        return
    pieces, spill = [survey.pieces[place] for place in places], None
    with contextlib.ExitStack() as stack:
        try:
            if any(map(is_streamed, pieces)):
                spill = _Spill(stack.enter_context(tempfile.TemporaryFile()))
            batches = _sort_out(pieces, schema, batches, spill)
        except OSError as error:
            raise InputError(
                f"Cannot sort the rows by experiment in a temporary folder: {error.strerror}. Set "
                "TMPDIR to a disk with more room, or store the table in order of experiment."
            ) from error
        yield batches


def _members(survey: Survey, names: Sequence[str]) -> list[list[str]]:
    # A piece of a file is read whole, so batches are made about as large as pieces.
    sizes = zip(survey.pieces, survey.sizes, strict=True)
    largest = max((size for piece, size in sizes if is_streamed(piece)), default=0)
    target = max(BATCH_ROWS, min(largest, _READ_ROWS))
    members: list[list[str]] = []
    held = target
    for name in names:
        if held >= target:
            members.append([])
            held = 0
        members[-1].append(name)
        held += survey.extents[name].rows
    return members


def _batch(survey: Survey, schema: Schema, names: Sequence[str]) -> tuple[Batch, int]:
    """Return a batch, and how many rows it would read."""
    numbers: dict[int, list[int]] = defaultdict(list)
    for name in names:
        for place, span in survey.extents[name].spans.items():
            numbers[place] += span
    pieces, read = [], 0
    for place, own in sorted(numbers.items()):
        part = _span(survey.pieces[place], min(own), max(own))
        pieces.append((survey.pieces[place], part))
        read += len(range(survey.sizes[place])[part])
    size = sum(survey.extents[name].rows for name in names)
    runs = {name: next(iter(survey.extents[name].spans.values())) for name in names}
    in_memory = len(pieces) == 1 and not is_streamed(pieces[0][0])
    unbroken = in_memory and size == sum(last + 1 - first for first, last in runs.values())
    date_order = survey.pieces[0].date_order
    return Batch(
        frozenset(names), size, schema, pieces, (), date_order, runs if unbroken else None
    ), read


def _sort_out(
    pieces: Sequence[Table], schema: Schema, batches: Sequence[Batch], spill: _Spill | None
) -> list[Batch]:
    """Pass over rows whose experiments are interleaved once, and hand each to its batch."""
    batch_of = {name: number for number, batch in enumerate(batches) for name in batch.names}
    kept: list[list[Chunk | Callable[[], Chunk]]] = [[] for _ in batches]
    for read in (rows for piece in pieces for rows in piece.batches(schema.columns)):
        rows = coded(read, schema.roles.all("experiment", "arm"))
        labels = experiment_labels(rows, schema)
        number = np.array([*(batch_of.get(name, -1) for name in labels.names), -1])
        codes = number.astype(np.min_scalar_type(-len(batches) - 1))[labels.codes]
        for code, index in by_code(codes).items():
            if code < 0:
                continue
            chunk = take(rows.chunks[0], positions(index) if spill else index)
            kept[code].append(spill.keep(chunk) if spill else chunk)
    return [
        attrs.evolve(batch, pieces=(), runs=None, chunks=chunks)
        for batch, chunks in zip(batches, kept, strict=True)
    ]


def _span(piece: Table, first: int, last: int) -> slice:
    """Where the rows from one number to another stand in a piece. A file's is read whole."""
    source = piece.sources[0]
    if not isinstance(source, Memory):
        return slice(None)
    if source.row is None:
        return slice(first - 1, last)
    return slice(*np.searchsorted(source.row, [first, last + 1]).tolist())


def narrowed(piece: Table, span: slice) -> Table:
    """Some rows of a piece in memory, or the whole of a file's."""
    source = piece.sources[0]
    if not isinstance(source, Memory):
        return piece
    row = np.arange(span.start + 1, span.stop + 1) if source.row is None else source.row[span]
    data = getattr(source.data, "iloc", source.data)[span]
    return attrs.evolve(piece, sources=(attrs.evolve(source, data=data, row=row),))
