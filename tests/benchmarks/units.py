"""Time unit corpora beside algorithm 1 in NumPy, tea-tasting, and reading the file.

python -m tests.benchmarks.units [--experiments 20] [--units 500000] [--huge]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import tea_tasting as tt

import splitbench as sb
from tests.benchmarks.timing import (
    command,
    peak_megabytes,
    python,
    seconds,
    versus_floor,
    versus_peer,
)

DRAWS, ALPHA = 30, 0.9


@sb.estimator(level="units")
def medians(units):
    return np.median(units.treatment.outcome) - np.median(units.control.outcome)


def cuped_in_numpy(control, treatment):
    pairs = [(y - y.mean(), x - x.mean()) for y, x in (control, treatment)]
    slope = sum(y @ x for y, x in pairs) / sum(x @ x for _, x in pairs)
    return np.subtract(*(y.mean() - slope * x.mean() for y, x in (treatment, control)))


def winsorized_in_numpy(control, treatment):
    cap = np.quantile(np.concatenate([control[0], treatment[0]]), 0.99)
    return np.minimum(treatment[0], cap).mean() - np.minimum(control[0], cap).mean()


#: Each methodology, the columns that it reads, its NumPy twin, and the target.
CASES = {
    "unbiased": ("unbiased", 1, lambda c, t: t[0].mean() - c[0].mean(), 25),
    "unbiased and cuped": ("cuped", 2, cuped_in_numpy, 25),
    "winsorized": ("winsorized", 1, winsorized_in_numpy, 2.5),
    "a user's medians": (medians, 1, lambda c, t: np.median(t[0]) - np.median(c[0]), 2.5),
}


def algorithm_1(experiments, estimator, width):
    """Permute, index and estimate, on arms that are already apart as arrays."""
    rng, scores = np.random.default_rng(0), []
    for arms in experiments:
        for _ in range(DRAWS):
            training, held = [], []
            for columns in arms:
                order, cut = rng.permutation(len(columns[0])), int(ALPHA * len(columns[0]))
                training.append([column[order[:cut]] for column in columns[:width]])
                held.append(columns[0][order[cut:]])
            proxy, noise = held[1].mean() - held[0].mean(), sum(y.var() / len(y) for y in held)
            scores.append((estimator(*training) - proxy) ** 2 - noise)
    return np.mean(scores)


def tea_tasting_loop(frame):
    rng = np.random.default_rng(0)
    plain = tt.Experiment({"unbiased": tt.Mean("outcome")}, variant="arm")
    both = tt.Experiment({**plain.metrics, "cuped": tt.Mean("outcome", "covariate")}, variant="arm")
    units = frame[["outcome", "covariate"]].assign(arm=frame.arm.cat.codes)
    for _ in range(DRAWS):
        training = rng.random(len(units)) < ALPHA
        both.analyze(units[training]), plain.analyze(units[~training])


def board(source, methodology, **options):
    options = {"draws": DRAWS, "cache": False, **options}
    return lambda: sb.leaderboard(source, [methodology], **options)


def simulated(experiments, units, seed=0):
    frame = sb.simulate(
        "units", experiments=experiments, units=units // 2, outcome="lognormal", seed=seed
    )
    return frame.drop(columns="true_effect")


def apart(frame):
    return [
        [(a.outcome.to_numpy(), a.covariate.to_numpy()) for _, a in e.groupby("arm", observed=True)]
        for _, e in frame.groupby("experiment")
    ]


def against_peers(frame):
    arrays, first = apart(frame), frame[frame.experiment == frame.experiment.iloc[0]]
    # The loops cost the same for each experiment, so a few of them stand for all.
    some = min(4, len(arrays))
    tea = seconds(lambda: tea_tasting_loop(first), 2) * len(arrays)
    mixed = frame.take(np.lexsort((np.random.default_rng(0).random(len(frame)), frame.experiment)))
    layouts = {
        "": frame,
        ", no ids": frame.drop(columns="unit"),
        ", mixed rows, text arms": mixed.astype({"arm": str}),
    }
    for name, (methodology, width, twin, target) in CASES.items():
        loop = seconds(lambda t=twin, w=width: algorithm_1(arrays[:some], t, w), 2)
        for layout, source in layouts.items() if target == 25 else [("", frame)]:
            ours = seconds(board(source, methodology))
            versus_peer(name + layout, ours, "NumPy", loop * len(arrays) / some, target)
            if methodology == "cuped":
                versus_peer(name + layout, ours, "tea-tasting", tea, 60)


def against_floors(frame, folder):
    imports = seconds(python("-c", "import pandas, scipy.special"))
    for size, units in (("small", simulated(200, 2000)), ("large", frame)):
        units.to_parquet(path := folder / f"{size}.parquet")
        read = seconds(lambda path=path: pq.read_table(path))
        versus_floor(f"{size} Parquet, cuped", seconds(board(path, "cuped")), "reading it", read)
        kept = board(path, "winsorized", cache=folder)
        versus_floor(f"{size} Parquet, winsorized", seconds(kept, 1), "reading it", read)
        versus_floor(f"{size} Parquet, winsorized again", seconds(kept), "reading it", read)
        run = command("leaderboard", path, "-m", "cuped", "--no-cache")
        versus_floor(
            f"{size} Parquet, command", seconds(run), "imports and reading", imports + read
        )
    counts = sb.simulate("counts", experiments=20_000, rate=0.0005)
    exact, normal = (seconds(board(counts, "shrinkage", split=s)) for s in ("exact", "normal"))
    versus_floor("20,000 tests of counts, split exactly", exact, "proposition 1", normal)


def at_scale(folder):
    def run(name, source, units, methodology="cuped", target=None):
        call = f"sb.leaderboard({source!r}, [{methodology!r}], cache=False)"
        start = time.perf_counter()
        peak = peak_megabytes(f"import splitbench as sb\n{call}")
        took = time.perf_counter() - start
        verdict = f"  [target ≤ 2,048 MB: {'met' if peak <= 2048 else 'MISSED'}]" if target else ""
        print(
            f"{name:<52} {took:9.2f} s  {took / units * 1e9:.0f} ns a unit, {peak:,.0f} MB{verdict}"
        )

    files = [str(folder / f"part-{k:02}.parquet") for k in range(20)]
    for k, file in enumerate(files):
        part = simulated(10, 500_000, seed=k)
        part.assign(experiment=part.experiment + 10 * k).to_parquet(file, compression=None)
    for count in (2, 10, 20):
        run(f"{5 * count} million units from Parquet", files[:count], 5e6 * count, target=True)
    for k, file in enumerate(files[:10]):
        part = pd.read_parquet(file)
        part.assign(experiment=part.unit % 100, unit=part.unit + 10**7 * k).to_parquet(file)
    run("50 million units, every experiment in every file", files[:10], 5e7, target=True)
    for units in (10**6, 10**7):
        simulated(1, units).to_parquet(files[0])
        for methodology in ("cuped", "winsorized"):
            run(f"one experiment of {units:,}, {methodology}", files[0], units, methodology)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=20)
    parser.add_argument("--units", type=int, default=500_000, help="in each experiment")
    parser.add_argument("--huge", action="store_true", help="only the runs of 100 million units")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPLITBENCH_CACHE"] = folder
        if args.huge:
            at_scale(Path(folder))
            return
        frame = simulated(args.experiments, args.units)
        against_peers(frame)
        against_floors(frame, Path(folder))


if __name__ == "__main__":
    main()
