"""Time ``record`` and ``check`` beside a leaderboard, which does the same scoring, and by hand."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import splitbench as sb
from tests.benchmarks.timing import command, peak_megabytes, seconds, versus_floor, versus_peer

METHODOLOGIES = ["shrinkage", "empirical-bayes", "positive"]
REGISTRY = 'format = 1\n[[corpora]]\npath = "tests.parquet"\n' + "".join(
    f'[[entries]]\nname = "{name}"\nmethodology = "{name}"\n' for name in METHODOLOGIES
)
EDITED = REGISTRY.replace('methodology = "positive"', 'methodology = "significant:z=0.3"').replace(
    'methodology = "shrinkage"', 'methodology = "shrinkage:weight=0.4"'
)


def by_hand(corpus, stored, draws=30):
    """A check as a team would script it: random splits in NumPy, and a merge in pandas."""
    table, rng = pd.read_parquet(corpus), np.random.default_rng(0)
    estimate, error = table["estimate"].to_numpy(), table["std_error"].to_numpy()
    prior, noise = np.mean(estimate**2 - error**2), error**2 / 0.9
    scores = np.zeros((5, len(table)))
    for _ in range(draws):
        shift = error * rng.standard_normal(len(table))
        training, proxy = estimate + shift / 3, estimate - 3 * shift
        for row, weight in enumerate([1, 0.5, prior / (prior + noise)]):
            scores[row] += (weight * training - proxy) ** 2 - 10 * error**2
        scores[3] += (training > 0) * proxy
        scores[4] += (training > 1.96 * np.sqrt(noise)) * proxy
    today = pd.DataFrame(scores.T / draws, index=table["experiment"], columns=list("abcde"))
    if not stored.exists():
        today.to_parquet(stored)
    then = pd.read_parquet(stored)
    return (today.loc[then.index] - then).agg(["mean", "sem"])


def measure(folder, count, ids, repeats):
    table = sb.simulate(experiments=count + count // 20, seed=11).drop(columns="true_effect")
    if ids:
        table["experiment"] = "exp-" + table.index.astype(str)
    corpus, registry = folder / "tests.parquet", folder / "registry.toml"
    table.head(count).to_parquet(corpus)
    registry.write_text(REGISTRY)
    print(f"{count:,} tests {'with' if ids else 'without'} ids, 5 methodologies")

    def beside(name, job, floor):
        versus_floor(f"  {name}", took := seconds(job, repeats), "a leaderboard", floor)
        return took

    floor = seconds(lambda: sb.leaderboard(registry=registry), repeats + 1)
    started = seconds(command("leaderboard", "--no-full-sample", cwd=folder), repeats)
    beside("sb.record", lambda: sb.record(registry=registry), floor)
    beside("splitbench record", command("record", cwd=folder), started)
    print(
        f"  the record holds {(folder / 'registry.record').stat().st_size / count:.0f} bytes a test"
    )
    if ids:
        by_hand(corpus, folder / f"{count}.parquet")

    table.sample(frac=1, random_state=0).to_parquet(corpus)
    beside("sb.check, shuffled and 5% larger", lambda: sb.check(registry=registry), floor)
    registry.write_text(EDITED)
    took = beside("sb.check, with two edits too", lambda: sb.check(registry=registry), floor)
    reports = ["--junit", "r.xml", "--markdown", "r.md", "--json", "r.json", "--html", "r.html"]
    job = command("check", *reports, cwd=folder, statuses=(0, 1))
    beside("splitbench check, with four reports", job, started)
    if ids:
        theirs = seconds(lambda: by_hand(corpus, folder / f"{count}.parquet"), repeats)
        versus_peer("  sb.check", took, "a script with 30 draws and no cross-fitting", theirs)
    ours, least = (
        peak_megabytes(f"import splitbench as sb; sb.{call}(registry={str(registry)!r})")
        for call in ("check", "leaderboard")
    )
    print(f"  peak memory: {ours:,.0f} MB for a check, {least:,.0f} MB for a leaderboard")


def main():
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), 5000, ids=True, repeats=3)
        measure(Path(folder), 1_000_000, ids=True, repeats=1)
        measure(Path(folder), 1_000_000, ids=False, repeats=1)


if __name__ == "__main__":
    main()
