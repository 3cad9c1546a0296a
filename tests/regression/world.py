"""Populations of tests with known effects, in which a change's true loss has a closed form."""

import attrs
import numpy as np
from scipy import optimize, special

from splitbench.corpus.tests import Tests
from splitbench.loading.discovery import discover
from splitbench.regression.comparison import Criteria, compare
from splitbench.runs.lineup import candidate_for, scorer_for
from splitbench.runs.registry import Entry
from splitbench.scoring.engine import Condition, score
from splitbench.splitting.bandwidth import ladder_for
from splitbench.splitting.normal import Normal, nodes_for
from splitbench.storage import keys

ALPHA = 0.9
_SIZE = 50_000


@attrs.frozen
class Population:
    effect: np.ndarray
    variance: np.ndarray

    def sample(self, rng, count):
        chosen = rng.integers(len(self.effect), size=count)
        variance = self.variance[chosen]
        estimate = self.effect[chosen] + np.sqrt(variance) * rng.standard_normal(count)
        key = keys.result_keys(estimate, variance)
        return Tests(
            estimate=estimate,
            variance=variance,
            weight=np.ones(count),
            experiment=np.arange(count),
            experiment_key=key,
            key=key,
        )

    def squared_error(self, weight):
        return np.mean(weight**2 * self.variance / ALPHA + (1 - weight) ** 2 * self.effect**2)

    def bias(self, weight):
        return (weight - 1) * self.effect.mean()

    def launch_only_value(self, z):
        return np.mean(self.effect * special.ndtr(self.effect / np.sqrt(self.variance / ALPHA) - z))


def paper(rng):
    return Population(rng.standard_normal(_SIZE), 2 + rng.chisquare(1, _SIZE))


def weak(rng):
    """Effects so small that a strict rule launches a handful of tests."""
    return Population(0.3 * rng.standard_normal(_SIZE), np.ones(_SIZE))


def asos_like(rng):
    """Standard errors and z-scores as widely spread as on ASOS, so a few tests dominate."""
    error = rng.lognormal(0, 1.2, _SIZE)
    z = np.clip(0.1 + 0.8 * rng.standard_t(1.3, _SIZE), -25, 25)
    return Population(z * error, error**2)


@attrs.frozen
class Edit:
    """A methodology's one parameter, moved from ``before`` to ``after``."""

    performance: str
    template: str
    before: float
    after: float

    def loss(self, population):
        measure = getattr(population, self.performance.replace("-", "_"))
        then, now = measure(self.before), measure(self.after)
        by_direction = {"launch-only-value": then - now, "bias": abs(now) - abs(then)}
        return by_direction.get(self.performance, now - then), abs(then)

    def losing(self, share, population):
        """The edit part of the way to ``after`` that loses this share, if there is one."""

        def excess(after):
            loss, size = attrs.evolve(self, after=after).loss(population)
            return loss - share * size

        if excess(self.after) <= 0:
            return None
        return attrs.evolve(self, after=optimize.brentq(excess, self.before, self.after))


def paired_scores(population, edits, count, runs, rng):
    """For each simulated corpus, yield each edit's scores before and after, with its direction."""
    catalog = discover()
    scorers = {e.performance: scorer_for(catalog, e.performance) for e in edits}
    names = [[e.template.format(float(value)) for value in (e.before, e.after)] for e in edits]
    distinct = sorted({name for pair in names for name in pair})
    pipelines = [candidate_for(catalog, Entry(methodology=name)).pipeline for name in distinct]
    splitter, condition = (
        Normal(rungs=ladder_for(count), nodes=nodes_for(8 * count)),
        Condition(ALPHA),
    )
    for _ in range(runs):
        tests = population.sample(rng, count)
        found = score(tests, splitter, pipelines, list(scorers.values()), [condition])
        by_name = dict(zip(scorers, found, strict=True))
        yield [
            (
                _rows(by_name[e.performance].scores[condition], pair),
                scorers[e.performance].function.better,
            )
            for e, pair in zip(edits, names, strict=True)
        ]


def _rows(scores, names):
    rows = [scores.names.index(name) for name in names]
    refit = {name: scores.refit[name] for name in names if name in scores.refit}
    return attrs.evolve(scores, names=names, values=scores.values[rows], refit=refit)


def pass_rates(population, edits, margins, count, runs, rng):
    """How often each edit passes under its margin, which holds keywords of ``Criteria``."""
    passed = [
        [
            compare("edit", pair, Criteria(better=better, **margin)).ok
            for (pair, better), margin in zip(pairs, margins, strict=True)
        ]
        for pairs in paired_scores(population, edits, count, runs, rng)
    ]
    return np.mean(passed, axis=0)
