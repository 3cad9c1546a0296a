"""Results follow from the experiments alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import splitbench as sb
from splitbench.splitting import splitter

PLUG_IN = ["shrinkage", "significant-only", "empirical-bayes", "positive", "tuned-threshold"]
WHOLE = ["best-arm", "best-significant-arm", "best-posterior-arm", "joint-shrinkage"]
CORPORA = {
    "unnamed": (sb.simulate("paper", experiments=120)[["estimate", "std_error"]], PLUG_IN, {}),
    "draws": (sb.simulate("shared-controls", experiments=60), PLUG_IN, {"draws": 7}),
    "whole": (sb.simulate("shared-controls", experiments=60), WHOLE, {}),
}


def figures(corpus, methodologies, options):
    nodes = {} if options else {"nodes": 32}
    result = sb.leaderboard(corpus, methodologies, full_sample=True, **options, **nodes)
    assert result.ok
    frame = result.to_frame()
    return frame.set_index(["performance", "methodology"]).filter(regex="rank|verdict|relative")


def assert_same(one, other):
    assert one.index.equals(other.index)
    assert one.filter(regex="rank|verdict").equals(other.filter(regex="rank|verdict"))
    numbers = [table.filter(like="relative").to_numpy(float) for table in (one, other)]
    np.testing.assert_allclose(*numbers, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("case", CORPORA)
@settings(max_examples=3, deadline=None, derandomize=True)
@given(seed=st.integers(1, 1000), unit=st.sampled_from([1e-6, 3.7, 1e6]))
def test_order_of_rows_and_plugins_and_the_unit_do_not_matter(case, seed, unit):
    corpus, methodologies, options = CORPORA[case]
    changed = corpus.sample(frac=1, random_state=seed)
    scaled = changed.columns.intersection(["estimate", "std_error", "mean", "sd"])
    changed[scaled] *= unit
    assert_same(
        figures(corpus, methodologies, options), figures(changed, methodologies[::-1], options)
    )


@pytest.mark.parametrize("case", CORPORA)
def test_block_size_does_not_matter(case, monkeypatch):
    before = figures(*CORPORA[case])
    monkeypatch.setattr(splitter, "BLOCK_VALUES", 300)
    assert_same(before, figures(*CORPORA[case]))
