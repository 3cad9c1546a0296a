import sys
import time

import numpy as np
import pytest

import splitbench as sb
from splitbench.h2h.comparison.monte_carlo import MonteCarlo
from splitbench.h2h.comparison.replays import Windows
from splitbench.loading.discovery import discover
from splitbench_plugins.protocols.swaps import TimeOnly
from tests.h2h import samples


@pytest.fixture(scope="module")
def history():
    return sb.h2h.read_history(samples.history(12, 730))


def test_every_installed_protocol_is_ranked_beside_the_user_split():
    found = sb.h2h.compare("demo", replays=44)
    placebo, injected = found.boards
    assert {row.protocol for row in placebo.rows} >= set(discover().protocols)
    assert placebo.rows[-1].protocol == "random-split" and placebo["paired-swaps"].power is None
    assert injected["paired-swaps"].power.estimate > 0.9 and injected["time-only"].coverage is None
    assert placebo.user_split.low < placebo["paired-swaps"].error.high
    assert {placebo[name].verdict for name in ("fixed-split", "incumbent-history")} == {"worse"}
    assert len(found.to_frame()) == 2 * len(placebo.rows)


def test_carry_over_costs_daily_swaps_twice_its_share_and_a_lag_cures_weekly_ones(history):
    options = {"uplifts": [0.1], "carry_over": 0.3, "replays": 50}
    both = ["paired-swaps", "paired-swaps:period=1"]
    daily = sb.h2h.compare(history, protocols=both, **options).boards[1][both[1]]
    assert daily.bias.estimate == pytest.approx(-0.06, abs=0.005) and daily.verdict == "worse"
    washed = sb.h2h.compare(history, protocols=both, lag=1, **options)
    assert abs(washed.boards[1][both[0]].bias.estimate) < 0.002
    assert washed.skipped[0].protocol == both[1] and not washed.failed


def test_figures_are_those_of_the_replays_in_any_order_of_protocols(history):
    names = ["time-only", "weekly-swaps"]
    one, other = (
        sb.h2h.compare(history, protocols=order, baseline="time-only", replays=20).boards[0]
        for order in (names, names[::-1])
    )
    assert one.rows == other.rows
    ratio = one["weekly-swaps"].error.estimate / one["time-only"].error.estimate
    assert one["weekly-swaps"].relative.estimate == pytest.approx(ratio - 1)


def test_replays_in_different_stretches_share_no_day():
    windows = Windows.apart(730, 56, 500, 0)
    assert (np.diff(windows.starts)[np.diff(windows.stretch) > 0] >= 56).all()
    assert windows.starts.min() >= 56 and windows.starts.max() + 56 <= 730
    assert Windows.apart(200, 56, 500, 0).stretch is None


def test_intervals_hold_for_other_histories_though_windows_overlap():
    rng, windows = np.random.default_rng(0), Windows.apart(730, 56, 200, 0)
    covered = []
    for _ in range(300):
        daily = np.cumsum(rng.standard_normal(731))
        errors = daily[windows.starts + 56] - daily[windows.starts]
        bias, rate = (
            MonteCarlo(windows, 0.95).mean(errors),
            MonteCarlo(windows, 0.95).rate(errors > 0),
        )
        covered.append([bias.low < 0 < bias.high, rate.low < 0.5 < rate.high])
    assert (np.mean(covered, axis=0) > 0.92).all()


def late_failure(calls=[]):  # noqa: B006
    calls.append(1)
    return 1 / (len(calls) % 7)


@pytest.mark.parametrize(
    ("method", "fault", "reason"),
    [
        ("draw", lambda: sys.exit(1), "SystemExit"),
        ("draw", lambda: np.ones((12, 56)), "one owner"),
        ("draw", lambda: sb.h2h.Schedule(np.eye(12, 56) > 0, frozen={"x": object()}), "frozen"),
        ("estimate", lambda: print("noise"), "finite number"),
        ("estimate", lambda: np.nan, "finite number"),
        ("estimate", lambda: sb.h2h.Uplift(0.1, 0.05, 0.2, p_value=0.5), "disagree"),
        ("estimate", late_failure, "in the replay from"),
    ],
)
def test_a_failing_protocol_takes_nothing_else_down(history, capsys, method, fault, reason):
    broken = sb.protocol(type("Broken", (TimeOnly,), {method: lambda *_: fault()}))
    found = sb.h2h.compare(history, protocols=[broken, "time-only"], replays=10)
    assert [row.protocol for row in found.boards[0].rows] == ["time-only"]
    assert reason in found.failed[0].reason and not found.ok
    assert not capsys.readouterr().out


def test_a_protocol_that_hangs_is_given_up(history):
    slow = sb.protocol(type("Slow", (TimeOnly,), {"draw": lambda *_: time.sleep(60)}))
    found = sb.h2h.compare(history, protocols=[slow, "time-only"], replays=4, timeout=0.5)
    assert "no answer" in found.failed[0].reason and found.baseline == "time-only"


def test_a_registry_lists_the_protocols(history, tmp_path):
    (tmp_path / "registry.toml").write_text(
        'format = 1\n[[protocols]]\nprotocol = "time-only"\ngrid = {period = [1, 7]}\n'
    )
    found = sb.h2h.compare(history, registry=tmp_path / "registry.toml", replays=4)
    names = {row.protocol for row in found.boards[0].rows}
    assert names == {"time-only:period=1", "time-only:period=7"}


@pytest.mark.parametrize("margin", [10.0, np.inf])
def test_a_protocol_whose_interval_is_too_wide_to_use_is_never_the_headline(history, margin):
    @sb.protocol
    class Vague(TimeOnly):
        def estimate(self, schedule, outcomes):
            return sb.h2h.Uplift(0.05, -margin, margin, 1.0)

    beside, alone = (
        " ".join(str(sb.h2h.compare(history, protocols=each, replays=40)).split())
        for each in ([Vague, "paired-swaps"], [Vague])
    )
    assert "paired-swaps has the narrowest" in beside and "No protocol" in alone


def test_an_unbounded_ratio_is_put_in_words():
    history = samples.history(4, 420).assign(
        outcome=lambda h: h["outcome"] + 1e6 * (h.index == 300)
    )
    printed = str(sb.h2h.compare(history, replays=20))
    assert "inf" not in printed and "unbounded" in printed
