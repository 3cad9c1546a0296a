import json
from pathlib import Path

import pytest

import splitbench as sb
from splitbench.cli.main import main

OURS = """\
import numpy as np
import splitbench as sb

@sb.estimator
def ours(split):
    return {estimate}

@sb.decision_rule
def gate(split):
    return {launch}
"""


class Project:
    """A working folder with tests.csv and the plugin file ours.py."""

    def __init__(self, capfd):
        self._capfd = capfd
        self.tests = sb.simulate(experiments=600, seed=3).drop(columns="true_effect")
        self.tests["experiment"] = [f"e{k}" for k in range(600)]
        self.save(self.tests)
        self.code()

    def save(self, table):
        table.to_csv("tests.csv", index=False)

    def code(self, estimate="0.5 * split.estimate", launch="split.estimate > split.std_error"):
        Path("ours.py").write_text(OURS.format(estimate=estimate, launch=launch))

    def registry(self, text):
        head = 'format = 1\nnodes = 32\n[[corpora]]\npath = "tests.csv"\n'
        Path("registry.toml").write_text(head + text)

    def run(self, *words):
        """Return a command's status, standard output and standard error."""
        status = main([str(word) for word in words])
        return status, *self._capfd.readouterr()

    def record(self, *more):
        words = ["tests.csv", "--plugin", "ours.py", "-m", "ours", "-m", "gate", "--nodes", 32]
        status, _, error = self.run("record", *words, "-o", "base.record", *more)
        assert status == 0, error

    def check(self, *words):
        """Return the status, each methodology's row, and the whole report."""
        against = () if Path("registry.toml").exists() else ("--against", "base.record")
        status, out, _ = self.run("check", *against, *words, "--format", "json")
        report = json.loads(out, parse_constant=pytest.fail)
        rows = {row["methodology"]: row for board in report["boards"] for row in board["rows"]}
        return status, rows, report


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    return Project(capfd)
