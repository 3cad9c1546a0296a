"""The best simple setting, against closed forms."""

import numpy as np
import pytest

import splitbench as sb


def corpus(effect, rng):
    error = np.exp(rng.normal(0, 0.2, len(effect)))
    return {"estimate": effect + error * rng.standard_normal(len(effect)), "std_error": error}


def test_under_normal_effects_the_normal_prior_is_found_and_keeps_the_gain():
    rng = np.random.default_rng(0)
    tests = corpus(rng.normal(0.5, 1.5, 8000), rng)
    simple = sb.explain(tests, "student-t", lower_is_better=True).stand_in
    assert simple.parameters == pytest.approx({"prior_mean": 0.5, "prior_sd": 1.5}, abs=0.06)
    assert simple.kept == pytest.approx(1, abs=0.03)


def test_under_sparse_effects_a_normal_prior_loses_much_of_it():
    """Effects have variance 3.2 and noise about 1, so a normal prior saves only a quarter."""
    rng = np.random.default_rng(1)
    tests = corpus((rng.random(8000) < 0.05) * rng.normal(0, 8, 8000), rng)
    result = sb.explain(tests, "npmle")
    assert 0.2 < result.stand_in.kept < 0.4
    assert result.stand_in.comparison.verdict == "worse"
    assert "of the model's gain over “unbiased”" in " ".join(str(result).split())


def test_the_best_threshold_follows_the_cost():
    """With effects N(0, 1) and unit errors, the posterior mean passes 0.5 at z = 1."""
    rng = np.random.default_rng(2)
    tests, costly = corpus(rng.normal(size=30_000), rng), "launch-only-value:cost=0.5"
    simple = sb.explain(tests, "empirical-bayes+above-cost", performance=costly).stand_in
    assert simple.parameters["z"] == pytest.approx(1, abs=0.2)
    assert simple.kept > 0.9


def test_a_threshold_stands_in_for_itself():
    rng = np.random.default_rng(3)
    simple = sb.explain(corpus(rng.normal(size=99), rng), "significant:z=1.2").stand_in
    assert (simple.parameters, simple.kept) == ({"z": 1.2}, 1)
