"""The command as a process: crashes, signals and closed pipes."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import splitbench as sb

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX processes")
LEADERBOARD = [sys.executable, "-m", "splitbench", "leaderboard", "tests.csv"]

FATAL = """
import ctypes, os, time
import splitbench as sb

@sb.estimator
def quits(split):
    os._exit(0)

@sb.estimator
def crashes(split):
    ctypes.string_at(0)

@sb.estimator
def stubborn(split):
    while True:
        try:
            time.sleep(60)
        except BaseException:
            pass

@sb.estimator
def slow(split):
    open("started", "w").write(str(os.getpid()))
    time.sleep(60)
"""


def test_plugins_that_end_the_process_are_listed_and_the_rest_are_ranked(folder):
    (folder / "fatal.py").write_text(FATAL)
    (folder / "at_import.py").write_text("import os; os._exit(0)")
    names = ["-mquits", "-mcrashes", "-mstubborn", "-mshrinkage"]
    options = ["--plugin=fatal.py", "--plugin=at_import.py", "--timeout=0.5", "--format=json"]
    done = subprocess.run([*LEADERBOARD, *names, *options], capture_output=True)
    result = json.loads(done.stdout)
    (board,) = result["boards"]
    reasons = {failure["methodology"]: failure["reason"] for failure in board["failed"]}
    assert done.returncode == 3
    assert [row["methodology"] for row in board["rows"]] == ["shrinkage", "unbiased"]
    assert "status 0" in reasons["quits"]
    assert "SIGSEGV" in reasons["crashes"]
    assert "killed" in reasons["stubborn"]
    assert "at_import.py" in result["problems"][0]


def test_an_exit_that_no_call_can_be_blamed_for_is_still_a_failure(folder):
    (folder / "late.py").write_text(
        "import os, splitbench as sb, splitbench.cli.run_options as command\n"
        "command.emit = lambda *_: os._exit(0)\n"
        "plain = sb.estimator(lambda split: split.estimate, name='plain')\n"
    )
    done = subprocess.run([*LEADERBOARD, "--plugin=late.py", "-mplain"], capture_output=True)
    assert (done.returncode, done.stdout) == (3, b"")


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal_stops_all_of_it_and_keeps_the_old_report(folder, send, number, status):
    (folder / "fatal.py").write_text(FATAL)
    (folder / "old.json").write_text("old")
    words = [*LEADERBOARD, "--plugin=fatal.py", "-mslow", "-o", "old.json"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, start_new_session=True) as process:
        while not (folder / "started").exists() and process.poll() is None:
            time.sleep(0.02)
        send(process.pid, number)
        # The pipe closes only once every process that holds it has gone.
        assert b"Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode == status
    assert (folder / "old.json").read_text() == "old"


def test_a_closed_pipe_is_not_an_error_message(folder):
    with subprocess.Popen(
        [*LEADERBOARD, "-mshrinkage"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_full_disk_gets_a_message(folder):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run([*LEADERBOARD, "-mshrinkage"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.decode().splitlines() == ["splitbench: No space left on device."]


SPILLING = """
import os, time
import splitbench as sb
from splitbench.corpus.units import batches

batches.BATCH_ROWS, batches.READ_ROWS, batches._MOST_REREADS = 100, 100, 0

@sb.estimator(level="units")
def slow(units):
    open("started", "w").close()
    time.sleep(60)
"""


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("api", [False, True])
def test_no_rows_and_no_workers_outlive_a_run(folder, number, api):
    sb.simulate("units", experiments=6, units=100).sample(frac=1).to_parquet("units.parquet")
    (folder / "spilling.py").write_text(SPILLING)
    (scratch := folder / "scratch").mkdir()
    words = [*LEADERBOARD[:-1], "units.parquet", "--plugin=spilling.py", "-mslow", "--jobs=2"]
    call = "sb.leaderboard('units.parquet', ['slow'], plugins='spilling.py', jobs=2)"
    words = [sys.executable, "-c", f"import splitbench as sb; {call}"] if api else words
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, env=environment) as process:
        while not (folder / "started").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        process.communicate(timeout=20)  # the pipe closes only once every worker has gone
    assert not list(scratch.iterdir())
