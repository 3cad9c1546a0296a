"""``inspect``: how a corpus was understood, and whether it is fit for the job."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Unpack

import attrs
import numpy as np
import pandas as pd
from scipy.special import ndtri

from splitbench.contract.errors import InputError
from splitbench.corpus.corpus import Corpus, LeftOut
from splitbench.corpus.tests import Tests
from splitbench.options.fields import READING, checked
from splitbench.options.keywords import ReadKeywords
from splitbench.policy import FEW_EXPERIMENTS, FEWEST_FOR_A_VERDICT
from splitbench.results import Result, plain
from splitbench.runs.settings import options_about
from splitbench.runs.specification import Choices, specify
from splitbench.studies.mismatch import SampleRatios, sample_ratios
from splitbench.tables.names import counted, listing

#: The edges of the histogram of z-scores. Those further out are counted in the end bins.
Z_EDGES = np.linspace(-6, 6, 49)

_Z = float(ndtri(0.975))
_LARGEST = 5


@attrs.frozen
class Share:
    """An experiment's part of the plain estimate's squared error."""

    experiment: str
    share: float


@attrs.frozen(kw_only=True)
class Profile:
    """The tests of one metric and segment.

    Attributes
    ----------
    median_std_error
        In the metric's unit.
    z_spread
        The root mean square of the z-scores, which is 1 if no test has an effect.
    signal_to_noise, signal_std_error
        The mean of z² − 1, which estimates that of (effect / standard error)², and its standard
        error, clustered by experiment.
    significant_up, significant_down
        The shares of tests with z above 1.96, and below −1.96.
    half_of_noise
        How few experiments hold half of the plain estimate's squared error.
    dominant
        The experiments that hold the most of it.
    """

    metric: str | None
    segment: str | None
    tests: int
    experiments: int
    left_out: int
    median_std_error: float
    z_spread: float
    signal_to_noise: float
    signal_std_error: float
    significant_up: float
    significant_down: float
    half_of_noise: int
    dominant: tuple[Share, ...]
    z_counts: tuple[int, ...]
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        parts = (("metric", self.metric), ("segment", self.segment))
        return ", ".join(f"{kind} {name}" for kind, name in parts if name is not None)


@attrs.frozen(kw_only=True)
class Inspection(Result):
    """What ``inspect`` found.

    Attributes
    ----------
    shape, layout, roles
        What a row is, the known export if it is one, and the columns of each role.
    rows, filtered
        How many rows were read, and how many more failed ``where``.
    sample_ratios
        None if the corpus does not give the sizes of arms.
    concerns
        What to settle before trusting a leaderboard on this corpus.
    """

    report: ClassVar[str] = "inspection"

    corpus: str
    shape: str | None
    layout: str | None
    roles: Mapping[str, tuple[str, ...]]
    unused_columns: tuple[str, ...]
    reading: Mapping[str, Any]
    rows: int | None
    filtered: int
    groups: tuple[Profile, ...]
    left_out: tuple[LeftOut, ...]
    sample_ratios: SampleRatios | None
    notes: tuple[str, ...]
    concerns: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each metric and segment."""
        frame = pd.DataFrame(plain(self.groups))
        return frame.drop(columns=["dominant", "z_counts", "notes"])


def inspect(
    corpus: Any = None,
    *,
    registry: str | os.PathLike[str] | None = None,
    **options: Unpack[ReadKeywords],
) -> Inspection:
    """Show how a corpus is read, and look for what would make its leaderboards mislead.

    Parameters
    ----------
    corpus
        What ``read_corpus`` takes or returns, ``"demo"``, or the name of a registry's corpus.
    registry
        A registry other than ``registry.toml`` in the current folder.
    **options
        Those of ``read_corpus``.

    Examples
    --------
    >>> inspect("demo").groups[0].experiments
    4000
    """
    known = options_about(*READING)
    run = specify(corpus, Choices(registry=registry, options=checked(options, known, "option")))
    if run.corpora[1:]:
        names = listing(str(each.name) for each in run.corpora)
        raise InputError(f"{run.registry.path} has several corpora. Name one of: {names}.")
    read = run.corpora[0].read()
    found = read if isinstance(read, Corpus) else read.summarise()
    roles, ratios = found.roles, sample_ratios(found)
    groups = tuple(_profile(tests, found) for tests in found.groups)
    options_used = (*found.options.context, *found.options.by, found.options.weight or "")
    unused: tuple[str, ...] = ()
    if roles and found.table:
        used = {*roles.all(), *map(found.table.find, options_used)}
        unused = tuple(name for name in found.table.columns if name not in used)
    return Inspection(
        corpus=read.name,
        shape=roles.shape if roles else None,
        layout=roles.layout.name if roles and roles.layout.required else None,
        roles=roles.columns if roles else {},
        unused_columns=unused,
        reading=found.options.to_dict(),
        rows=found.rows,
        filtered=found.filtered,
        groups=groups,
        left_out=found.left_out,
        sample_ratios=ratios,
        notes=found.notes,
        concerns=(*_ratio_concerns(ratios), *_concerns(groups)),
    )


