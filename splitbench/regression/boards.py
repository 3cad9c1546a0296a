"""One board: store its scores, or hold today's against the stored."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.views import Proxy
from splitbench.execution import guard
from splitbench.ranking.scored import ScoredBoard
from splitbench.regression.comparison import Criteria, compare, count_flips
from splitbench.regression.matching import Fingerprint, pair_up
from splitbench.regression.outcomes import Change
from splitbench.regression.stored import StoredBoard, StoredFunction
from splitbench.scoring.scorer import Scorer
from splitbench.scoring.scores import ROUNDING, Scores

T = TypeVar("T")

OTHER_METHOD = "tests count as stopped early in one of the record and today's corpus, but not both"
#: Made-up cases for a performance function. Estimates are in standard errors.
_PROXIES = np.array([-7.3, -2.1, -0.6, 0.2, 0.9, 1.7, 3.4, 11.0])
_ESTIMATES = np.array([-1.1, 0.8, -2.6, 0.0, 0.4, -0.3, 5.2, 6.1])
_LAUNCHES = np.array([1.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 1.0])


def scores_of(scored: ScoredBoard) -> Scores:
    (scores,) = scored.measured.scores.values()
    return scores


def store(scored: ScoredBoard, tests: Fingerprint, timeout: float) -> StoredBoard:
    """Return the board as a record holds it. ``tests`` is its whole group."""
    scores = scores_of(scored)
    return StoredBoard(
        performance=scored.scorer.label,
        probe=tuple(_probe(scored.scorer, tests, timeout).tolist()),
        test=_rows(scored, tests),
        weight=scores.weight,
        scores=dict(zip(scores.names, scores.values, strict=True)),
        refit=scores.refit,
        launches=scored.measured.launches,
        scale=scores.scale,
        naive=scored.measured.naive,
        allowance=scores.allowance,
        error_variance=scores.error_variance,
        imagined={k: row for k, row in (scores.imagined or {}).items() if k in scores.names},
    )


def _rows(scored: ScoredBoard, tests: Fingerprint) -> Array:
    """Each scored test's row in its group: boards of whole experiments drop and reorder some."""
    if np.array_equal(scored.tests.key, tests["key"]):
        return np.arange(len(scored.tests))
    return pair_up(scored.tests.key, tests["key"])


def _probe(scorer: Scorer, tests: Fingerprint, timeout: float) -> Floats:
    variance = np.full(len(_PROXIES), tests["variance"][0])
    error = np.sqrt(variance)
    output = scorer.output.made_up(_ESTIMATES * error, _LAUNCHES, variance)
    broken = (PluginError, NotApplicable, ValueError, TypeError)
    with contextlib.suppress(*broken), guard.prints_to_stderr(), np.errstate(all="ignore"):
        proxy = Proxy(_PROXIES * error, variance)
        scores = guard.call(scorer.instance.score, output, proxy, timeout=timeout)
        scores = np.asarray(scores, dtype=float).reshape(len(_PROXIES))
        return np.where(np.isfinite(scores), scores, np.nan)
    return np.full(len(_PROXIES), np.nan)


def scores_alike(
    stored: StoredBoard,
    function: StoredFunction,
    scored: ScoredBoard,
    tests: Fingerprint,
    timeout: float,
) -> bool:
    """Whether the performance function scores as it did. If it scored no one, each row says why."""
    today = scored.scorer.function
    if (today.kind, today.better) != (function.kind, function.better):
        return False
    return not scored.names or probes_agree(stored.probe, _probe(scored.scorer, tests, timeout))


def probes_agree(first: Iterable[float | None], second: Iterable[float | None]) -> bool:
    then, now = (np.array(list(probe), dtype=float) for probe in (first, second))
    slack = ROUNDING * np.nan_to_num(np.abs(then)).max()
    return np.allclose(now, then, rtol=0, atol=slack, equal_nan=True)


def changes(
    stored: StoredBoard, scored: ScoredBoard, tests: Fingerprint, intact: Array, criteria: Criteria
) -> Iterator[Change]:
    """Yield a row for each methodology that ran today, or was to, on the ``intact`` tests."""
    scores, measured = scores_of(scored), scored.measured
    rows = _rows(scored, tests)
    order: Array | slice = slice(None)
    if not np.array_equal(rows, stored.test):
        order = pair_up(rows, stored.test)
        if len(rows) != len(stored.test) or (order < 0).any():
            raise InputError(
                f"{stored.performance} scores {len(rows):,} tests of {scored.corpus}, and they are "
                f"not the {len(stored.test):,} that it scored for the record. Record again."
            )
    kept = np.flatnonzero(intact[rows])
    compared = scored.tests if len(kept) == len(rows) else scored.tests.take(kept)
    for name, reason in measured.failed.items():
        yield Change(methodology=name, status="failed", reason=reason)
    for name in (measured.skipped.keys() - measured.failed.keys()) & stored.scores.keys():
        reason = f"is skipped, as it {measured.skipped[name]}"
        yield Change(methodology=name, status="failed", reason=reason)
    refit = {name: values[order] for name, values in stored.refit.items()}
    for index, name in enumerate(scores.names):
        if name not in stored.scores:
            today = float(np.average(scores.values[index], weights=scores.weight))
            yield Change(methodology=name, status="new", today=today)
            continue
        pair = attrs.evolve(
            scores,
            names=("then", "now"),
            values=np.stack([stored.scores[name][order], scores.values[index]]),
            refit=_paired(refit, scores.refit, name),
            imagined=None
            if scores.imagined is None
            else _paired(stored.imagined, scores.imagined, name),
        )
        change = compare(name, pair.take(kept), criteria, compared.experiment_label)
        if name in measured.launches:
            launches = stored.launches[name][order][kept], measured.launches[name][kept]
            flips = count_flips(*launches, compared.decision_starts)
            change = attrs.evolve(change, decisions=flips)
        yield change


def _paired(then: Mapping[str, T], now: Mapping[str, T], name: str) -> dict[str, T]:
    return {when: rows[name] for when, rows in (("then", then), ("now", now)) if name in rows}
