"""splitbench works as users install it, away from this checkout."""

import json
import shutil
import subprocess

import pytest

from tests.scaffold.environments import CHECKOUT, Environment

pytestmark = pytest.mark.long


def from_a_wheel(environment, folder):
    return environment.build(CHECKOUT, folder / "dist")


def from_a_repository(environment, folder):
    """A repository of the files as they are now, committed or not."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    repository = folder / "repository"
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, repository / name)
    for words in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        environment.run("git", *words, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [from_a_wheel, from_a_repository])
def test_an_installation_ranks_the_demo(source, tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.install(source(environment, tmp_path))
    assert str(tmp_path) in environment.run(
        "python", "-c", "import splitbench as s; print(s.__file__)"
    )

    result = json.loads(environment.run("splitbench", "leaderboard", "demo", "--format", "json"))
    verdicts = {r["methodology"]: r["verdict"] for b in result["boards"] for r in b["rows"]}
    assert verdicts["empirical-bayes"] == "better" and verdicts["significant"] == "baseline"

    # These read files that a wheel could lack: styles and templates.
    page = environment.run("splitbench", "verify", "positive", "--format", "html")
    assert "<style>" in page
    environment.run("splitbench", "new", "trial", cwd=tmp_path)
    assert (tmp_path / "trial" / ".github" / "workflows" / "test.yml").exists()
