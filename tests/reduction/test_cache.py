"""Reductions are kept between runs, and never served stale."""

import os
import sqlite3
import sys
import time

import numpy as np
import pytest

import splitbench as sb
from splitbench.contract.plugin import contract_of
from splitbench.corpus.units.batches import Batch
from splitbench.loading.discovery import discover
from splitbench.reduction import store
from splitbench.reduction.chains import Reducer
from splitbench.reduction.code import Code
from splitbench.reduction.reducers import Caller
from splitbench_plugins.units import cuped, splitbench_methodologies, winsorized
from tests.reduction.helpers import arrays, assert_same, corpus, reduce


@pytest.fixture
def calls(monkeypatch):
    """The reducer and experiment of each reduction that is really computed."""
    made, original = [], Caller.reduce

    def counting(self, reducer, experiment):
        made.append((reducer.label, experiment.name))
        return original(self, reducer, experiment)

    monkeypatch.setattr(Caller, "reduce", counting)
    return made


def saved(frame, path):
    frame.to_parquet(path, compression=None, use_dictionary=False)
    time.sleep(0.03)  # a file that is newer than the clock's tick is not trusted to be settled
    return path


def test_a_second_run_reads_no_units_and_a_new_plugin_alone_is_computed(
    tmp_path, calls, monkeypatch
):
    path = saved(corpus(4), tmp_path / "units.parquet")
    first = reduce(path, winsorized, cache=True)
    calls.clear()
    both = reduce(path, winsorized, cuped, cache=True)
    assert {name for name, _ in calls} == {"cuped"}
    monkeypatch.delattr(Batch, "load")
    np.testing.assert_array_equal(arrays(reduce(path, winsorized, cache=True)), arrays(first))
    np.testing.assert_array_equal(arrays(reduce(path, winsorized, cuped, cache=True)), arrays(both))


def test_after_ctrl_c_the_same_call_goes_on_from_there(calls, monkeypatch):
    frame, counting = corpus(5), Caller.reduce

    def interrupted(self, reducer, experiment):
        if experiment.name == "4":
            raise KeyboardInterrupt
        return counting(self, reducer, experiment)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Caller, "reduce", interrupted)
        reduce(frame, winsorized, cache=True)
    resumed = reduce(frame, winsorized, cache=True)
    assert [name for _, name in calls] == ["1", "2", "3", "4", "5"]
    assert_same(resumed, reduce(frame, winsorized))


def test_an_edit_that_keeps_a_files_size_and_date_recomputes_what_it_changed(tmp_path, calls):
    frame = corpus(3)
    before = saved(frame, path := tmp_path / "units.parquet").stat()
    reduce(path, winsorized, cache=True)
    frame.loc[700, "outcome"] += 0.5
    os.utime(saved(frame, path), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    calls.clear()
    found = reduce(path, winsorized, cache=True)
    assert calls == [("winsorized", "2")]
    assert_same(found, reduce(frame, winsorized))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"draws": 10},
        {"alphas": [0.8]},
        {"reading": {"where": "unit % 3 > 0"}},
        {"reading": {"control": "variant-1"}},
        {"reading": {"lower_is_better": True}},
        {"reading": {"columns": {"covariate": "true_effect"}}},
    ],
)
def test_other_settings_are_not_served_old_results(tmp_path, change):
    path = saved(corpus(2), tmp_path / "units.parquet")
    rule = sb.decision_rule(
        lambda m: m.difference().value > 0, name="rule", level="moments", pure=True
    )
    reduce(path, cuped, rule, cache=True)
    assert_same(
        reduce(path, cuped, rule, cache=True, **change), reduce(path, cuped, rule, **change)
    )


