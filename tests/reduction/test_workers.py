"""Any number of workers, anywhere, gives the same numbers, whatever befalls them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import splitbench as sb
from splitbench.corpus.units import batches
from splitbench.loading.discovery import discover
from splitbench.reduction import dispatch
from splitbench_plugins.units import cuped, winsorized
from tests.reduction.helpers import arrays, corpus, reduce

PLUGINS = """
import os, pathlib, signal, time
import numpy as np
import splitbench as sb
import neighbour

@sb.estimator(level="units")
def medians(units, *, pause=0.0):
    time.sleep(pause)
    return neighbour.middle(units.treatment.outcome) - neighbour.middle(units.control.outcome)

@sb.estimator(level="units")
def whereabouts(units):
    print("chatter")
    return os.getpid()

@sb.estimator(level="units")
def vanishes(units):
    os._exit(1)

@sb.estimator(level="units")
def hangs(units):
    time.sleep(3)

@sb.estimator(level="units")
def deaf(units):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    time.sleep(60)

@sb.estimator(level="units")
def killed_once(units, *, marker=""):
    if not pathlib.Path(marker).exists():
        pathlib.Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return units.difference()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "neighbour.py").write_text("import numpy\ndef middle(y): return numpy.median(y)")
    (folder / "mine.py").write_text(PLUGINS)
    corpus(12, 200).to_parquet(folder / "units.parquet", row_group_size=800)
    return folder


@pytest.fixture(scope="module")
def mine(folder):
    return discover([folder / "mine.py"]).methodologies


def pids(reduction):
    return set(reduction.groups[0][0].reduced["whereabouts"].value)


def test_threads_and_processes_give_the_numbers_of_one_core(folder, mine, monkeypatch, capfd):
    reducers = (cuped, winsorized, mine["medians"])
    expected = arrays(reduce(corpus(12, 200), *reducers))
    monkeypatch.setattr(batches, "BATCH_ROWS", 500)
    monkeypatch.setattr(dispatch, "_WORTH_THREADS", 0)
    for source in (corpus(12, 200), folder / "units.parquet"):
        for jobs in (None, 2):
            found = reduce(source, *reducers, mine["whereabouts"], jobs=jobs, cache=False)
            assert jobs is None or os.getpid() not in pids(found)
            del found.groups[0][1].reduced["whereabouts"]
            np.testing.assert_array_equal(arrays(found), expected)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("pure", [True, False])
def test_only_pure_reducers_run_in_threads(pure, monkeypatch):
    reducer = sb.estimator(lambda units: units.control.mean, name="it", level="units", pure=pure)
    expected, names, run = arrays(reduce(corpus(), reducer)), set(), dispatch.Job.run
    monkeypatch.setattr("splitbench.reduction.run.available_cores", lambda: 2)
    monkeypatch.setattr(dispatch, "_WORTH_THREADS", 0)
    monkeypatch.setattr(dispatch, "_PILOT_SECONDS", 0)
    monkeypatch.setattr(dispatch, "_WORTH_PROCESSES", np.inf)
    monkeypatch.setattr(
        dispatch.Job, "run", lambda *args: names.add(threading.current_thread().name) or run(*args)
    )
    np.testing.assert_array_equal(arrays(reduce(corpus(), reducer, jobs=None)), expected)
    assert (len(names) > 1) == pure


CRASHING = """
import os, threading
import splitbench as sb
from splitbench.reduction import dispatch, run

dispatch._WORTH_THREADS = dispatch._PILOT_SECONDS = 0
dispatch._WORTH_PROCESSES = float("inf")
run.available_cores = lambda: 2

@sb.estimator(level="units", pure=True)
def quits(units):
    if units.control.mean > 100:
        os.write(2, threading.current_thread().name.encode())
        os._exit(0)
    return units.difference()
"""


@pytest.mark.parametrize("jobs", [["--jobs", "1"], pytest.param([], marks=pytest.mark.long)])
def test_a_command_outlives_a_plugin_that_ends_it_here_or_in_a_thread(tmp_path, jobs):
    frame = corpus(4, 50)
    frame.assign(outcome=frame.outcome + 1000 * (frame.experiment == 4)).to_csv(tmp_path / "u.csv")
    (tmp_path / "crashing.py").write_text(CRASHING)
    command = [sys.executable, "-m", "splitbench", "leaderboard", "u.csv", "--format", "json"]
    command += ["--plugin", "crashing.py", "-m", "quits", "-m", "cuped", "--no-full-sample", *jobs]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    [board] = json.loads(run.stdout)["boards"]
    assert run.returncode == 3 and run.stderr.startswith("MainThread") == bool(jobs)
    assert board["failed"] == [
        {"methodology": "quits", "reason": "ended the whole process (status 0)"}
    ]
    assert {row["methodology"] for row in board["rows"]} == {"unbiased", "cuped"}


def test_a_small_job_starts_no_process(mine):
    assert pids(reduce(corpus(3), mine["whereabouts"], jobs=None)) == {os.getpid()}


def test_a_plugin_that_cannot_be_sent_runs_here():
    lock = threading.Lock()
    held = sb.estimator(lambda units: lock and os.getpid(), name="whereabouts", level="units")
    assert pids(reduce(corpus(3), held, jobs=2)) == {os.getpid()}


