"""From a row's numbers to estimates and their variances."""

import numpy as np
from scipy.special import ndtri

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.forms import RATIO_SUMS, SIDES
from splitbench.corpus.roles import Roles
from splitbench.corpus.rounding import last_digit
from splitbench.tables import Rows, Table, plain_name

Measures = dict[str, Floats]

#: In the name of a bound, these show that it is not an estimate ± z standard errors.
_NOT_FIXED = ("credible", "posterior", "bayes", "hdi", "sequential", "valid", "adjusted")
#: Only a Bayesian engine reports these.
_BAYESIAN = ("chanceto", "probabilitytobe", "probtobe", "expectedloss", "riskofchoosing")


def arm_measures(rows: Rows, roles: Roles, suffix: str = "") -> Measures:
    """Return an arm's ``n``, ``mean``, the ``variance`` of that mean, and any ``successes``."""
    n = _at_least_zero(rows, roles, f"n{suffix}", whole=True)
    if f"successes{suffix}" in roles:
        column = roles[f"successes{suffix}"]
        successes = _at_least_zero(rows, roles, f"successes{suffix}", whole=True)
        advice = "For a rate or an amount, give mean and sd instead"
        rows.refuse(successes % 1 > 0, column, f"is not a count. {advice}")
        rows.refuse(n % 1 > 0, roles[f"n{suffix}"], f"is not a count. {advice}")
        rows.refuse(successes > n, column, f"is more than the number of units. {advice}")
        return of_counts(n, successes)
    if "sum" in roles:
        return _from_sums(rows, roles, n)
    variance: Floats
    if f"sd{suffix}" in roles:
        variance = _at_least_zero(rows, roles, f"sd{suffix}") ** 2 / n
    elif f"variance{suffix}" in roles:
        variance = _at_least_zero(rows, roles, f"variance{suffix}") / n
    else:
        variance = _at_least_zero(rows, roles, f"std_error{suffix}") ** 2
    return {"n": n, "mean": rows.numbers(roles[f"mean{suffix}"]), "variance": variance}


def of_counts(n: Floats, successes: Floats) -> Measures:
    mean = successes / n
    return {"n": n, "mean": mean, "variance": mean * (1 - mean) / (n - 1), "successes": successes}


def _from_sums(rows: Rows, roles: Roles, n: Floats) -> Measures:
    """Return an arm's mean, or its ratio of sums with the delta method's variance."""
    total, squares = rows.numbers(roles["sum"]), _at_least_zero(rows, roles, "sum_squares")
    problem = f"is too small to be the sum of squares behind {roles['sum']}"
    rows.refuse(squares * n < total**2 * (1 - 1e-4), roles["sum_squares"], problem)
    # A plain mean is a ratio whose denominator is 1 for each unit.
    size, size_squares, products = n, n, total
    if RATIO_SUMS[0] in roles:
        unknown = np.full(len(n), np.nan)
        given = [rows.numbers(roles[role]) if role in roles else unknown for role in RATIO_SUMS]
        size, size_squares, products = np.where(np.isnan(given[0]), [n, n, total], given)
    mean = total / size
    residual = squares - 2 * mean * products + mean**2 * size_squares
    residual[residual < 1e-13 * squares] = 0  # rounding
    return {"n": n, "mean": mean, "variance": residual / size**2 * n / (n - 1)}


def difference(control: Measures, treatment: Measures) -> Measures:
    """Return the test of one arm against another, with each arm's own figures."""
    found = {
        f"{name}_{side}": values
        for side, arm in zip(SIDES, (control, treatment), strict=True)
        for name, values in arm.items()
    }
    found["estimate"] = treatment["mean"] - control["mean"]
    found["variance"] = treatment["variance"] + control["variance"]
    return found


def row_measures(table: Table, rows: Rows, roles: Roles, level: float | None) -> Measures:
    """Return the figures of a table in which each row is a test."""
    if roles.shape == "pairs":
        return difference(*(arm_measures(rows, roles, f"_{side}") for side in SIDES))
    found = {"estimate": rows.numbers(roles["estimate"])}
    if "std_error" in roles:
        found["variance"] = _at_least_zero(rows, roles, "std_error") ** 2
    elif "variance" in roles:
        found["variance"] = _at_least_zero(rows, roles, "variance")
    elif "half_width" in roles:
        found["variance"] = _from_half_width(table, rows, roles, found["estimate"], level) ** 2
    else:
        found["variance"] = _from_bounds(table, rows, roles, found["estimate"], level) ** 2
    for role in ("n_control", "n_treatment"):
        if role in roles:
            found[role] = _at_least_zero(rows, roles, role, whole=True)
    if "mean_control" in roles:
        found["mean_control"] = rows.numbers(roles["mean_control"])
        found["mean_treatment"] = found["mean_control"] + found["estimate"]
    return found


