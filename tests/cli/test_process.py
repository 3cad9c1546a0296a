import gc
import subprocess
import sys

import pytest

from splitbench.cli.process import lasting_imports


def test_garbage_is_collected_again_after_an_import_that_fails():
    frozen = gc.get_freeze_count()
    with pytest.raises(ImportError), lasting_imports():
        assert not gc.isenabled()
        raise ImportError
    assert gc.isenabled()
    assert gc.get_freeze_count() <= frozen


PLUGIN = """
import atexit, sys
import numpy as np
import splitbench as sb

log = open("calls.log", "w")
atexit.register(lambda: log.write(f"pandas: {'pandas.core.frame' in sys.modules}"))

@sb.estimator
def half(split):
    np.testing.assert_array_less(0, split.variance)
    return split.estimate / 2
"""


def test_a_plugin_notices_nothing_of_the_quick_start_and_exit(tmp_path):
    (tmp_path / "ours.py").write_text(PLUGIN)
    words = ["leaderboard", "demo", "--plugin", "ours.py", "-m", "half", "--no-hindsight"]
    subprocess.run([sys.executable, "-m", "splitbench", *words], cwd=tmp_path, check=True)
    assert (tmp_path / "calls.log").read_text() == "pandas: True"
