"""Plugins as authors really write them, and what they must not cost anyone else."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import splitbench as sb
from splitbench.cli.main import main
from splitbench.execution import guard
from splitbench.loading.discovery import discover

WORKBOOK = """
import pandas as pd
import splitbench as sb

@sb.estimator(level="units")
def mine(units):
    weight = pd.ExcelFile("w.xlsx").parse(header=None).iloc[0, 0]
    return float(weight) * units.difference().value
"""


@pytest.mark.filterwarnings("ignore")  # the plugin is as its author wrote it
def test_a_change_in_a_file_that_a_plugin_reads_fails_the_check(folder):
    sb.simulate("units", experiments=20, units=40, outcome="normal").to_parquet("units.parquet")
    (folder / "mine.py").write_text(WORKBOOK)
    pd.DataFrame([[1.0]]).to_excel("w.xlsx", header=False, index=False)
    sb.record(
        "units.parquet", "r.record", methodologies=["mine"], plugins="mine.py", alpha=0.5, draws=2
    )
    pd.DataFrame([[45.0]]).to_excel("w.xlsx", header=False, index=False)
    found = sb.check(against="r.record").to_frame().set_index("methodology")
    assert found.status["mine"] == "regressed"


@pytest.mark.parametrize("field", ["estimate", "variance", "std_error"])
def test_a_plugin_that_unlocks_its_input_fails_alone(folder, field):
    @sb.estimator
    def doubles(split):
        getattr(split, field).flags.writeable = True
        getattr(split, field)[:] *= 2
        return split.estimate

    [board], [clean] = (
        sb.leaderboard("tests.csv", [*first, "shrinkage"]).to_dict()["boards"]
        for first in ([doubles], [])
    )
    assert [failure["methodology"] for failure in board["failed"]] == ["doubles"]
    assert board["rows"] == clean["rows"]


def test_an_import_that_hangs_is_given_up_once_after_the_time_limit(folder, capfd):
    (folder / "hangs.py").write_text("import time\nprint('importing')\ntime.sleep(1000)")
    result = sb.leaderboard("tests.csv", ["shrinkage"], plugins="hangs.py", timeout=0.5)
    assert "no answer in 0.5 seconds" in result.problems[0]
    assert capfd.readouterr().err.count("importing") == 1


def test_a_file_takes_the_place_of_its_installed_copy(folder, monkeypatch):
    source = "import splitbench as sb\n@sb.estimator\ndef soft(split): return {}"
    (about := folder / "site" / "softly-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: softly\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[splitbench]\nsoftly = softly\n")
    (folder / "site" / "softly.py").write_text(source.format(1))
    for name in ("softly.py", "other.py"):
        (folder / name).write_text(source.format(2))
    monkeypatch.syspath_prepend(folder / "site")
    catalog = discover(["softly.py"])
    assert not catalog.problems and catalog.methodologies["soft"].target(None) == 2
    assert catalog.find(type(catalog.methodologies["soft"]), "softly/soft").target(None) == 1
    assert not discover(["site/softly.py"]).problems
    assert "is used by" in discover(["other.py"]).problems[0]


@pytest.mark.parametrize("command", [[], ["leaderboard"], ["h2h", "design"]])
def test_help_is_spelt_in_what_the_output_can_hold(command, monkeypatch, tmp_path):
    with (tmp_path / "help").open("w", encoding="cp1252") as out, pytest.raises(SystemExit) as end:
        monkeypatch.setattr(sys, "stdout", out)
        main([*command, "--help"])
    assert end.value.code == 0 and b"usage" in (tmp_path / "help").read_bytes()


@pytest.mark.long
def test_a_module_in_the_current_folder_hides_none_of_pythons(folder):
    sb.simulate("units", experiments=4, units=50).to_parquet("units.parquet")
    (folder / "random.py").write_text("open('imported', 'w')")
    words = [sys.executable, "-m", "splitbench", "leaderboard", "units.parquet", "-mtrimmed"]
    subprocess.run([*words, "--jobs=2"], check=True, env=os.environ | {"PYTHONPATH": ""})
    assert not (folder / "imported").exists()


def test_an_alarm_that_rings_at_once_leaves_no_timer_to_end_the_process():
    with pytest.raises(guard.Overdue):
        guard.call(time.sleep, 1, timeout=1e-9)
    assert signal.setitimer(signal.ITIMER_REAL, 0) == (0, 0)
