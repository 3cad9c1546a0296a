"""Adjustment for what a scikit-learn regressor predicts from the covariates."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

import splitbench as sb

#: On standardised features, so it weighs as one unit does.
_PENALTY = 1.0


@sb.estimator(level="units", needs="covariate", pure=True, on_request=True)
def cupac(
    units: sb.Units,
    *,
    model: Any = None,
    options: Mapping[str, Any] | None = None,
    folds: int = 3,
) -> sb.Units:
    """CUPED on a regressor's cross-fitted prediction of the outcome.

    Each outcome y becomes y − θ(g − ḡ), where g is predicted from the unit's covariates by a model
    that never saw its outcome, and θ is the slope of y on g within arms. Guo, Coey, Konutgan, Li,
    Schoener and Goldman, "Machine Learning for Variance Reduction in Online Experiments".

    Parameters
    ----------
    model
        A regressor, or the name of one of scikit-learn's. The default is ridge regression on a
        cubic spline of each covariate.
    options
        The regressor's own parameters.
    folds
        Into how many parts the training units are cut, each predicted from the others.
    """
    if not (isinstance(folds, int) and 2 <= folds <= 20):
        raise sb.InputError(f"folds must be a whole number from 2 to 20; got {folds}.")
    if options and (model is None or not isinstance(options, Mapping)):
        raise sb.InputError("options are a regressor's own, as in model=Ridge:options={alpha=2}.")
    predict = _ridge if model is None else _scikit_learn(model, options or {})
    arms = control, treatment = units.control, units.treatment
    if min(control.n, treatment.n) < 2 * folds:
        return units
    outcome = np.concatenate([arm.linearised for arm in arms])
    features = _features(units) if model is not None else _splines(_features(units))
    predicted = np.empty(len(outcome))
    # Units come in random order, so every fold is a random part of each arm.
    fold = np.arange(len(outcome)) % folds
    for k in range(folds):
        rest = np.flatnonzero(fold != k)
        # In its own standard deviations, so that no model's settings assume a scale.
        target = _within_arms(outcome[rest], int(rest.searchsorted(control.n)))
        scale = np.sqrt(target @ target / len(target)) or 1.0
        predicted[k::folds] = scale * predict(features[rest], target / scale, features[k::folds])
    x, y = _within_arms(predicted, control.n), _within_arms(outcome, control.n)
    explained = (predicted - predicted.mean()) * (x @ y / (x @ x) if x @ x > 1e-20 * (y @ y) else 0)
    parts = np.split(explained, [control.n])
    return units.with_outcomes(
        *(
            arm.outcome - part * arm.denominator.mean()
            for arm, part in zip(arms, parts, strict=True)
        )
    )


def _ridge(features: sb.Floats, target: sb.Floats, new: sb.Floats) -> Any:
    """The default model, which a call to scikit-learn would take ten times as long to fit."""
    centre = features.mean(axis=0)
    x = features - centre
    return (new - centre) @ np.linalg.solve(x.T @ x + _PENALTY * np.eye(x.shape[1]), x.T @ target)


def _within_arms(values: sb.Floats, controls: int) -> sb.Floats:
    return np.concatenate([x - x.sum() / len(x) for x in (values[:controls], values[controls:])])


def _features(units: sb.Units) -> sb.Floats:
    """The covariates, with the mean of the others in place of a missing value."""
    features = np.concatenate([units.control.covariates, units.treatment.covariates])
    names = units.covariate_names
    for column, name in enumerate(names):
        if (flag := f"{name} is missing") in names:
            missing = features[:, names.index(flag)] > 0
            features[missing, column] = 0.0 if missing.all() else features[~missing, column].mean()
    return features


def _splines(features: sb.Floats) -> sb.Floats:
    """Each covariate, and a cubic spline of its rank with knots at the quartiles, standardised."""
    rank = np.column_stack([np.sort(x).searchsorted(x) for x in features.T]) / len(features)
    cubes = (np.maximum(rank - knot, 0) ** 3 for knot in (0, 0.25, 0.5, 0.75))
    basis = np.hstack([features - features[0], rank, rank**2, *cubes])
    spread = basis.std(axis=0)
    scaled: sb.Floats = (basis - basis.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    return scaled


class _Regressor:
    """Fits a copy of a model and predicts. Checks cost more than a small fit, so they run once."""

    def __init__(self, model: Any, options: Mapping[str, Any]) -> None:
        from sklearn import base

        if isinstance(model, str):
            if (name := model.rpartition(".")[2]) not in (known := _regressors()):
                raise sb.InputError(f"{name} is none of scikit-learn's: {', '.join(known)}.")
            model = known[name]
        try:
            model = base.clone(model() if isinstance(model, type) else model).set_params(**options)
        except (TypeError, ValueError) as error:
            raise sb.InputError(f"cannot make its regressor: {error}") from error
        unset = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        self.model, self.is_valid = model.set_params(**dict.fromkeys(unset, 0)), False

    def __call__(self, features: sb.Floats, target: sb.Floats, new: sb.Floats) -> Any:
        from sklearn import config_context, tree

        model, unchecked = copy.deepcopy(self.model), {}
        if self.is_valid and type(model) is tree.DecisionTreeRegressor:
            features, new = features.astype(np.float32), new.astype(np.float32)
            unchecked = {"check_input": False}
        with config_context(skip_parameter_validation=self.is_valid):
            predicted = model.fit(features, target, **unchecked).predict(new, **unchecked)
        self.is_valid = True
        return predicted


def _scikit_learn(model: Any, options: Mapping[str, Any]) -> _Regressor:
    """Return the regressor, with any unset seed at 0."""
    try:
        if isinstance(model, str) and all(
            isinstance(x, str | float | int) for x in options.values()
        ):
            return _named(model, **options)
        return _Regressor(model, options)
    except ImportError:
        raise sb.NotApplicable("needs scikit-learn: pip install scikit-learn") from None


@functools.lru_cache(maxsize=16, typed=True)
def _named(model: str, /, **options: Any) -> _Regressor:
    return _Regressor(model, options)


@functools.cache
def _regressors() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators("regressor"))
