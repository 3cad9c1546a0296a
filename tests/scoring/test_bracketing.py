"""A rule on a fitted estimator scores as if it had been asked about every node."""

import numpy as np
import pytest

import splitbench as sb

asked = []


@sb.estimator
class Unchanged:
    def fit(self, history):
        pass

    def __call__(self, split):
        asked.append(len(split.estimate))
        return sb.Estimate(split.estimate, split.variance)


@sb.decision_rule
def window(split):
    z = split.estimate / split.std_error
    return (z > split.context["least"]) & (z < 2.5)


def test_brackets_give_the_same_scores_from_fewer_questions():
    tests = sb.simulate(experiments=60).assign(least=np.tile([0.0, 1.0], 30))
    options = {"plugins": [Unchanged], "context": "least", "full_sample": True}
    board = sb.leaderboard(tests, ["unchanged+window", window], **options).boards[0]
    chain, plain = board["unchanged+window"], board["window"]
    for ours, theirs in ((chain, plain), (chain.full_sample, plain.full_sample)):
        assert ours.performance.estimate == pytest.approx(theirs.performance.estimate, rel=1e-9)
    assert sum(asked) < 2 * 60 * board.splitting["nodes"]  # every node would be twice this
