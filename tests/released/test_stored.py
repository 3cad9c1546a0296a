"""What release 0.1.0 stored must open whole. These files are never made again."""

import json
import shutil
from pathlib import Path

import pytest

import splitbench as sb


@pytest.fixture
def stored(tmp_path, monkeypatch):
    def enter(name):
        monkeypatch.chdir(shutil.copytree(Path(__file__).parent / name, tmp_path / name))

    return enter


@pytest.mark.parametrize(("name", "boards"), [("summaries", 6), ("units", 2)])
def test_records_check_as_unchanged(stored, name, boards):
    stored(name)
    result = sb.check()
    assert {row.status for row in result.rows} == {"unchanged"}
    assert len({row.methodology for row in result.rows}) == 6
    assert len(result.boards) == boards


@pytest.mark.parametrize("name", ["summaries", "units"])
def test_registries_give_the_released_figures(stored, name):
    stored(name)
    released = json.loads(Path("estimates.json").read_text(encoding="utf-8"))
    for board, then in zip(sb.leaderboard().boards, released, strict=True):
        assert (board.corpus, board.performance) == (then["corpus"], then["performance"])
        found = {row.methodology: row.performance.estimate for row in board.rows}
        assert found == pytest.approx(then["estimates"], rel=1e-6)


def test_a_plan_keeps_its_id_and_its_analysis(stored):
    stored("plan")
    found = sb.h2h.analyze("plan.json", "results.csv").to_dict()
    assert (found["fingerprint"], found["winner"]) == ("053d8ecb33aa", "Bolt")
    figures = [found["uplift"][part] for part in ("estimate", "low", "high", "p_value")]
    assert figures == pytest.approx([0.0553979609, 0.0399074335, 0.0667484922, 2**-11], rel=1e-6)
