"""Run the manual's examples, and those in docstrings.

A page runs from top to bottom in an empty folder. A block captioned with a file's name is written
to that file. ``python`` blocks share one namespace. In ``bash`` blocks, each line that starts with
``splitbench`` must exit 0, or N if it ends in ``# exits N``. Other languages do not run.
"""

import doctest
import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from splitbench.cli.main import main
from tests.docs.pages import DOCS, blocks

#: The tutorial installs packages, so it runs in a shell and an environment of its own.
PAGES = sorted(p for p in DOCS.rglob("*.md") if p.stem != "tutorial" and "_build" not in p.parts)
PAGES.append(DOCS.parent / "README.md")
WITH_DOCTESTS = sorted(
    ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
    for root in (DOCS.parent / "splitbench", DOCS.parent / "plugins" / "splitbench_plugins")
    for path in root.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("page"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run_page(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page.read_text(encoding="utf-8")):
        if block.file:
            block.save(Path.cwd())
        if block.language == "python":
            # The padding makes a traceback show the page's own lines.
            exec(compile("\n" * (block.line - 1) + block.text, str(page), "exec"), namespace)
        elif block.language == "bash":
            for command, promised in block.commands():
                if command.startswith("splitbench "):
                    status = run_command(command)
                    assert status == promised, f"{page.name}:{block.line}: {command}"


def run_command(command):
    unquoted = re.sub(r"""'[^']*'|"[^"]*"|\s#.*""", "", command)
    if re.search(r"[|&;<>*$]", unquoted):
        return subprocess.run(["bash", "-o", "pipefail", "-c", command]).returncode
    try:
        return main(shlex.split(command, comments=True)[1:])
    except SystemExit as stop:
        return stop.code or 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page):
    run_page(page)


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_docstrings(name):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(importlib.import_module(name), optionflags=flags)
    assert attempted and not failed


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 1\n```\n\n```python\nassert x == 2\n```", AssertionError),
        ("````{note}\n```python\n1 / 0\n```\n````", ZeroDivisionError),
        ("```bash\nsplitbench leaderboard \\\n  absent.csv\n```", AssertionError),
        ("```bash\nsplitbench --version  # exits 1\n```", AssertionError),
        ("```{code-block} toml\n:caption: a.toml\n\nx = 1\n```\n```python\n"
         "assert open('a.toml').read() != 'x = 1\\n'\n```", AssertionError),
    ],
)  # fmt: skip
def test_a_wrong_example_fails(text, error, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(error):
        run_page(tmp_path / "page.md")


def test_the_board_that_the_manual_explains_is_what_its_command_prints(capsys):
    example, shown, *_ = blocks((DOCS / "reading-a-board.md").read_text(encoding="utf-8"))
    [(command, _)] = example.commands()
    run_command(command)
    assert " ".join(shown.text.split()) in " ".join(capsys.readouterr().out.split())
