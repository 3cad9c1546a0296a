import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from splitbench.cli.main import main

pytest_plugins = ["tests.sources"]

# A run in the background starts with SIGINT ignored, and commands would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """Return the path of a public data file, or skip where the shared folder is absent."""

    def find(name):
        if not (SHARED_DATA / name).exists():
            pytest.skip(f"the public data file {name} is not in ../shared/data")
        return SHARED_DATA / name

    return find


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep every test away from the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPLITBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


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
