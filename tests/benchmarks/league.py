"""Time a league of 50 records of 5,000 tests beside reading those records."""

import tempfile
from pathlib import Path

import splitbench as sb
from splitbench.regression.archive import read_record
from tests.benchmarks.timing import seconds, versus_floor

RECORDS, TESTS = 50, 5000


def main():
    corpus = sb.simulate(experiments=TESTS + RECORDS, seed=1)
    corpus["experiment"] = [f"e{k}" for k in range(len(corpus))]
    cases = {
        "50 teams, 2 entries each": lambda k: (
            corpus[:TESTS],
            [f"shrinkage:weight={(k + 1) / 60}", f"significant:z={k / 30}"],
        ),
        "50 weeks of a growing corpus": lambda k: (corpus[: TESTS + k], ["shrinkage", "positive"]),
    }
    for name, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{k}.record") for k in range(RECORDS)]
            for k, path in enumerate(paths):
                tests, methodologies = case(k)
                sb.record(tests, path, methodologies=methodologies, nodes=12)
            reading = seconds(lambda paths=paths: [read_record(path) for path in paths])
            whole = seconds(lambda paths=paths: sb.league(paths))
            versus_floor(f"league: {name}", whole, "reading the records", reading, at_most=2)


if __name__ == "__main__":
    main()
