"""``splitbench simulate``."""

import argparse
import sys
from pathlib import Path
from typing import Any

from splitbench.cli.output import add_overwrite_argument, holds_something_else
from splitbench.contract.errors import InputError
from splitbench.loading import specs
from splitbench.storage import files

EXAMPLES = """\
processes, with their own parameters:
  paper             normal effects; variances noise_variance + χ²₁ (noise_variance)
  fat-tails         the same, with Student's t effects
  mostly-null       the same, with most effects exactly zero
  shared-controls   several treatments and one control (arms, noise_variance)
  counts            successes by arm (arms, units, rate)
  metrics           a reward and a proxy (arms, noise_variance, proxy_noise,
                    effect_correlation, noise_correlation)
  units             one unit a row, in 200 experiments by default (units, arms,
                    outcome, sigma, zeros, correlation, strata, sessions)
  demo              the built-in corpus, which is fixed

parameters of the effects: effects (normal, fat-tails or mostly-null),
effect_variance, df, null_share

examples:
  splitbench simulate -o tests.csv
  splitbench simulate fat-tails:df=2.5 --experiments 500 --seed 1 -o tests.parquet
  splitbench simulate shared-controls:arms=3:effects=mostly-null -o arms.csv
  splitbench simulate units:outcome=revenue:correlation=0.7 -o units.parquet"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "process", nargs="?", default="paper", help="NAME or NAME:KEY=VALUE:... (default: paper)"
    )
    parser.add_argument("--experiments", type=int, metavar="N", help="how many (default: 5000)")
    parser.add_argument("--seed", type=int, help="the random seed (default: 0)")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .csv or .parquet file (default: CSV on standard output)",
    )
    add_overwrite_argument(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.simulation.corpora import simulate

    (name, parameters), *chained = specs.parse(args.process)
    if chained or "process" in parameters:
        raise InputError(f"Name one process, as NAME:KEY=VALUE; got {args.process!r}.")
    suffix = ".csv" if args.output is None else args.output.suffix.lower() or ".csv"
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"Cannot write {args.output}: its name must end in .csv or .parquet.")
    if args.output and not args.overwrite and not _is_simulated_or_empty(args.output, suffix):
        raise holds_something_else(args.output)
    flags = {key: getattr(args, key) for key in ("experiments", "seed")}
    corpus = simulate(name, **parameters | {k: v for k, v in flags.items() if v is not None})
    if args.output is None:
        _write(corpus, sys.stdout.buffer, suffix)
    else:
        with files.replacing(args.output) as scratch, scratch.open("wb") as file:
            _write(corpus, file, suffix)
        print(f"Wrote {len(corpus):,} simulated rows to {args.output}.", file=sys.stderr)
    return 0


def _is_simulated_or_empty(path: Path, suffix: str) -> bool:
    """A simulated corpus has true effects for its last column, which no real one can have."""
    if not (start := files.head(path, 1000)) or suffix == ".csv":
        return not start or start.partition("\n")[0].endswith(',"true_effect"')
    import pyarrow.parquet

    try:
        return bool(pyarrow.parquet.read_schema(path).names[-1:] == ["true_effect"])
    except (OSError, pyarrow.ArrowException):
        return False


def _write(corpus: Any, file: Any, suffix: str) -> None:
    if suffix == ".parquet":
        corpus.to_parquet(file, index=False)
    else:
        import pyarrow
        import pyarrow.csv

        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(corpus, preserve_index=False), file)
