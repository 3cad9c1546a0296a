"""Head-to-head speed, beside cluster-experiments and beside reading the file."""

import tempfile
from pathlib import Path

import pandas as pd

import splitbench as sb
from tests.benchmarks.timing import (
    command,
    peak_megabytes,
    python,
    seconds,
    versus_floor,
    versus_peer,
)
from tests.conftest import SHARED_DATA
from tests.h2h import samples
from tests.simulations.h2h import long_form, switchback


def replays():
    """A replay draws a schedule and estimates. Ours also fits a baseline and gives an interval."""
    favorita = SHARED_DATA / "favorita.csv"
    sources = {"favorita": favorita} if favorita.exists() else {}
    for name, source in (sources | {"210 geos": samples.history(210, 730)}).items():
        history = sb.h2h.read_history(source)
        frame = long_form(history.panel.between(-56, None))
        peer = switchback(frame)
        theirs = seconds(lambda: list(peer.simulate_pvalue(frame, n_simulations=10))) / 10  # noqa: B023
        for protocol in ("paired-swaps", "paired-swaps:period=1"):
            ours = seconds(lambda: sb.h2h.replay(protocol, history, replays=200)) / 200  # noqa: B023
            versus_peer(f"replay {protocol}, {name}", ours, "cluster-experiments", theirs, 10)


def jobs(folder, geos):
    history, results, saved = folder / "history.csv", folder / "results.csv", folder / str(geos)
    samples.history(geos, 730).to_csv(history, index=False)
    options = {"start": samples.START, "seed": 1}
    plan = sb.h2h.design(history, **options)
    plan.export(saved)
    samples.results(plan).to_csv(results, index=False)
    design = ["design", history, "--start", samples.START, "--seed", 1, "--save", saved]
    for name, call, words, file in (
        ("design", lambda: sb.h2h.design(history, **options), design, history),
        ("analyze", lambda: sb.h2h.analyze(saved, results), ["analyze", saved, results], results),
        ("compare", lambda: sb.h2h.compare(history), ["compare", history], history),
    ):
        label, repeats = f"h2h {name}, {geos:,} geos × 2 years", 3 if name == "analyze" else 1
        reading = seconds(lambda: pd.read_csv(file))  # noqa: B023
        versus_floor(f"{label}, Python", seconds(call, repeats), "pandas.read_csv", reading)
        floor = seconds(python("-c", f"import pandas; pandas.read_csv({str(file)!r})"), repeats)
        ours = seconds(command("h2h", *words), repeats)
        versus_floor(f"{label}, command", ours, "a process that reads it", floor)
    peak = peak_megabytes(f"import splitbench as sb; sb.h2h.design({str(history)!r})")
    print(f"peak memory of design, {geos:,} geos: {peak:.0f} MB")


def main():
    replays()
    with tempfile.TemporaryDirectory() as folder:
        for geos in (20, 210, 2000):
            jobs(Path(folder), geos)


if __name__ == "__main__":
    main()
