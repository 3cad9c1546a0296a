"""Ask a costly rule only about the nodes between which its decision changes."""

import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.outputs import Answer
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.splitting.layout import values_at
from splitbench.splitting.splitter import Piece

#: Each test's nodes are first tried at this many, a ninth of a standard error apart at α = 0.9.
_BRACKETS = 32


def is_worth_bracketing(pipeline: Pipeline, piece: Piece) -> bool:
    """Whether it is a rule on a fitted estimator, whose every answer takes a posterior."""
    plain = piece.experiments is None and pipeline.level == "summary"
    plain &= not (pipeline.output.sequential or any(step.random for step in pipeline.steps))
    return plain and pipeline.output.decides and any(step.fits for step in pipeline.steps[:-1])


def bracketed(fitted: FittedPipeline, piece: Piece, tests: int) -> Answer:
    """Return ``fitted(piece)``, for a piece whose replicates are nodes in order."""
    view = piece.training
    nodes = len(view.estimate) // tests
    if nodes < 2 * _BRACKETS:
        return fitted(piece)

    def decisions(index: Integers) -> Floats:
        return fitted(Piece(values_at(view, index), [])).value

    ends = np.linspace(0, nodes - 1, _BRACKETS + 1).astype(np.intp)
    at_ends = decisions((ends[:, None] * tests + np.arange(tests)).ravel()).reshape(-1, tests)
    lengths = np.diff(ends, append=nodes)
    value = at_ends.repeat(lengths, axis=0).ravel()
    changes = np.diff(at_ends, axis=0, append=at_ends[-1:]) != 0
    if len(between := np.flatnonzero(changes.repeat(lengths, axis=0))):
        value[between] = decisions(between)
    return Answer(value)
