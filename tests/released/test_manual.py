"""A program that follows the manual of release 0.1.0 must keep working."""

import importlib
import re
import subprocess
from pathlib import Path

import pytest

from tests.docs.test_examples import empty_folder, run_page  # noqa: F401

RELEASE = "851c2f1"
#: True of 19 calendars in 20. The changelog says that a seed draws another one than it did.
ONE_DRAW = "assert analysis.uplift.low < 0.05 < analysis.uplift.high\n"


def git(*words):
    done = subprocess.run(
        ["git", *words], cwd=Path(__file__).parent, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        pytest.skip("this clone does not hold the release's commit", allow_module_level=True)
    return done.stdout


FILES = git("ls-tree", "-r", "--name-only", "--full-tree", RELEASE, "docs", "README.md").split()


@pytest.mark.long
@pytest.mark.parametrize("page", [f for f in FILES if f.endswith(".md") and "tutorial" not in f])
def test_page(page, tmp_path):
    text = git("show", f"{RELEASE}:{page}").replace(ONE_DRAW, "")
    (tmp_path / "page.md").write_text(text, encoding="utf-8")
    run_page(tmp_path / "page.md")


def test_every_name_of_the_api_page_is_where_it_was():
    page = git("show", f"{RELEASE}:docs/api.md")
    names = re.findall(r"\.\. auto(?:function|class|exception):: ([\w.]+)", page)
    assert len(names) > 50
    for name in names:
        module, _, last = name.rpartition(".")
        assert hasattr(importlib.import_module(module), last), name
