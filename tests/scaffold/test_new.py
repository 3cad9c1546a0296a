"""Generated packages work as they are, and nothing of the user's is at risk."""

import json
import os
import re
import subprocess
import sys
import textwrap
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

import splitbench as sb
from splitbench.cli.main import main
from splitbench.scaffold.kinds import KINDS
from tests.scaffold.environments import UV

SOURCE = "git+https://example.com/acme/splitbench.git"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path.parent / "cache"))


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """A project of each kind under the longest name allowed, all installed in one folder."""
    root = tmp_path_factory.mktemp("projects")
    made = {kind: sb.new(f"{kind}-".ljust(32, "x"), kind, directory=root / kind) for kind in KINDS}
    install = ["pip", "install", "-q", "--no-deps", "--python", sys.executable]
    subprocess.run([UV, *install, "--target", root / "site", *made.values()], check=True)
    return root


def test_every_kind_passes_its_own_tests(projects):
    tests = [projects / kind / "tests" for kind in KINDS]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--import-mode=importlib", "--rootdir", projects, *tests],
        env=os.environ | {"PYTHONPATH": str(projects / "site")},
        capture_output=True,
        text=True,
    )
    assert re.search(r"= \d\d passed in ", done.stdout), done.stdout


@pytest.mark.parametrize("words", [["check"], ["format", "--check"]])
def test_every_kind_passes_ruff(projects, words):
    ruff = pytest.importorskip("ruff.__main__").find_ruff_bin()
    assert subprocess.run([ruff, *words, *(projects / kind for kind in KINDS)]).returncode == 0


@pytest.mark.parametrize("kind", KINDS)
def test_every_registry_runs_by_its_readme(projects, kind, monkeypatch, capsys):
    monkeypatch.syspath_prepend(projects / "site")
    monkeypatch.chdir(projects / kind)
    smaller = {"simulate": ["--experiments", "12"], "h2h": ["--replays", "10"]}
    for command in KINDS[kind].trial:
        assert command in Path("README.md").read_text()
        words = command.split()[1:]
        output = [] if words[0] == "simulate" else ["--format", "json"]
        assert main([*words, *smaller.get(words[0], []), *output]) == 0
    assert f'"{kind}-xxx' in capsys.readouterr().out
    if kind == "protocol":
        with Path("registry.toml").open("a") as registry:
            registry.write("[replays]\nreplays = 10\n")
    assert main(["record"]) == 0 and Path("registry.record").exists()
    assert main(["check", "--markdown", "summary"]) == 0
    assert "unchanged" in Path("summary").read_text()


def install_step(folder, source):
    """Run the workflow's installation with a pip that only says what it was asked."""
    workflow = (folder / ".github/workflows/test.yml").read_text()
    script = textwrap.dedent(re.search(r"run: \|\n(.*?)\n      - name", workflow, re.S)[1])
    words = ["bash", "-e", "-c", f'pip() {{ echo "pip $*"; }}\n{script}']
    variables = os.environ | {"SPLITBENCH_SOURCE": source}
    return subprocess.run(words, env=variables, capture_output=True, text=True)


def test_nothing_asks_an_index_for_splitbench():
    folder = sb.new("safe")
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["dependencies"] + project["optional-dependencies"]["test"] == ["numpy", "pytest"]
    unset = install_step(folder, "")
    assert unset.returncode == 1
    assert "variable SPLITBENCH_SOURCE" in unset.stdout and "pip install" not in unset.stdout
    assert install_step(folder, SOURCE).stdout.startswith(f"pip install {SOURCE}\n")


_COMMIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123"}}


@pytest.mark.parametrize(
    ("record", "source"),
    [
        ({"url": SOURCE[4:], **_COMMIT}, f"{SOURCE}@abc123"),
        ({"url": "ssh://git@example.com/a", **_COMMIT}, "git+ssh://git@example.com/a@abc123"),
        ({"url": SOURCE[4:], "subdirectory": "py", **_COMMIT}, f"{SOURCE}@abc123#subdirectory=py"),
        ({"url": "https://me:secret@example.com/a", **_COMMIT}, None),
        ({"url": "file:///home/me/splitbench", **_COMMIT}, None),
        ({"url": "file:///home/me/splitbench", "dir_info": {}}, None),
    ],
)
def test_the_source_is_where_this_installation_came_from(record, source, monkeypatch):
    # Once any library imports the backport, distributions are of its class.
    kind = type(metadata.distribution("splitbench"))
    read = kind.read_text
    monkeypatch.setattr(
        kind,
        "read_text",
        lambda self, name: json.dumps(record) if name == "direct_url.json" else read(self, name),
    )
    workflow = (sb.new("sourced") / ".github/workflows/test.yml").read_text()
    assert re.search(r"vars.SPLITBENCH_SOURCE(?: \|\| '(.*)')? }}", workflow)[1] == source


def test_a_named_source_reaches_the_workflow_and_the_readme():
    assert main(["new", "sourced", "--source", SOURCE]) == 0
    for name in (".github/workflows/test.yml", "README.md"):
        assert f"'{SOURCE}'" in Path("sourced", name).read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["2fast"], "starting with a letter"),
        (["../outside"], "--directory"),
        (["two words"], "cannot name"),
        (["café"], "English letters"),
        (["a" * 33], "2 to 32"),
        (["splitbench-"], "cannot name"),
        (["lambda"], "our-lambda"),
        (["none"], "None already means"),
        (["np"], "already means"),
        (["Empirical_Bayes"], "already has a plugin named empirical-bayes"),
        (["plugins"], "splitbench_plugins already exists"),
        (["fine", "--source", "git+https://me:secret@example.com/a"], "password"),
        (["fine", "--source", "it's"], "one thing that pip can install"),
    ],
)
def test_what_cannot_work_is_refused(words, message, capsys):
    assert main(["new", *words]) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_it_never_overwrites():
    (sb.new("mine") / "README.md").write_text("my words")
    Path("a-file").write_text("my words")
    for name, kept in (("mine", "mine/README.md"), ("a-file", "a-file")):
        with pytest.raises(sb.InputError, match="already exists"):
            sb.new(name, "rule")
        assert Path(kept).read_text() == "my words"


def test_a_new_repository_may_be_filled():
    Path(".git").mkdir()
    sb.new("splitbench-Top_10", directory=".")
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    assert project["name"] == "splitbench-top-10"
    assert project["entry-points"]["splitbench"] == {"top-10": "splitbench_top_10"}
