"""The covariance between metrics' estimates, from a correlation that the user states."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.options import EVERY_PAIR, ReadOptions
from splitbench.corpus.tests import Tests
from splitbench.phrases import listing
from splitbench.tables.names import alike


def correlate(
    groups: Sequence[Tests], metrics: Sequence[str], options: ReadOptions
) -> tuple[Tests, ...]:
    """Fill in covariances. ``metrics`` names all of the table's, whether or not they were read."""
    if len(metrics) < 2 or groups[0].experiment_id is None:
        raise InputError("--correlation needs a corpus with experiment ids and several metrics.")
    stated = _stated(metrics, list(dict.fromkeys(str(t.metric) for t in groups)), options)
    filled = []
    for tests in groups:
        covariance, control_covariance = {}, {}
        for other in groups:
            size = stated.get((str(tests.metric), str(other.metric)))
            if size is None or other.segment != tests.segment:
                continue
            size *= options.sign(tests.metric) * options.sign(other.metric)
            index = pd.Index(other.key).get_indexer(tests.key)
            theirs = np.where(index < 0, np.nan, _spreads(other)[:, index])
            parts = size * _spreads(tests) * theirs
            covariance[str(other.metric)] = parts.sum(axis=0)
            if tests.control_variance is not None:
                control_covariance[str(other.metric)] = parts[0]
        filled.append(
            attrs.evolve(tests, covariance=covariance, control_covariance=control_covariance)
        )
    return tuple(filled)


def _spreads(tests: Tests) -> Floats:
    """The standard errors of the control and the treatment, or else of their difference."""
    shared = tests.control_variance
    parts = [tests.variance] if shared is None else [shared, tests.variance - shared]
    spreads: Floats = np.sqrt(np.maximum(parts, 0))
    return spreads


def _stated(
    metrics: Sequence[str], read: Sequence[str], options: ReadOptions
) -> dict[tuple[str, str], float]:
    stated = {}
    pairs = list(itertools.permutations(read, 2))
    if EVERY_PAIR in options.correlation:
        stated = dict.fromkeys(pairs, options.correlation[EVERY_PAIR])
    for text, size in options.correlation.items():
        if text != EVERY_PAIR:
            first, second = _two_metrics(text, metrics)
            stated[first, second] = stated[second, first] = size
    if all(pair in stated for pair in pairs):
        matrix = [[stated.get((first, second), 1.0) for first in read] for second in read]
        if np.linalg.eigvalsh(matrix)[0] < -1e-9:
            raise InputError(
                f"No metrics can have the correlations given for {listing(read)}: their matrix "
                "is not positive semi-definite. Check --correlation."
            )
    return stated


def _two_metrics(text: str, metrics: Sequence[str]) -> tuple[str, str]:
    # A metric's name may hold a comma too.
    for cut in (i for i, character in enumerate(text) if character == ","):
        first, second = alike(text[:cut], metrics), alike(text[cut + 1 :], metrics)
        if first and second and first != second:
            return first[0], second[0]
    raise InputError(
        f"--correlation {text}: name two metrics, as FIRST,SECOND=0.4, from {listing(metrics)}."
    )