def test_a_hang_is_stopped_outside_the_main_thread_too(mine):
    found = []
    thread = threading.Thread(
        target=lambda: found.append(reduce(corpus(2), mine["hangs"], timeout=0.1))
    )
    thread.start()
    thread.join()
    assert "no answer in 0.1 seconds" in found[0].failed["hangs"]


@pytest.mark.long
def test_a_slow_job_moves_to_processes_by_itself(mine, monkeypatch):
    monkeypatch.setattr("splitbench.reduction.run.available_cores", lambda: 2)
    slow = sb.configure(mine["medians"], pause=0.01)
    assert len(pids(reduce(corpus(40, 50), slow, mine["whereabouts"], jobs=None))) > 1


@pytest.mark.long
@pytest.mark.parametrize("culprit", ["vanishes", "deaf"])
def test_a_plugin_that_takes_its_process_down_fails_alone(mine, culprit):
    found = reduce(corpus(5), mine[culprit], winsorized, jobs=2, timeout=1)
    assert list(found.failed) == [culprit] and "ended its worker" in found.failed[culprit]
    [(_, folds)], [(_, alone)] = found.groups, reduce(corpus(5), winsorized).groups
    np.testing.assert_array_equal(folds.reduced["winsorized"], alone.reduced["winsorized"])


@pytest.mark.long
def test_a_killed_workers_job_is_done_again(mine, tmp_path):
    plugin = sb.configure(mine["killed-once"], marker=str(tmp_path / "killed"))
    found = arrays(reduce(corpus(9), plugin, jobs=2))
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(found, arrays(reduce(corpus(9), plugin)))


@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_goes_on_to_the_same_output(folder, empty_cache, stop):
    command = [sys.executable, "-m", "splitbench", "leaderboard", folder / "units.parquet"]
    command += ["--plugin", folder / "mine.py", "-m", "medians:pause=0.02", "--no-full-sample"]
    command += ["--format", "csv", "--jobs", "2"]
    run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while not any(b"n_treatment" in file.read_bytes() for file in empty_cache.glob("*.sqlite")):
        assert run.poll() is None
        time.sleep(0.05)
    os.killpg(run.pid, stop)
    assert "Traceback" not in run.communicate()[1] and run.returncode
    resumed = subprocess.check_output(command)
    assert resumed == subprocess.check_output([*command, "--no-cache"])


@contextlib.contextmanager
def cluster(**options):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        **options,
    ) as running:
        yield running


def test_dask_workers_read_their_own_files_and_give_the_local_numbers(folder, mine, monkeypatch):
    reducers, path = (cuped, winsorized, mine["medians"]), folder / "units.parquet"
    expected = arrays(reduce(path, *reducers))
    monkeypatch.setattr(batches, "BATCH_ROWS", 500)
    with cluster(processes=True) as running:
        address = running.scheduler_address
        in_memory = reduce(corpus(12, 200), *reducers, scheduler=address)
        np.testing.assert_array_equal(arrays(in_memory), expected)
        path = sb.read_corpus(path)  # which looks at its first rows
        monkeypatch.delattr("splitbench.tables.sources.Parquet.batches")
        np.testing.assert_array_equal(arrays(reduce(path, *reducers, scheduler=address)), expected)
        assert os.getpid() not in pids(reduce(path, mine["whereabouts"], scheduler=address))


@pytest.mark.long
def test_dask_gives_the_local_numbers_when_a_worker_is_stopped(folder, mine, monkeypatch):
    path, slow = folder / "units.parquet", sb.configure(mine["medians"], pause=0.02)
    expected = arrays(reduce(path, mine["medians"]))
    monkeypatch.setattr(batches, "BATCH_ROWS", 500)
    with cluster(processes=True) as running:
        victim, accept, stopped = running.workers[0], dispatch.Dispatcher._accept, []

        def stop_a_worker(self, job, results):
            if not stopped:
                stopped.append(len(self._sent))
                victim.auto_restart = False
                os.kill(victim.pid, signal.SIGKILL)
            accept(self, job, results)

        monkeypatch.setattr(dispatch.Dispatcher, "_accept", stop_a_worker)
        found = reduce(path, slow, scheduler=running.scheduler_address)
    assert stopped[0] >= 2
    np.testing.assert_array_equal(arrays(found), expected)


def test_an_address_that_is_not_a_schedulers_is_the_users_error():
    pytest.importorskip("distributed")
    with pytest.raises(sb.InputError, match="Cannot reach a Dask scheduler"):
        reduce(corpus(1), scheduler="nonsense://127.0.0.1:1")


@pytest.mark.long
def test_a_lost_scheduler_is_said_in_a_sentence(folder, mine, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 500)
    with cluster(processes=True) as running:
        accept = dispatch.Dispatcher._accept

        def stop_the_scheduler(self, job, results):
            running.sync(running.scheduler.close)
            accept(self, job, results)

        monkeypatch.setattr(dispatch.Dispatcher, "_accept", stop_the_scheduler)
        slow = sb.configure(mine["medians"], pause=0.02)
        with pytest.raises(sb.InputError, match="Lost the Dask scheduler"):
            reduce(corpus(12, 200), slow, scheduler=running.scheduler_address)
