"""Small unit corpora, and ways to look at what a run made of them."""

import numpy as np

import splitbench as sb
from splitbench.contract.plugin import contract_of
from splitbench.reduction.run import reduce_corpus
from splitbench.simulation.units import simulate_units


def corpus(experiments=6, units=300, seed=0, **parameters):
    parameters.setdefault("outcome", "lognormal")
    return simulate_units(seed, experiments, units=units, **parameters)


def reduce(source, *reducers, alphas=(0.9,), reading=None, **options):
    """Each reducer is a marked function, or a tuple of them to chain."""
    chains = [[*map(contract_of, each if isinstance(each, tuple) else [each])] for each in reducers]
    by_label = {"+".join(step.label for step in steps): steps for steps in chains}
    options = {"cache": False, "jobs": 1, **options}
    read = sb.read_corpus(source, **(reading or {}))
    return reduce_corpus(read, by_label, alphas=alphas, **options)


def arrays(reduction):
    """Every number of a reduction that has no failures, flat."""
    assert not reduction.failed and not reduction.skipped
    parts = []
    for tests, splitter in reduction.groups:
        parts += [tests.estimate, tests.variance, splitter.plain, *splitter.reduced.values()]
    return np.concatenate([part.ravel() for part in parts])


def assert_same(first, second):
    np.testing.assert_allclose(arrays(first), arrays(second), rtol=1e-8, atol=1e-11)


def on_all_units(frame, reducer, **reading):
    """A reducer's estimate and variance on the whole of a corpus's first test."""
    [(tests, _)] = reduce(frame, reducer, alphas=[0.5], draws=2, reading=reading).groups
    [output] = tests.reduced.values()
    return output.value[0], output.variance[0]


def rows(result, board=0):
    return {row["methodology"]: row for row in result.to_dict()["boards"][board]["rows"]}
