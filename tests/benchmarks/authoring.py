"""Time ``new`` and ``verify`` beside their floors. No other tool does either job.

Run as ``python -m tests.benchmarks.authoring``.
"""

import itertools
import tempfile
from pathlib import Path

import splitbench as sb
from tests.benchmarks.timing import command, python, seconds, versus_floor

MANY = 200


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_new(folder)
        time_verify(folder)


def time_new(folder):
    fresh = (folder / f"project-{number}" for number in itertools.count())
    files = [p for p in sb.new("timed", directory=next(fresh)).rglob("*") if p.is_file()]

    def copy():
        (target := next(fresh)).mkdir()
        for path in files:
            (target / path.name).write_bytes(path.read_bytes())

    ours = seconds(lambda: sb.new("timed", directory=next(fresh)))
    versus_floor("new, in Python", ours, "copying its files", seconds(copy))
    # A name is checked against the installed plugins, which import NumPy and SciPy.
    ours = seconds(lambda: command("new", "timed", "--directory", next(fresh))())
    floor = seconds(python("-c", "import numpy, scipy.special, jinja2"))
    versus_floor("new, command line", ours, "importing its libraries", floor)


def time_verify(folder):
    many = folder / "many.py"
    source = "@sb.estimator\ndef shrink_{0}(split):\n    return split.estimate / {0}\n"
    many.write_text("import splitbench as sb\n" + "".join(map(source.format, range(1, MANY + 1))))
    board = seconds(lambda: sb.leaderboard("demo", methodologies=["shrinkage"]))
    imports = seconds(python("-c", "import numpy, pandas, scipy.special, rich.table"))
    for title, names, files in [
        ("an estimator", ["shrinkage"], []),
        ("a fitted estimator", ["npmle"], []),
        ("a unit-level estimator", ["winsorized"], []),
        ("a performance function", ["squared-error"], []),
        ("a protocol", ["paired-swaps"], []),
        ("all that is installed", [], []),
        (f"a file of {MANY} estimators", [], [many]),
    ]:
        ours = seconds(lambda names=names, files=files: sb.verify(*names, plugins=files))
        versus_floor(f"verify {title}, in Python", ours, "one demo board", board)
        ours = seconds(command("verify", *names, *(f"--plugin={file}" for file in files)))
        versus_floor(f"verify {title}, command line", ours, "importing its libraries", imports)


if __name__ == "__main__":
    main()
