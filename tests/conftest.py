from pathlib import Path

import pytest
from hypothesis import settings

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
