"""An author's whole path, through real builds, installations and processes."""

import json
import shlex
from pathlib import Path

import pytest

from tests.docs.pages import DOCS, blocks
from tests.scaffold.environments import CHECKOUT, UV, Environment


def with_splitbench(folder, *options):
    environment = Environment(folder / "venv", *options)
    environment.install(environment.build(CHECKOUT, folder / "dist"))
    return environment


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return with_splitbench(tmp_path_factory.mktemp("fresh"))


def test_a_plugin_is_generated_installed_ranked_and_guarded(fresh, tmp_path):
    fresh.run("splitbench", "new", "tamed", cwd=tmp_path)
    project = tmp_path / "tamed"
    module = project / "src" / "splitbench_tamed" / "__init__.py"
    generated = module.read_text()

    def release(weight):
        module.write_text(generated.replace("weight=0.6", f"weight={weight}"))
        wheel = fresh.build(project, tmp_path / f"dist-{weight}")
        fresh.install("--reinstall-package", "splitbench-tamed", wheel)

    def board(*words, status=0):
        output = fresh.run("splitbench", *words, "--format", "json", cwd=project, status=status)
        return {row["methodology"]: row for row in json.loads(output)["boards"][0]["rows"]}

    release(0.6)
    assert board("leaderboard")["tamed"]["verdict"] == "better"
    fresh.run("splitbench", "record", cwd=project)
    release(0.9)
    assert board("check", status=1)["tamed"]["status"] == "regressed"
    release(0.4)
    assert board("check", status=0)["tamed"]["status"] == "improved"


def follow_the_tutorial(environment, folder, prelude=""):
    """Run every command of the page in a shell, and write every captioned block."""
    outputs, last_folder = [], folder / ".folder"
    for block in blocks((DOCS / "tutorial.md").read_text(encoding="utf-8")):
        if block.file:
            block.save(folder)
        for command, status in block.commands() if block.language == "bash" else ():
            script = f"{prelude}\ntrap 'pwd > {last_folder}' EXIT\n{command}"
            outputs.append(environment.run("bash", "-c", script, cwd=folder, status=status))
            folder = Path(last_folder.read_text().strip())
    assert any("regressed" in output for output in outputs)
    league = (folder / "league.html").read_text(encoding="utf-8")
    assert "soft-shrink:strength=16" in league and "empirical-bayes" in league


def test_the_tutorial(fresh, tmp_path):
    # uv does what pip does, in a fraction of the time.
    follow_the_tutorial(fresh, tmp_path, f'pip() {{ {shlex.quote(UV)} pip "$@"; }}')


@pytest.mark.long
def test_the_tutorial_with_pip_itself(tmp_path):
    (tmp_path / "work").mkdir()
    follow_the_tutorial(with_splitbench(tmp_path, "--seed"), tmp_path / "work")
