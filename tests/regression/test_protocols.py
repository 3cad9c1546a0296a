"""A registry's protocols are recorded and checked."""

from pathlib import Path

import pandas as pd
import pytest

import splitbench as sb

REGISTRY = """format = 1
[replays]
replays = 12
days = 14
[[protocols]]
name = "ours"
protocol = "paired-swaps"
owner = "Media"
[[protocols]]
protocol = "weekly-swaps"
"""


@pytest.fixture
def registry(project):
    path = Path("registry.toml")
    path.write_text(REGISTRY)
    assert project.run("record")[0] == 0
    return path


def test_the_recorded_error_is_that_of_a_comparison(registry):
    result = sb.check()
    assert [row.status for row in result.rows] == ["unchanged"] * 4
    placebo = sb.h2h.compare("demo", registry=registry, replays=12, days=14).boards[0]
    assert result["ours"].recorded == pytest.approx(placebo["ours"].error.estimate)


def test_a_worse_protocol_fails_until_it_alone_is_accepted(registry, project):
    registry.write_text(REGISTRY.replace('"paired-swaps"', '"random-split"'))
    status, rows, _ = project.check()
    assert status == 1 and rows["ours"]["today"] > rows["ours"]["recorded"]
    assert project.check("--only", "weekly-swaps")[0] == 0
    assert project.run("record", "-m", "ours")[0] == 0
    assert {row.methodology: row.status for row in sb.check().rows} == dict.fromkeys(
        ("ours", "weekly-swaps"), "unchanged"
    )


def test_a_protocol_that_has_gone_fails_and_a_new_one_is_named(registry):
    registry.write_text(REGISTRY.replace("weekly-swaps", "random-split"))
    result = sb.check()
    assert result["weekly-swaps"].status == "gone"
    assert [each.methodology for each in result.unchecked] == ["random-split"]


def test_protocols_share_a_record_with_methodologies_and_a_history_may_grow(project):
    panel = sb.h2h.read_history("demo").panel
    frame = pd.DataFrame(panel.outcome[:8].T, panel.dates, panel.geos[:8])
    frame = frame.stack().rename_axis(["date", "geo"]).rename("outcome").reset_index()
    frame[:-80].to_csv("days.csv", index=False)
    corpus = '[[corpora]]\npath = "tests.csv"\n[[entries]]\nmethodology = "positive"\n'
    text = REGISTRY.replace("[replays]", '[replays]\nhistory = "days.csv"') + corpus
    Path("registry.toml").write_text(text)
    assert sb.record() and sb.record(methodologies="positive")
    frame.to_csv("days.csv", index=False)
    assert {row.methodology for row in sb.check().rows if row.status == "unchanged"} == {
        "ours", "weekly-swaps", "positive", "significant"
    }  # fmt: skip
    frame.loc[3, "outcome"] += 1000
    frame.to_csv("days.csv", index=False)
    with pytest.raises(sb.InputError, match="not the history that was recorded"):
        sb.check()


def test_a_protocol_without_its_package_fails_alone(registry, project):
    registry.write_text(REGISTRY.replace('owner = "Media"', 'requires = "acme-geo"'))
    ranked = sb.h2h.compare("demo", registry=registry, replays=12, days=14)
    assert [each.protocol for each in ranked.failed] == ["ours"] and ranked.boards[0].rows
    assert project.run("record")[0] == 3
    assert {row.methodology: row.status for row in sb.check().rows} == {
        "ours": "gone", "weekly-swaps": "unchanged"
    }  # fmt: skip
