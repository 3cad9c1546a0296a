"""What every fitted methodology promises, whatever its model."""

import pickle

import numpy as np
import pytest

import splitbench as sb
from splitbench_plugins.fitted import (
    Close,
    EmpiricalBayes,
    Npmle,
    ScaledT,
    StudentT,
    TunedThreshold,
)

pytestmark = pytest.mark.parametrize(
    "kind", [EmpiricalBayes, StudentT, ScaledT, Close, Npmle, TunedThreshold]
)

RNG = np.random.default_rng(0)
ERROR = np.exp(RNG.normal(0, 1.5, 600))
ESTIMATE = RNG.standard_t(2, 600) - 0.5 + ERROR * RNG.standard_normal(600)


def output(kind, history, estimate=ESTIMATE, error=ERROR, unit=1.0):
    model = kind()
    model.fit(history)
    found = pickle.loads(pickle.dumps(model))(sb.Split(estimate * unit, (error * unit) ** 2))
    return found.value / unit / error if isinstance(found, sb.Estimate) else found.astype(float)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 3.7e8])
def test_unit_order_and_rounding_change_nothing(kind, unit):
    rng = np.random.default_rng(1)
    order, wobble = rng.permutation(600), 1 + 1e-15 * rng.standard_normal(600)
    changed = sb.History((ESTIMATE * wobble * unit)[order], (ERROR[order] * unit) ** 2)
    expected = output(kind, sb.History(ESTIMATE, ERROR**2))
    assert output(kind, changed, unit=unit) == pytest.approx(expected, abs=1e-10, rel=1e-10)


def test_each_output_depends_on_its_own_test_alone(kind):
    history = sb.History(ESTIMATE, ERROR**2)
    alone = output(kind, history, ESTIMATE[5:6], ERROR[5:6])
    assert alone[0] == pytest.approx(output(kind, history)[5], rel=1e-12)


def test_tests_without_weight_are_ignored(kind):
    padded = sb.History(
        np.append(ESTIMATE, np.full(200, 50.0)),
        np.append(ERROR**2, np.ones(200)),
        weight=np.append(np.full(600, 7.0), np.zeros(200)),
    )
    assert output(kind, padded) == pytest.approx(output(kind, sb.History(ESTIMATE, ERROR**2)))


def test_weights_pull_the_fit_unless_it_follows_precision(kind):
    estimate = np.random.default_rng(2).normal(np.repeat([-1.0, 1.0], 1000), 1.2)

    def at_zero(weights):
        history = sb.History(estimate, np.ones(2000), weight=np.repeat(weights, 1000))
        return output(kind, history, np.zeros(1), np.ones(1))[0]

    pull = at_zero([1, 20]) - at_zero([20, 1])
    assert pull == 0 if kind in (ScaledT, Close) else pull > 0.5


@pytest.mark.parametrize(
    ("estimate", "variance"),
    [
        ([0.3], [1.0]),
        ([0.0, 0.0, 0.0], [1.0, 1.0, 1.0]),
        ([5.0, 5.0], [1e-30, 1e30]),
        ([1e12, -1.0, 0.5, 0.1], [1.0, 1.0, 2.0, 1e-12]),
        ([1e-100, -3e-100], [1e-200, 4e-200]),
        ([1e100, -3e100], [1e200, 4e200]),
        ([1.0, -2.0, 0.5], [0.0, 0.0, 0.0]),
    ],
)
def test_odd_histories_and_extreme_inputs_stay_finite(kind, estimate, variance):
    model = kind()
    model.fit(sb.History(estimate, variance))
    grid = np.meshgrid([-1e150, -1e9, 0, 1e-200, 1, 1e150], [1e-200, 1e-12, 1, 1e12, 1e200])
    found = model(sb.Split(*(values.ravel() for values in grid)))
    if isinstance(found, sb.Estimate):
        assert np.isfinite(found.value).all()
        assert np.isfinite(found.variance).all()
        assert (found.variance >= 0).all()
    else:
        assert found.dtype == bool


def test_an_empty_history_is_a_reason_to_skip(kind):
    with pytest.raises(sb.NotApplicable, match="other experiments"):
        kind().fit(sb.History([], []))
