"""``inspect``: how a corpus was understood, and whether it is fit for the job."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Unpack

import attrs
import numpy as np
import pandas as pd
from scipy.special import ndtri

from splitbench.contract.errors import InputError
from splitbench.corpus.checks.sample_ratios import SampleRatios
from splitbench.corpus.checks.size import DOMINANT, noise_shares
from splitbench.corpus.checks.z_scores import mean_square
from splitbench.corpus.corpus import LeftOut, SummaryCorpus, group_title, once_each
from splitbench.corpus.tests import Tests
from splitbench.options.fields import READING, checked
from splitbench.options.keywords import ReadKeywords
from splitbench.phrases import listing
from splitbench.results import Result, plain
from splitbench.runs.settings import options_about
from splitbench.runs.specification import Choices, specify

#: The edges of the histogram of z-scores. Those further out are counted in the end bins.
Z_EDGES = np.linspace(-6, 6, 49)

_Z = float(ndtri(0.975))


@attrs.frozen
class NoiseShare:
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
    dominant: tuple[NoiseShare, ...]
    z_counts: tuple[int, ...]
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return group_title(self)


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

    Returns
    -------
    Inspection
        The roles of the columns, a profile of each board's tests, and the ``concerns``.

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
    found = run.corpora[0].read().summarise()
    roles = found.roles
    return Inspection(
        corpus=found.name,
        shape=roles.shape,
        layout=roles.layout.name if roles.layout.required else None,
        roles=roles.columns,
        unused_columns=tuple(found.unused_columns),
        reading=found.options.to_dict(),
        rows=found.rows,
        filtered=found.filtered,
        groups=tuple(_profile(tests, found) for tests in found.groups),
        left_out=found.left_out,
        sample_ratios=found.sample_ratios,
        notes=found.notes,
        concerns=tuple(
            once_each(found.groups, [[c.text for c in t.concerns] for t in found.groups])
        ),
    )


def _profile(tests: Tests, corpus: SummaryCorpus) -> Profile:
    z, (squares, std_error), noise = tests.z, mean_square(tests), noise_shares(tests)
    descending = np.sort(noise)[::-1]
    # Under precision weights shares tie, up to rounding. Keys settle ties, and never row order.
    large = np.flatnonzero(noise >= descending[:DOMINANT][-1] * (1 - 1e-9))
    order = np.lexsort((tests.experiment_key[tests.starts[large]], -noise[large].astype("f4")))
    return Profile(
        metric=tests.metric,
        segment=tests.segment,
        tests=len(tests),
        experiments=len(tests.starts),
        left_out=sum(
            x.tests
            for x in corpus.left_out
            if (x.metric, x.segment) == (tests.metric, tests.segment)
        ),
        median_std_error=float(np.median(np.sqrt(tests.variance))),
        z_spread=squares**0.5,
        signal_to_noise=squares - 1,
        signal_std_error=std_error,
        significant_up=float(np.mean(z > _Z)),
        significant_down=float(np.mean(z < -_Z)),
        half_of_noise=int(np.searchsorted(np.cumsum(descending), 0.5 - 1e-9)) + 1,
        dominant=tuple(
            NoiseShare(tests.experiment_label(tests.starts[index]), float(noise[index]))
            for index in large[order[:DOMINANT]]
        ),
        z_counts=tuple(np.histogram(np.clip(z, *Z_EDGES[[0, -1]]), Z_EDGES)[0].tolist()),
        notes=tests.notes,
    )
