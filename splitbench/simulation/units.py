"""Unit corpora with known effects."""

import math

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError, unknown_name
from splitbench.options.ranges import require, require_whole
from splitbench.simulation.effects import Effects
from splitbench.simulation.processes import MAX_ROWS

#: Each kind of outcome, and the share of its units that are zero unless ``zeros`` says otherwise.
_OUTCOMES = {"normal": 0.0, "lognormal": 0.0, "revenue": 0.9}
_NORMAL_MEAN = 10.0
_UNIT_EFFECTS = Effects()


def simulate_units(
    seed: int | np.random.Generator = 0,
    experiments: int = 200,
    effects: Effects = _UNIT_EFFECTS,
    *,
    units: int = 1000,
    arms: int = 2,
    outcome: str = "revenue",
    sigma: float = 1.0,
    zeros: float | None = None,
    correlation: float = 0.6,
    strata: int = 0,
    sessions: float = 0.0,
) -> pd.DataFrame:
    """Return one unit a row, in the plain column names, with a ``true_effect`` column.

    Parameters
    ----------
    effects
        The distribution of true effects. An effect of 1 is one standard error of a test.
    units
        Units in each arm.
    outcome
        ``"normal"``, with standard deviation ``sigma``, which a treatment shifts. Or
        ``"lognormal"`` with shape ``sigma``, or ``"revenue"``, the same but mostly zeros, both of
        which a treatment multiplies.
    zeros
        The share of skewed outcomes that are zero.
    correlation
        Pearson's correlation of ``covariate``, the same measure before the test, with the
        untreated outcome.
    strata
        If given, the number of bands of the covariate in a ``stratum`` column.
    sessions
        If given, the mean of a ``denominator`` column. The metric is the outcome per session.
    """
    if outcome not in _OUTCOMES:
        raise unknown_name("outcome", str(outcome), _OUTCOMES)
    zeros = _OUTCOMES[outcome] if zeros is None else zeros
    require_whole("experiments", experiments, 1)
    require_whole("units", units, 2)
    require_whole("arms", arms, 2, 1000)
    require_whole("strata", strata, 0, 1000)
    require("sigma", sigma, 1e-3, 4)
    require("zeros", zeros, 0, 0 if outcome == "normal" else 0.9999)
    require("correlation", correlation, 0, 1)
    require("sessions", sessions, 1 if sessions else 0, 1e6)
    if experiments * arms * units > MAX_ROWS:
        raise InputError(
            f"{experiments:,} experiments of {arms} arms of {units:,} units is more than the "
            f"limit of {MAX_ROWS:,} rows. Ask for fewer experiments or units."
        )
    rng = np.random.default_rng(seed)
    shape = (experiments, arms, units)
    size = np.pad(effects.draw(rng, (experiments, arms - 1, 1)), ((0, 0), (1, 0), (0, 0)))
    if outcome == "normal":
        before, after = _NORMAL_MEAN + sigma * _correlated_normals(rng, shape, correlation)
        effect = size * sigma * math.sqrt(2 / units)
        after += effect
    else:
        before, after = _skewed(rng, shape, sigma, zeros, correlation)
        variation = math.sqrt(math.exp(sigma**2) / (1 - zeros) - 1)
        lift = np.maximum(size * variation * math.sqrt(2 / units), -0.95)
        effect = lift * (1 - zeros) * math.exp(sigma**2 / 2)
        after *= 1 + lift

    names = ["control", *(f"variant-{k}" for k in range(1, arms))]
    arm = np.tile(np.arange(arms, dtype=np.int16).repeat(units), experiments)
    columns = {
        "experiment": np.arange(1, experiments + 1).repeat(arms * units),
        "arm": pd.Categorical.from_codes(arm, names),
        "unit": np.arange(1, after.size + 1),
        "outcome": after.ravel(),
        "covariate": before.ravel(),
    }
    if sessions:
        columns["denominator"] = 1 + rng.poisson(sessions - 1, after.size)
        columns["outcome"] = columns["outcome"] * columns["denominator"]
    if strata:
        edges = np.quantile(before, np.arange(1, strata) / strata)
        columns["stratum"] = 1 + np.searchsorted(edges, before.ravel())
    return pd.DataFrame({**columns, "true_effect": effect.repeat(units) + 0.0}, copy=False)


def _correlated_normals(
    rng: np.random.Generator, shape: tuple[int, ...], correlation: float
) -> Floats:
    pair = rng.standard_normal((2, *shape))
    pair[1] *= math.sqrt(1 - correlation**2)
    pair[1] += correlation * pair[0]
    return pair


def _skewed(
    rng: np.random.Generator, shape: tuple[int, ...], sigma: float, zeros: float, correlation: float
) -> Floats:
    """Two periods' amounts, each times whether the unit bought, with the asked correlation."""
    buys = 1 - zeros
    # E[before × after] over the product of the means factors into amounts and buying.
    wanted = 1 + correlation * (math.exp(sigma**2) / buys - 1)
    link = math.log(wanted) / (sigma**2 - math.log(buys))
    pair: Floats = np.exp(sigma * _correlated_normals(rng, shape, min(link, 1.0)))
    if zeros:
        both = buys ** (2 - link)
        draw = rng.random(shape)
        pair[0] *= draw < buys
        pair[1] *= (draw < both) | (draw >= 1 - (buys - both))
    return pair
