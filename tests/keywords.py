"""Write the keywords that editors complete, from the options: ``python -m tests.keywords``."""

from pathlib import Path

from splitbench.runs.settings import options_about

PATH = Path(__file__).parents[1] / "splitbench" / "options" / "keywords.py"
TEMPLATE = '''"""Keywords for editors to complete. ``python -m tests.keywords`` writes this file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict


class ReadKeywords(TypedDict, total=False):
{}


class RunKeywords(ReadKeywords, total=False):
{}


class LeaderboardKeywords(RunKeywords, total=False):
{}


class JobKeywords(RunKeywords, total=False):
    performance: Any
    baseline: Any
    plugins: Any
    registry: str | PathLike[str] | None
'''


def source():
    blocks = (
        "\n".join(f"    {k}: {o.values.annotation} | None" for k, o in options_about(*t).items())
        for t in (("reading", "file"), ("scores", "work"), ("report",))
    )
    return TEMPLATE.format(*blocks).replace("'", '"')


if __name__ == "__main__":
    PATH.write_text(source())
