import numpy as np
import pandas as pd
import pytest

from splitbench.cli.main import main


@pytest.fixture
def tests_frame():
    rng = np.random.default_rng(1)
    effect, variance = rng.standard_normal(400), 2 + rng.chisquare(1, 400)
    return pd.DataFrame(
        {
            "experiment": [f"e{k}" for k in range(400)],
            "estimate": effect + np.sqrt(variance) * rng.standard_normal(400),
            "variance": variance,
            "team": rng.choice(["checkout", "search"], 400),
        }
    )


@pytest.fixture
def folder(tmp_path, monkeypatch, tests_frame):
    """A working folder that holds tests.csv."""
    monkeypatch.chdir(tmp_path)
    tests_frame.to_csv("tests.csv", index=False)
    return tmp_path


@pytest.fixture
def run(capfd):
    """Run a command, and return its status, standard output and standard error."""

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capfd.readouterr()

    return run
