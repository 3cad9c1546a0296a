"""All that a reader needs to get a leaderboard's numbers again."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from splitbench.phrases import series
from splitbench.ranking.boards import Board, Leaderboard
from splitbench.report.render.document import Block, Code, Facts, Paragraph
from splitbench.results import plain

#: The keys of a run that have a place of their own.
_SHOWN = {"command", "corpus", "sources", "registry", "plugins", "methodologies"}
_SHOWN |= {"reading", "settings", "report", "versions"}


def commands(runs: Sequence[Mapping[str, Any]]) -> Iterator[Code]:
    lines = (shlex.join(["splitbench", *run["command"]]) for run in runs if run.get("command"))
    return map(Code, dict.fromkeys(lines))


def instructions(result: Leaderboard) -> Iterator[Block]:
    yield from commands(result.runs)
    for run in result.runs:
        boards = [board for board in result.boards if board.corpus == run["corpus"]]
        if not run["sources"]:
            yield Paragraph("The corpus was in memory, not in a file: call it corpus.")
        yield Code(python_call(run, boards), "python")
        if run["methodologies"] and not run.get("command"):
            yield Paragraph(
                "Methodologies from your own code go in as objects, not names.", "muted"
            )
        splits = (_settings(board.splitting) for board in boards)
        versions = (f"{name} {version}".strip() for name, version in run["versions"].items())
        others = [(key.capitalize(), _settings(run[key])) for key in run if key not in _SHOWN]
        yield Facts(
            [
                ("Corpus", run["corpus"]),
                ("Splitting", "; ".join(dict.fromkeys(splits))),
                ("Versions", series(versions)),
                *others,
            ]
        )


def _settings(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_settings(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_settings, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def python_call(run: Mapping[str, Any], boards: Sequence[Board]) -> str:
    """The call of ``leaderboard`` that gives these boards."""
    rows = [row for board in boards for row in board.rows]
    baselines = {(board.kind, board.baseline) for board in boards}
    # Only a registry can give two boards of one kind different baselines, so it decides then.
    chosen = boards if len(baselines) == len({kind for kind, _ in baselines}) else ()
    arguments = {
        "registry": run["registry"],
        "plugins": run.get("plugins"),
        "methodologies": run["methodologies"],
        "performance": list(dict.fromkeys(board.performance for board in chosen)),
        "baseline": list(dict.fromkeys(board.baseline for board in chosen)),
        **run["reading"],
        **run["settings"],
        **run.get("report", {}),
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