PLUGIN = """
import functools
import numpy as np
import splitbench as sb
import shared_limits

FLOOR = np.array([10.0])

@functools.cache
def helper():
    return 20.0

class Base:
    offset = 30.0

def closing(value):
    return lambda: value

closed = closing(40.0)

@sb.estimator(level="units", pure=True)
class Mine(Base):
    def __init__(self, weight=50.0):
        self.weight = weight
    def __call__(self, units):
        known = FLOOR[0] + helper() + self.offset + closed() + self.weight
        return known + shared_limits.CAP + sum(60.0 for _ in "a")
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def from_source(source, shared="CAP = 70.0"):
        (tmp_path / "shared_limits.py").write_text(shared)
        sys.modules.pop("shared_limits", None)
        (tmp_path / "mine.py").write_text(source)
        return discover([tmp_path / "mine.py"]).methodologies["mine"]

    yield from_source
    sys.modules.pop("shared_limits", None)


def test_a_change_anywhere_in_a_plugins_code_or_parameters_is_seen(load, calls):
    frame = corpus(1)

    def answer(plugin):
        [output] = reduce(frame, plugin, cache=True, draws=10).groups[0][0].reduced.values()
        return output.value[0]

    assert answer(load(PLUGIN)) == answer(load("# A comment.\n" + PLUGIN)) == 280
    assert len(calls) == 1
    for number in range(10, 70, 10):
        assert answer(load(PLUGIN.replace(f"{number}.0", f"{number}.5"))) == 280.5
    assert answer(load(PLUGIN, "CAP = 71.0")) == 281
    assert answer(sb.configure(load(PLUGIN), weight=52.0)) == 282


def test_a_plugin_that_imports_its_own_module_as_it_runs_has_no_key(load):
    late = PLUGIN.replace("return 20.0", "from shared_limits import CAP; return CAP")
    assert Code.of(Reducer((load(late),))).digest is None


def test_a_file_that_changes_during_a_run_is_refused(tmp_path):
    path = saved(corpus(1), tmp_path / "units.parquet")
    meddler = sb.estimator(lambda units: os.utime(path) or 0.0, name="meddler", level="units")
    with pytest.raises(sb.InputError, match="has changed since it was opened"):
        reduce(path, meddler)


def test_first_party_plugins_have_keys():
    assert all(Code.of(Reducer((contract_of(m),))).digest for m in splitbench_methodologies())


def test_a_plugin_that_does_not_say_it_is_pure_is_called_every_time(calls):
    plain = sb.estimator(lambda units: units.difference(), name="plain", level="units")
    for _ in range(2):
        reduce(corpus(1), plain, cache=True)
    assert len(calls) == 2


@pytest.mark.parametrize("damage", ["file", "entries", "folder", "full"])
def test_a_broken_cache_costs_only_time(empty_cache, damage, monkeypatch, capsys):
    frame = corpus(3)
    expected = reduce(frame, cuped, cache=True)
    [file] = empty_cache.iterdir()
    if damage == "entries":
        with sqlite3.connect(file) as database:
            database.execute("UPDATE entries SET value = substr(value, 1, 500) || zeroblob(99)")
        database.close()
    elif damage == "full":
        file.unlink()
        connect = sqlite3.connect
        tiny = "PRAGMA max_page_count = 4"
        monkeypatch.setattr(
            sqlite3, "connect", lambda *a, **k: connect(*a, **k).execute(tiny).connection
        )
        frame = corpus(30)
        expected = reduce(frame, cuped)
    else:
        file.write_bytes(b"not a database" * 100)
    assert_same(reduce(frame, cuped, cache=file if damage == "folder" else True), expected)
    assert ("Going on without the cache" in capsys.readouterr().err) == (damage != "entries")


def test_the_cache_is_bounded_and_holds_no_unit(empty_cache, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 40_000)
    for seed in range(8):
        frame = corpus(20, 50, seed=seed)
        reduce(frame, cuped, cache=True)
    [file] = empty_cache.iterdir()
    stored = file.read_bytes()
    assert len(stored) < 70_000
    assert not any(value.tobytes() in stored for value in frame.outcome.to_numpy())


def test_a_corpus_whose_file_was_replaced_is_not_read_by_its_old_layout(tmp_path):
    opened = sb.read_corpus(saved(corpus(2), tmp_path / "units.parquet"))
    corpus(6).to_parquet(tmp_path / "units.parquet", row_group_size=600)
    for use in (opened.summarise, lambda: sb.leaderboard(opened, ["cuped"])):
        with pytest.raises(sb.InputError, match="has changed since it was opened"):
            use()
