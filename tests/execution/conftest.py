import pytest

import splitbench as sb


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with a small corpus in ``tests.csv``."""
    monkeypatch.chdir(tmp_path)
    sb.simulate("paper", experiments=40).to_csv("tests.csv", index=False)
    return tmp_path
