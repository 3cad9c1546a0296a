"""Simulated corpora by name, and the built-in demonstration corpus."""

import inspect
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.errors import InputError, unknown_name
from splitbench.options.ranges import require_whole
from splitbench.simulation import processes
from splitbench.simulation.effects import Effects
from splitbench.simulation.units import simulate_units

#: Each process's table, and the distribution of its effects unless ``effects=`` names another.
_PROCESSES: dict[str, tuple[Callable[..., pd.DataFrame], str]] = {
    "paper": (processes.tests, "normal"),
    "fat-tails": (processes.tests, "fat-tails"),
    "mostly-null": (processes.tests, "mostly-null"),
    "shared-controls": (processes.shared_controls, "normal"),
    "counts": (processes.counts, "normal"),
    "metrics": (processes.metrics, "normal"),
    "units": (simulate_units, "normal"),
}


def simulate(
    process: str = "paper",
    *,
    experiments: int | None = None,
    seed: int | np.random.Generator | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Return a simulated corpus, in the plain column names, with a ``true_effect`` column.

    Parameters
    ----------
    process
        ``"paper"``: tests with normal effects and variances ``noise_variance`` + χ²₁, as in
        Kessler, McQueen and Rokkanen. ``"fat-tails"`` and ``"mostly-null"``: the same with other
        effects. ``"shared-controls"``: ``arms`` arms, the control among them. ``"counts"``:
        successes of about ``units`` units an arm at ``rate``. ``"metrics"``: a ``reward`` and a
        ``proxy``, tied by ``effect_correlation`` and ``noise_correlation``. ``"units"``: one unit
        a row, with ``units``, ``arms``, ``outcome``, ``sigma``, ``zeros``, a covariate's
        ``correlation``, ``strata`` and ``sessions``. ``"demo"``: the fixed, built-in corpus.
    experiments
        How many independent experiments: 5,000 by default, or 200 of units.
    seed
        A seed or a generator. The default is 0.
    **parameters
        The process's own, and those of its effects: ``effects`` (``"normal"``, ``"fat-tails"`` or
        ``"mostly-null"``), ``effect_variance``, ``df`` and ``null_share``.

    Examples
    --------
    >>> simulate("shared-controls", experiments=100, arms=3, effects="fat-tails").shape
    (300, 6)
    """
    if process == "demo":
        if parameters or experiments is not None or seed is not None:
            raise InputError("The demo corpus is fixed. Leave out its options, or choose another.")
        return demo()
    if process not in _PROCESSES:
        raise unknown_name("process", process, [*_PROCESSES, "demo"])
    if experiments is None:
        experiments = 200 if process == "units" else 5000
    seed = 0 if seed is None else seed
    require_whole("experiments", experiments, 1, processes.MAX_ROWS)
    if not isinstance(seed, np.random.Generator):
        require_whole("seed", seed, 0)
    table, shape = _PROCESSES[process]
    shared = attrs.fields_dict(Effects)
    known = [*shared, *inspect.getfullargspec(table).kwonlyargs]
    for name in parameters.keys() - known:
        raise unknown_name(f"parameter of {process}:", name, known)
    chosen = {name: parameters.pop(name) for name in shared if name in parameters}
    effects = Effects(**{"effects": shape, **chosen})
    return table(np.random.default_rng(seed), experiments, effects, **parameters)


#: Each team's share of the experiments, typical visitors an arm, and scale of its relative lifts.
_TEAMS = {
    "checkout": (0.2, 110_000, 0.013),
    "growth": (0.25, 70_000, 0.017),
    "recommendations": (0.25, 150_000, 0.008),
    "search": (0.3, 130_000, 0.010),
}


def demo() -> pd.DataFrame:
    """Return the built-in corpus: a simulated shop's 4,000 experiments on revenue per visitor.

    Most lifts are small, a few are large, and the average idea does slight harm. One experiment
    in five has several treatments. ``team`` and ``year`` were known before each test ran.
    """
    # NumPy keeps this generator's stream the same in every version, and no other's.
    rng = np.random.RandomState(2024)
    experiments = 4000
    share, visitors, lift_scale = np.array(list(_TEAMS.values())).T
    team = rng.choice(len(_TEAMS), experiments, p=share)
    year = np.sort(rng.choice(np.arange(2021, 2026), experiments, p=[0.1, 0.15, 0.2, 0.25, 0.3]))
    arms = rng.choice([2, 3, 4], experiments, p=[0.8, 0.15, 0.05])
    size = visitors[team] * rng.lognormal(0, 0.45, experiments)
    revenue = 3.2 * 1.03 ** (year - 2021) * rng.lognormal(0, 0.1, experiments)
    spread = revenue * rng.uniform(4.5, 5.5, experiments)

    of = np.repeat(np.arange(experiments), arms)
    arm = np.arange(len(of)) - (np.cumsum(arms) - arms)[of]
    lift = lift_scale[team[of]] * (rng.standard_t(4, len(of)) - 0.15)
    effect = np.where(arm > 0, revenue[of] * lift, 0.0)
    n = rng.poisson(size[of])
    mean = revenue[of] + effect + spread[of] / np.sqrt(n) * rng.standard_normal(len(of))
    return pd.DataFrame(
        {
            "experiment": np.array([f"exp-{k + 1:04d}" for k in range(experiments)])[of],
            "arm": np.array(["control", "b", "c", "d"])[arm],
            "team": np.array(list(_TEAMS))[team[of]],
            "year": year[of],
            "n": n,
            "mean": mean.round(5),
            "sd": (spread[of] * rng.lognormal(0, 0.01, len(of))).round(3),
            "true_effect": effect.round(5) + 0.0,
        }
    )
