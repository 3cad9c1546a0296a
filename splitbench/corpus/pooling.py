"""Put every metric's tests on one board, clustered by experiment."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.corpus.corpus import SummaryCorpus, once_each
from splitbench.corpus.tests import Concern, Tests
from splitbench.storage import keys


def pool_metrics(corpus: SummaryCorpus) -> SummaryCorpus:
    """Return the corpus with one group for each segment, whose tests share a scale."""
    segments: dict[str | None, list[Tests]] = {}
    for tests in corpus.groups:
        segments.setdefault(tests.segment, []).append(tests)
    return attrs.evolve(corpus, groups=tuple(map(_pooled, segments.values())))


def _pooled(groups: Sequence[Tests]) -> Tests:
    if len(groups) == 1:
        return groups[0]
    # A test's key is the same for every metric, and must differ here.
    apart = [attrs.evolve(t, key=keys.mix(t.key, _salt(t.metric))) for t in groups]
    joined = {
        field.name: _joined([getattr(tests, field.name) for tests in apart])
        for field in attrs.fields(Tests)
    }
    every = Tests(**joined)
    concerns = [
        Concern(kind, text, fatal)
        for kind, fatal in dict.fromkeys((c.kind, c.fatal) for t in groups for c in t.concerns)
        for text in once_each(
            groups,
            ([c.text for c in t.concerns if (c.kind, c.fatal) == (kind, fatal)] for t in groups),
        )
    ]
    return attrs.evolve(
        every.take(np.argsort(every.experiment, kind="stable")),
        position=np.arange(len(every)),
        metric=None,
        covariance={},
        control_covariance={},
        pooled=tuple(str(tests.metric) for tests in groups),
        heavy_tails=any(tests.heavy_tails for tests in groups),
        stopped_early=any(tests.stopped_early for tests in groups),
        widening=max(tests.widening for tests in groups),
        notes=tuple(once_each(groups, (tests.notes for tests in groups))),
        concerns=tuple(concerns),
    )


def _salt(metric: str | None) -> int:
    return int(keys.text_keys(np.array([str(metric)], dtype=object))[0])


def _joined(values: Sequence[Any]) -> Any:
    """Concatenate what has an element for each test."""
    first = values[0]
    if any(value is None for value in values):
        return None
    if isinstance(first, np.ndarray):
        return np.concatenate(values)
    if isinstance(first, Mapping):
        return {k: _joined([v[k] for v in values]) for k in first if all(k in v for v in values)}
    return first