def _profile(tests: Tests, corpus: Corpus) -> Profile:
    std_error = np.sqrt(tests.variance)
    z = tests.estimate / std_error
    experiments = len(tests.starts)
    squares = np.minimum(np.abs(z), 1e50) ** 2
    centred = np.add.reduceat(squares - squares.mean(), tests.starts) / len(tests)
    correction = experiments / (experiments - 1) if experiments > 1 else np.nan

    noise = np.add.reduceat(tests.weight * tests.variance, tests.starts)
    noise /= noise.sum()
    descending = np.sort(noise)[::-1]
    # Under precision weights shares tie, up to rounding. Keys settle ties, and never row order.
    large = np.flatnonzero(noise >= descending[:_LARGEST][-1] * (1 - 1e-9))
    order = np.lexsort((tests.experiment_key[tests.starts[large]], -noise[large].astype("f4")))
    own = [x for x in corpus.left_out if (x.metric, x.segment) == (tests.metric, tests.segment)]
    return Profile(
        metric=tests.metric,
        segment=tests.segment,
        tests=len(tests),
        experiments=experiments,
        left_out=sum(left.tests for left in own),
        median_std_error=float(np.median(std_error)),
        z_spread=float(np.sqrt(squares.mean())),
        signal_to_noise=float(squares.mean() - 1),
        signal_std_error=float(np.sqrt(correction * (centred @ centred))),
        significant_up=float(np.mean(z > _Z)),
        significant_down=float(np.mean(z < -_Z)),
        half_of_noise=int(np.searchsorted(np.cumsum(descending), 0.5 - 1e-9)) + 1,
        dominant=tuple(
            Share(tests.experiment_label(tests.starts[index]), float(noise[index]))
            for index in large[order[:_LARGEST]]
        ),
        z_counts=tuple(np.histogram(np.clip(z, *Z_EDGES[[0, -1]]), Z_EDGES)[0].tolist()),
        notes=tests.notes,
    )


def _ratio_concerns(ratios: SampleRatios | None) -> Iterator[str]:
    if ratios is None or not ratios.beyond_chance:
        return
    if stretch := ratios.stretch:
        yield (
            f"Randomisation looks broken from {stretch.column} {stretch.first} to {stretch.last}: "
            f"{stretch.mismatched:,} of those {stretch.experiments:,} experiments have mismatched "
            f'arm sizes. Leave them out with --where "{stretch.where}".'
        )
    else:
        yield (
            f"Arm sizes fit no usual split in {ratios.mismatched:,} of "
            f"{counted(ratios.experiments, 'experiment')}. Unless those splits were planned, their "
            "estimates may be biased: leave them out with --where."
        )


def _concerns(groups: tuple[Profile, ...]) -> Iterator[str]:
    """State each concern once, with the groups that it holds for."""
    found: dict[str, list[str]] = {}
    for group in groups:
        for concern in _group_concerns(group):
            found.setdefault(concern, []).append(group.name)
    for concern, names in found.items():
        everywhere = len(names) == len(groups)
        yield (
            f"{concern[0].upper()}{concern[1:]}"
            if everywhere
            else (f"For {listing(names, 4)}: {concern}")
        )


def _group_concerns(group: Profile) -> Iterator[str]:
    if group.experiments < FEWEST_FOR_A_VERDICT:
        yield f"with fewer than {FEWEST_FOR_A_VERDICT} experiments, a board gives no verdict."
    elif group.experiments < FEW_EXPERIMENTS:
        yield (
            f"with fewer than {FEW_EXPERIMENTS} experiments, only very large differences between "
            "methodologies can show."
        )
    elif group.half_of_noise <= _LARGEST:
        yield (
            f"{_LARGEST} experiments or fewer hold half of the squared error, so intervals will be "
            "wide. --weight precision or --scale relative evens them out."
        )
    if group.z_spread < 0.9 and group.signal_to_noise < -3 * group.signal_std_error:
        yield (
            "z-scores are smaller than noise alone would make them. The standard errors may be too "
            "large or in another unit, or the estimates may already be shrunk."
        )
    if 2 * (group.z_counts[0] + group.z_counts[-1]) > group.tests:
        yield (
            "most tests are about 6 standard errors or more from zero. Check that estimates and "
            "errors are in one unit, and that a variance was not given as a standard error."
        )
    if group.left_out > (group.tests + group.left_out) / 10:
        yield "over a tenth of the tests were left out, so the rest may not stand for them all."