def _at_least_zero(rows: Rows, roles: Roles, role: str, whole: bool = False) -> Floats:
    values = rows.numbers(roles[role], whole=whole)
    rows.refuse(values < 0, roles[role], f"is negative, which {role} cannot be")
    if whole:
        rows.refuse(np.isinf(values), roles[role], "is not a count")
    return np.where(np.isnan(values), 0.0, values) if role in roles.layout.empty_is_zero else values


def special_intervals(table: Table, roles: Roles) -> list[str]:
    """Return the columns whose names show that intervals are not estimate ± z standard errors."""
    bounds = roles.all("low", "high", "half_width")
    signs = [name for name in bounds if any(word in plain_name(name) for word in _NOT_FIXED)]
    return signs + [name for name in table.columns if plain_name(name).startswith(_BAYESIAN)]


def _level(table: Table, rows: Rows, roles: Roles, stated: float | None) -> Floats | float:
    """Return the level of the table's intervals, if they are of a kind that can be used."""
    bounds = roles.all("low", "high", "half_width")
    # An export that has the columns of both engines fills in p-values under the frequentist one.
    frequentist = (
        roles.layout.change and "p_value" in roles and (rows.numbers(roles["p_value"]) > 0).any()
    )
    if (signs := special_intervals(table, roles)) and not frequentist:
        raise InputError(
            f"The column {signs[0]!r} shows that the intervals of {table.name} are Bayesian, "
            "sequential or adjusted, and those say nothing exact about a standard error. Export "
            "the plain estimate with its standard error, or each arm's n, mean and sd."
        )
    if stated is None and "ci_level" in roles:
        level = rows.numbers(roles["ci_level"])
        level = np.where(level >= 50, level / 100, level)
        rows.refuse((level < 0.5) | (level >= 1), roles["ci_level"], "is no level, such as 0.95")
        return level
    if stated is None:
        raise InputError(
            f"{table.name} has intervals ({', '.join(bounds)}) but does not give their level. If "
            "they are ordinary fixed-horizon confidence intervals, state it, as in "
            "--interval-level 0.95. Sequential and Bayesian intervals cannot be used."
        )
    return stated


def _from_half_width(
    table: Table, rows: Rows, roles: Roles, estimate: Floats, level: float | None
) -> Floats:
    """Divide by the critical value, which two-sided p-values reveal where no level is stated."""
    half_width = _at_least_zero(rows, roles, "half_width")
    if level is None and "p_value" in roles:
        p_value = rows.numbers(roles["p_value"])
        critical = half_width / np.abs(estimate) * -ndtri(p_value / 2)
        known = np.isfinite(estimate + half_width) & (half_width > 0)
        if (telling := known & (p_value > 1e-12) & (p_value < 0.99)).any():
            problem = "is not the two-sided p-value of its interval. Give --interval-level"
            rows.refuse(telling & ~((critical > 1) & (critical < 5)), roles["p_value"], problem)
            usual = np.median(critical[telling])
            is_own = telling & (np.abs(critical / usual - 1) > 0.02)  # beyond rounding
            own: Floats = half_width / np.where(is_own, critical, usual)
            return own
    std_error: Floats = half_width / ndtri(0.5 + _level(table, rows, roles, level) / 2)
    return std_error


def _from_bounds(
    table: Table, rows: Rows, roles: Roles, estimate: Floats, stated: float | None
) -> Floats:
    bounds, level = roles.all("low", "high"), _level(table, rows, roles, stated)
    low, high = map(rows.numbers, bounds)
    if roles.layout.resampled:
        # With 10,000 draws, chance alone makes the sides differ by about 1% of the width.
        low = np.where(np.abs(high + low - 2 * estimate) > 0.1 * (high - low), np.nan, low)
        estimate = (low + high) / 2
    rows.refuse(low > estimate, bounds[0], "is above the estimate")
    rows.refuse(high < estimate, bounds[1], "is below the estimate")
    below, above = estimate - low, high - estimate
    uneven = np.abs(above - below) > 0.02 * (above + below)
    if uneven.any():
        slack = 2.001 * last_digit(np.stack([low, estimate, high])[:, uneven]).min(axis=0)
        uneven[uneven] = np.abs(above - below)[uneven] > slack
    rows.refuse(
        uneven,
        bounds[1],
        "is not as far above the estimate as the lower bound is below it, so this is no "
        "estimate ± z standard errors. Bounds of a relative lift are often on a log scale: use "
        "those of the absolute difference",
    )
    one_sided = np.isinf(low) | np.isinf(high)
    two_sided = (high - low) / 2 / ndtri(0.5 + level / 2)
    std_error: Floats = np.where(one_sided, np.minimum(below, above) / ndtri(level), two_sided)
    return std_error
