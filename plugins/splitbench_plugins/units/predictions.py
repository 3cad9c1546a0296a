"""Adjustment for what a scikit-learn regressor predicts from the covariates."""

import functools
from collections.abc import Mapping
from typing import Any, Self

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
    if options and model is None:
        raise sb.InputError("options are a regressor's own: name it with model=.")
    regressor = _Ridge if model is None else _regressor(model, options or {})
    arms = control, treatment = units.control, units.treatment
    if min(control.n, treatment.n) < 2 * folds:
        return units
    treated = np.arange(control.n + treatment.n) >= control.n
    outcome = np.concatenate([arm.linearised for arm in arms])
    features = _features(units) if model is not None else _splines(_features(units))
    predicted = np.empty(len(outcome))
    # Units come in random order, so every fold is a random part of each arm.
    fold = np.arange(len(outcome)) % folds
    for held in (fold == k for k in range(folds)):
        # In its own standard deviations, so that no model's settings assume a scale.
        target = _within_arms(outcome[~held], treated[~held])
        scale = target.std() or 1.0
        predicted[held] = scale * regressor().fit(features[~held], target / scale).predict(
            features[held]
        )
    x, y = _within_arms(predicted, treated), _within_arms(outcome, treated)
    explained = (predicted - predicted.mean()) * (x @ y / (x @ x) if x @ x > 1e-20 * (y @ y) else 0)
    parts = np.split(explained, [control.n])
    return units.with_outcomes(
        *(
            arm.outcome - part * arm.denominator.mean()
            for arm, part in zip(arms, parts, strict=True)
        )
    )


class _Ridge:
    """The default model, which a call to scikit-learn would take ten times as long to fit."""

    def fit(self, features: sb.Floats, target: sb.Floats) -> Self:
        self.centre = features.mean(axis=0)
        x = features - self.centre
        self.slopes = np.linalg.solve(x.T @ x + _PENALTY * np.eye(x.shape[1]), x.T @ target)
        return self

    def predict(self, features: sb.Floats) -> Any:
        return (features - self.centre) @ self.slopes


def _within_arms(values: sb.Floats, treated: Any) -> sb.Floats:
    means: sb.Floats = np.where(treated, values[treated].mean(), values[~treated].mean())
    return values - means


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


def _regressor(model: Any, options: Mapping[str, Any]) -> Any:
    """Return a function that makes the regressor afresh, with any unset seed at 0."""
    try:
        from sklearn import base
    except ImportError:
        raise sb.NotApplicable("needs scikit-learn: pip install 'splitbench[cupac]'") from None
    if isinstance(model, str):
        if (name := model.rpartition(".")[2]) not in _regressors():
            raise sb.InputError(f"{name} is none of scikit-learn's: {', '.join(_regressors())}.")
        model = _regressors()[name]
    try:
        model = model() if isinstance(model, type) else model
        model = base.clone(model).set_params(**options)
    except (TypeError, ValueError) as error:
        raise sb.InputError(f"cannot make its regressor: {error}") from error
    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    return functools.partial(base.clone, model.set_params(**dict.fromkeys(unset, 0)))


@functools.cache
def _regressors() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators("regressor"))
