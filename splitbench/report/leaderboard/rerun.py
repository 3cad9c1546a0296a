"""All that a reader needs to get a leaderboard's numbers again."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from splitbench.ranking.boards import Board, Leaderboard
from splitbench.report import numbers
from splitbench.report.document import Block, Code, Facts, Paragraph
from splitbench.results import plain


def instructions(result: Leaderboard) -> Iterator[Block]:
    commands = (shlex.join(["splitbench", *r["command"]]) for r in result.runs if r.get("command"))
    yield from map(Code, dict.fromkeys(commands))
    for run in result.runs:
        boards = [board for board in result.boards if board.corpus == run["corpus"]]
        if not run["sources"]:
            yield Paragraph("The corpus was a table in memory. Give it the name corpus.")
        yield Code(python_call(run, boards), "python")
        splits = (json.dumps(plain(board.splitting), ensure_ascii=False) for board in boards)
        versions = (f"{name} {version}".strip() for name, version in run["versions"].items())
        yield Facts(
            [
                ("Corpus", run["corpus"]),
                ("Splitting", "; ".join(dict.fromkeys(splits))),
                ("Versions", numbers.listing(versions)),
            ]
        )


def python_call(run: Mapping[str, Any], boards: Sequence[Board]) -> str:
    """The call of ``leaderboard`` that gives these boards."""
    rows = [row for board in boards for row in board.rows]
    arguments = {
        "registry": run["registry"],
        "plugins": run.get("plugins"),
        "methodologies": run["methodologies"],
        "performance": list(dict.fromkeys(board.performance for board in boards)),
        "baseline": list(dict.fromkeys(board.baseline for board in boards)),
        **run["reading"],
        **run["settings"],
        "full_sample": any(row.full_sample for row in rows),
        "sensitivity": any(row.sensitivity for row in rows),
        "curve": any(board.curve for board in boards),
    }
    lines = [
        repr(run["sources"]) if run["sources"] else "corpus",
        *(
            f"{name}={value!r}"
            for name, value in plain(arguments).items()
            if value is not False and value not in (None, [], {})
        ),
    ]
    listed = "".join(f"    {line},\n" for line in lines)
    return f"import splitbench as sb\n\nresult = sb.leaderboard(\n{listed})"
