"""The audit, against known effects and a held-out half of real data."""

import json

import numpy as np
import pytest

import splitbench as sb
from tests.studies.audited import EFFECTS, corpus, replication_on_halves, truth


@pytest.mark.parametrize("shape", EFFECTS)
def test_intervals_cover_the_truth_and_say_something(shape):
    table, effect = corpus(shape, 20_000, np.random.default_rng(1))
    board = sb.audit(table, confidence_level=0.99).boards[0]
    for name, value in truth(shape).items():
        assert getattr(board, name).low <= value <= getattr(board, name).high
    assert board.false_launches.high < truth(shape)["false_launches"] + 0.2
    rerun = 2.58 / np.sqrt(board.launches)  # the widest interval from really running each again
    widening = sb.read_corpus(table).groups[0].widening  # chance may hint at selection
    assert board.replication.high - board.replication.low < 2 * rerun * widening
    launched = table.estimate > 1.959964 * table.std_error
    assert board.launches == launched.sum()
    assert board.naive_gain == pytest.approx(table.estimate[launched].sum())
    assert board.gain.low <= effect[launched].sum() <= board.gain.high < board.naive_gain
    assert board.exaggeration.estimate == pytest.approx(board.naive_gain / board.gain.estimate)


def test_with_no_effects_every_launch_may_be_false():
    z = np.random.default_rng(2).standard_normal(3000)
    found = sb.audit({"estimate": z, "std_error": np.ones(3000)}, "positive").to_dict()
    assert found["false_launches"]["high"] == 1
    assert found["gain"]["low"] < 0 < found["gain"]["high"]
    assert found["exaggeration"]["high"] is None


def test_harm_that_is_plain_lifts_the_lower_end():
    rng = np.random.default_rng(3)
    estimate = rng.choice([-4.0, 4.0], 600) + rng.standard_normal(600)
    board = sb.audit({"estimate": estimate, "std_error": np.ones(600)}, "always-launch").boards[0]
    assert 0.4 < board.false_launches.low < 0.5 < board.false_launches.high < 0.6


def test_a_cut_off_that_moves_with_the_standard_error():
    table, _ = corpus("normal", 5000, np.random.default_rng(4))
    board = sb.audit(table, "above-cost:cost=1.5").boards[0]
    for name, value in truth("normal", lambda _: 1.5).items():
        assert getattr(board, name).low <= value <= getattr(board, name).high


def test_replication_agrees_with_a_held_out_half_of_upworthy(real_data):
    found, held_out = replication_on_halves(real_data("upworthy.csv"))
    assert found.low <= held_out <= found.high < found.low + 0.12


def test_the_command_audits_the_registrys_baseline(folder, run):
    (folder / "registry.toml").write_text(
        'format = 1\n[[corpora]]\npath = "tests.csv"\n'
        '[[boards]]\nperformance = "launch-only-value"\nbaseline = "significant:p=0.2"\n'
    )
    status, out, _ = run("audit", "--format", "json")
    found = json.loads(out)
    assert (status, found["rule"]) == (0, "significant:p=0.2")
    assert list(found["false_launches"]) == ["estimate", "low", "high"]


def test_segments_and_a_rule_that_launches_nothing(folder):
    result = sb.audit("tests.csv", "never-launch", by="team")
    assert result.to_dict()["false_launches"] is None
    assert list(result.to_frame().launches) == [0, 0]
    assert "launches none" in result.render("html")


@pytest.mark.parametrize("rule", ["student-t", "significant:z=[1,2]"])
def test_only_one_rule_is_audited(folder, rule):
    with pytest.raises(sb.InputError, match="one launch rule"):
        sb.audit("tests.csv", rule)
