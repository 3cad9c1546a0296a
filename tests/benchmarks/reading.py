"""Reading corpora in each format, beside pandas and beside Arrow's bare read."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pyarrow.parquet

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


def ours(source, repeats=3, **options):
    return seconds(partial(sb.read_corpus, source, **options), repeats)


def pair_with_pandas(table):
    """What an analyst would write for a table of arms, with no checks."""
    is_control = table["arm"] == "control"
    both = table[~is_control].merge(table[is_control], on="experiment", suffixes=("", "_c"))
    both["estimate"] = both["mean"] - both["mean_c"]
    both["variance"] = both["sd"] ** 2 / both["n"] + both["sd_c"] ** 2 / both["n_c"]
    return both.dropna().sort_values("experiment")


def formats(folder):
    tests = sb.simulate(experiments=1_000_000)
    copy = seconds(lambda: np.abs(tests["estimate"]) / tests["std_error"] ** 2)
    versus_floor("1M tests, DataFrame", ours(tests), "one pass in NumPy", copy)
    written = pl.from_pandas(tests)
    written.write_parquet(folder / "t.parquet")
    written.write_csv(folder / "t.csv")
    written.write_csv(folder / "de.csv", separator=";", decimal_comma=True)
    floor = seconds(lambda: pyarrow.parquet.read_table(folder / "t.parquet"))
    versus_floor("1M tests, Parquet", ours(folder / "t.parquet"), "Arrow's read", floor)
    for name, file, options in (
        ("CSV", "t.csv", {}),
        ("CSV with decimal commas", "de.csv", {"sep": ";", "decimal": ","}),
    ):
        peer = seconds(partial(pd.read_csv, folder / file, **options))
        versus_peer(f"1M tests, {name}", ours(folder / file), "pandas.read_csv", peer, 1)
    needed = pyarrow.csv.ConvertOptions(include_columns=["estimate", "std_error"])
    floor = seconds(lambda: pyarrow.csv.read_csv(folder / "t.csv", convert_options=needed))
    versus_floor("1M tests, CSV", ours(folder / "t.csv"), "Arrow's read", floor)
    filtered = ours(folder / "t.csv", where="std_error < 2")
    versus_floor("1M tests, CSV with --where", filtered, "Arrow's read", floor)
    tests[:20_000].to_excel(folder / "t.xlsx", index=False)
    peer = seconds(lambda: pd.read_excel(folder / "t.xlsx", engine="openpyxl"), 1)
    versus_peer("20,000 tests, Excel", ours(folder / "t.xlsx"), "pandas.read_excel", peer)

    arms = sb.simulate("shared-controls", experiments=250_000)
    arms["experiment"] = "exp-" + arms["experiment"].astype(str)
    pl.from_pandas(arms).write_csv(folder / "arms.csv")
    peer = seconds(lambda: pair_with_pandas(pd.read_csv(folder / "arms.csv")))
    versus_peer("1M arms, CSV", ours(folder / "arms.csv"), "pandas, read and merge", peer)
    peer = seconds(lambda: pd.read_csv(folder / "arms.csv"))
    versus_peer("1M arms, CSV", ours(folder / "arms.csv"), "pandas.read_csv", peer, 1)
    floor = ours(arms)
    versus_floor("1M arms, inspect", seconds(lambda: sb.inspect(arms)), "reading them", floor)


def growth(folder):
    for name, process, per_experiment in (("tests", "paper", 1), ("arms", "shared-controls", 4)):
        times = []
        for rows in (1_000_000, 10_000_000):
            path = folder / f"{name}-{rows}.parquet"
            sb.simulate(process, experiments=rows // per_experiment).to_parquet(path)
            times.append(ours(path))
            peak = peak_megabytes(f"import splitbench as sb; sb.read_corpus({str(path)!r})")
            print(f"{rows:,} {name}, Parquet: peak memory {peak:,.0f} MB")
        versus_floor(f"10M {name}, Parquet", times[1], "1M", times[0], at_most=12)


def real_files():
    imports = seconds(python("-c", "import pandas, scipy.special"))
    versus_floor("inspect demo", seconds(command("inspect", "demo")), "imports", imports)
    for name in ("asos.csv", "upworthy.csv"):
        if not (path := SHARED_DATA / name).exists():
            continue
        peer = seconds(partial(pd.read_csv, path))
        versus_floor(f"{name}, read_corpus", ours(path), "pandas.read_csv", peer)
        cold = python(
            "-c",
            "import time, pandas, scipy.special; start = time.perf_counter(); import splitbench;"
            f"splitbench.read_corpus({str(path)!r}); print(time.perf_counter() - start)",
        )
        first = min(float(cold()) for _ in range(3))
        versus_floor(f"{name}, first read with our imports", first, "imports", imports)
        versus_floor(f"inspect {name}", seconds(command("inspect", path)), "imports", imports)


def main():
    with tempfile.TemporaryDirectory() as folder:
        formats(Path(folder))
        growth(Path(folder))
    real_files()


if __name__ == "__main__":
    main()
