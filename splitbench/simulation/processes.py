"""Processes that turn true effects into the tables that teams keep."""

import math

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.options.ranges import require, require_whole
from splitbench.simulation.effects import Effects

MAX_ROWS = 50_000_000
_UNITS_PER_ARM = 10_000


def tests(
    rng: np.random.Generator, experiments: int, effects: Effects, *, noise_variance: float = 2.0
) -> pd.DataFrame:
    """One test a row: equations 21 to 24 of Kessler, McQueen and Rokkanen."""
    effect = effects.draw(rng, experiments)
    std_error = np.sqrt(_test_variances(rng, experiments, noise_variance))
    estimate = effect + std_error * rng.standard_normal(experiments)
    return pd.DataFrame({"estimate": estimate, "std_error": std_error, "true_effect": effect})


def shared_controls(
    rng: np.random.Generator,
    experiments: int,
    effects: Effects,
    *,
    arms: int = 4,
    noise_variance: float = 2.0,
) -> pd.DataFrame:
    """One arm a row. Half of each test's noise comes from the control that it shares."""
    table = _arms(experiments, arms)
    effect = _beside_control(effects.draw(rng, (experiments, arms - 1)))
    variance = _test_variances(rng, experiments, noise_variance)
    return _with_means(table, effect, rng.standard_normal(effect.shape), variance)


def counts(
    rng: np.random.Generator,
    experiments: int,
    effects: Effects,
    *,
    arms: int = 2,
    units: int = 10_000,
    rate: float = 0.05,
) -> pd.DataFrame:
    """Binomial successes by arm. An effect of 1 is one standard error of a typical test."""
    require_whole("units", units, 2, 1e15)
    require("rate", rate, 1e-9, 1 - 1e-9)
    table = _arms(experiments, arms)
    size = np.maximum(np.rint(units * rng.lognormal(0, 0.3, (experiments, 1))), 2).astype(np.int64)
    typical_error = math.sqrt(2 * rate * (1 - rate) / units)
    lift = typical_error * _beside_control(effects.draw(rng, (experiments, arms - 1)))
    chance = np.clip(rate + lift, 0, 1)
    return table.assign(
        n=np.repeat(size, arms),
        successes=rng.binomial(size, chance).ravel(),
        true_effect=(chance - rate).ravel(),
    )


def metrics(
    rng: np.random.Generator,
    experiments: int,
    effects: Effects,
    *,
    arms: int = 2,
    noise_variance: float = 2.0,
    effect_correlation: float = 0.8,
    noise_correlation: float = 0.4,
    proxy_noise: float = 0.1,
) -> pd.DataFrame:
    """Arms with a ``reward``, and a ``proxy`` with ``proxy_noise`` times its sampling variance."""
    require("effect_correlation", effect_correlation, -1, 1)
    require("noise_correlation", noise_correlation, -1, 1)
    require("proxy_noise", proxy_noise, 1e-9)
    table = _arms(experiments, arms)
    effect = _correlated(effects.draw(rng, (2, experiments, arms - 1)), effect_correlation)
    noise = _correlated(rng.standard_normal((2, experiments, arms)), noise_correlation)
    variance = _test_variances(rng, experiments, noise_variance)
    parts = [
        _with_means(
            table.assign(metric=name), _beside_control(effect[i]), noise[i], share * variance
        )
        for i, (name, share) in enumerate({"reward": 1.0, "proxy": proxy_noise}.items())
    ]
    return pd.concat(parts).sort_index(kind="stable", ignore_index=True)


def _test_variances(rng: np.random.Generator, experiments: int, least: float) -> Floats:
    require("noise_variance", least, 0, 1e100)
    return least + rng.standard_normal(experiments) ** 2


def _arms(experiments: int, arms: int) -> pd.DataFrame:
    require_whole("arms", arms, 2, 1000)
    if experiments * arms > MAX_ROWS:
        raise InputError(
            f"{experiments:,} experiments of {arms} arms is more than the limit of "
            f"{MAX_ROWS:,} arms. Ask for fewer."
        )
    names = pd.Index(["control", *(f"variant-{k}" for k in range(1, arms))])
    return pd.DataFrame(
        {
            "experiment": np.repeat(np.arange(1, experiments + 1), arms),
            "arm": names.take(np.tile(np.arange(arms), experiments)),
        }
    )


def _beside_control(effect: Floats) -> Floats:
    return np.pad(effect, ((0, 0), (1, 0)))


def _correlated(pair: Floats, correlation: float) -> Floats:
    return np.stack([pair[0], correlation * pair[0] + math.sqrt(1 - correlation**2) * pair[1]])


def _with_means(
    table: pd.DataFrame, effect: Floats, noise: Floats, test_variance: Floats
) -> pd.DataFrame:
    error = np.repeat(np.sqrt(test_variance / 2), effect.shape[1])
    return table.assign(
        n=_UNITS_PER_ARM,
        mean=100 + effect.ravel() + error * noise.ravel(),
        sd=error * math.sqrt(_UNITS_PER_ARM),
        true_effect=effect.ravel(),
    )
