"""The text beside a record, so that a diff shows what was accepted."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from splitbench.contract.plugin import spell
from splitbench.regression.matching import experiments_in
from splitbench.regression.protocols import recorded_boards
from splitbench.regression.selection import spelled
from splitbench.regression.stored import Record, StoredCorpus, StoredEntry, StoredReplays
from splitbench.storage.files import write_text

_HEAD = "# What splitbench record stored in the file beside this one. Commit the two together."


def write_summary(record: Record, path: Path) -> Iterator[str]:
    """Write ``PATH.txt``, unless a file of another kind is there. Yield a note if so."""
    target = path.with_name(f"{path.name}.txt")
    if target.exists() and not (
        target.is_file() and target.read_bytes().startswith(_HEAD.encode())
    ):
        yield f"{target} is some other file, so no summary of the record was written there."
    elif path.is_file():
        lines = [_HEAD, "", "Entries", *map(_entry, record.entries)]
        lines += [line for corpus in record.corpora for line in _corpus(corpus)]
        lines += _replays(record.replays) if record.replays else ()
        write_text(target, "".join(" ".join(line.splitlines()) + "\n" for line in lines))


def _entry(entry: StoredEntry) -> str:
    about = {"from": entry.version, "owner": entry.owner, "formerly": ", ".join(entry.formerly)}
    said = "".join(f"; {key} {value}" for key, value in about.items() if value)
    return f"  {entry.label} = {entry.spelled}{said}"


def _options(options: Mapping[str, Any]) -> str:
    chosen = ((k, v) for k, v in options.items() if v is not None and v is not False)
    return ", ".join(f"{key}={spell(value)}" for key, value in chosen)


def _replays(replays: StoredReplays) -> Iterator[str]:
    yield from ("", "Protocols", *(_entry(each.entry) for each in replays.protocols))
    yield from (
        "",
        f"Replays of {replays.history} to {replays.last_day}: {_options(replays.options)}",
    )
    for board in recorded_boards(replays):
        yield from ("", f"  {board.performance} at {board.segment}")
        yield from (f"    {label}: {error:.6g}" for label, error in board.performances.items())


def _corpus(corpus: StoredCorpus) -> Iterator[str]:
    yield from (
        "",
        f"Corpus {corpus.title}",
        f"  {_options({**corpus.reading, **corpus.settings})}",
    )
    for group in corpus.groups:
        for board in group.boards:
            place = f" on {spelled(group.name)}" if any(group.name) else ""
            size = (
                f"{len(board.test)} tests in {experiments_in(group.tests, board.test)} experiments"
            )
            yield from ("", f"  {board.performance}{place}: {size}")
            for label, scores in sorted(board.scores.items()):
                line = f"    {label}: {np.average(scores, weights=board.weight):.6g}"
                launches = board.launches.get(label)
                yield line if launches is None else f"{line}, launches {launches.sum():.6g}"
