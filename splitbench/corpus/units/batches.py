"""Cut a table into batches of whole experiments, so that memory follows the largest of them."""

import contextlib
import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO

import attrs
import numpy as np

from splitbench.contract.errors import InputError
from splitbench.corpus.units.experiments import Experiment, experiment_labels, read_experiments
from splitbench.corpus.units.index import Index, by_code, positions, take
from splitbench.corpus.units.labels import coded
from splitbench.corpus.units.samples import Kept
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.survey import MAX_ROWS, READ_ROWS, Survey, is_streamed, narrowed
from splitbench.tables import Rows, Table
from splitbench.tables.rows import Chunk
from splitbench.tables.sources import Memory, Source

#: Rows that a batch aims at.
BATCH_ROWS = 400_000
#: If batches would read each row more often than this, the rows are first sorted out to them.
_MOST_REREADS = 3.0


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
            size = READ_ROWS if is_streamed(piece) else MAX_ROWS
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
    target = max(BATCH_ROWS, min(largest, READ_ROWS))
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
