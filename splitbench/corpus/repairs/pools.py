"""Rows that pool the others without adding up to them: an arm of all units, or a mean of tests."""

import numpy as np
from scipy.special import chdtr

from splitbench.contract.arrays import Array
from splitbench.corpus import choices
from splitbench.corpus.identity import Identity
from splitbench.corpus.measures import Measures
from splitbench.corpus.repairs.names import PERHAPS_TOTAL, matching
from splitbench.corpus.repairs.ties import later_copies
from splitbench.corpus.rounding import last_digit, resolution
from splitbench.corpus.sheet import BY_HAND, Sheet

#: How often a real arm of such a size is taken for a total, and one that is named like a total.
_CHANCE, _CHANCE_IF_NAMED = 1e-4, 0.05
#: The same for a test that is taken for a mean: in a board's first or last row, and in any.
_CHANCE_AT_EDGE, _CHANCE_ANYWHERE = 0.02, 0.002


def pooled_rows(sheet: Sheet, who: Identity, numbers: Measures) -> Array | None:
    """Return the rows that pool others, if any do."""
    search = {"arms": _pooled_arms, "tests": _means}.get(sheet.roles.shape)
    return search(sheet, who, numbers) if search and len(sheet.rows) <= BY_HAND else None


def _means(sheet: Sheet, who: Identity, tests: Measures) -> Array | None:
    """Return the rows that hold the mean of their board's other tests, with its standard error.

    That comes from their errors or from their spread. Rounding must leave chance little room.
    """
    estimate, error = tests["estimate"], np.sqrt(tests["variance"])
    usable = np.isfinite(estimate + error) & (error > 0)
    board = choices.combine(sheet.cells(), usable.view(np.int8))
    others, total, squares, variances = (
        np.bincount(board, x)[board] - x for x in (usable, estimate, estimate**2, error**2)
    )
    mean, spread = total / others, (squares - total**2 / others) / (others - 1)
    own = np.sqrt([variances / others**2, spread / others])
    near = usable & (others > 2) & (np.abs(np.log(error / own)) < np.log(2))
    if not len(rows := np.flatnonzero(near.any(axis=0))):
        return None
    role = sheet.roles.required[-1]
    written = np.array([estimate, sheet.numbers(role)])
    steps, usual = last_digit(written[:, rows]), np.c_[list(map(resolution, written))]
    # A row that is as long as the rest in one cell has merely lost a final zero in the other.
    steps = np.where((steps <= usual).any(axis=0), np.minimum(steps, usual), steps)
    slack = np.where(estimate[rows] == 0, steps[1], steps[0]) / 2 + usual[0] / np.sqrt(others[rows])
    error_slack = steps[1] / (2 * error[rows] if role == "variance" else 1)
    fits = (np.abs(error - own)[:, rows] <= error_slack).any(axis=0)
    fits &= np.abs(estimate - mean)[rows] <= slack
    # A real test whose error is within a factor of two would fit about this often.
    chance = np.minimum(slack / error[rows], 1) * np.minimum(3 * error_slack / error[rows], 1)
    at_edge = np.isin(rows, choices.edges(board))
    fits &= np.where(at_edge, chance < _CHANCE_AT_EDGE, chance.sum() < _CHANCE_ANYWHERE)
    return np.isin(np.arange(len(board)), rows[fits]) if fits.any() else None


def _pooled_arms(sheet: Sheet, who: Identity, arms: Measures) -> Array | None:
    """Return the rows of any arm that is the pool of the others, in every experiment that has it.

    It has about as many units as they do, and its mean is nearer to theirs than sampling allows:
    the lower tail of a chi-squared test, as in Fisher's "Has Mendel's work been rediscovered?".
    """
    if who.experiment is None or who.arm is None:
        return None
    cell, arm, names = who.cells(by_age=True), who.arm.codes, who.arm.names
    n, mean, variance = (np.nan_to_num(arms[name]) for name in ("n", "mean", "variance"))
    rest, total, spread, squares = (
        np.bincount(cell, x)[cell] - x for x in (n, n * mean, n**2 * variance, n**2)
    )
    others = np.bincount(cell)[cell] - 1
    sized = (np.abs(n - rest) < 0.05 * rest) & (others > 1)
    misfit = (mean - total / rest) ** 2 / (variance + spread / rest**2)
    # Other metrics and days hold the same units, and sizes that are exactly equal were typed in.
    first = ~later_copies(choices.combine(who.experiment.codes, arm))
    telling = first & sized & np.isfinite(misfit) & (squares * others != rest**2)
    count = np.bincount(arm, telling)
    chance = chdtr(count, np.bincount(arm, np.where(telling, misfit, 0)))
    pooled = (
        (count > 0)
        & (chance < _CHANCE_IF_NAMED)
        & (np.bincount(arm, sized) > 0.8 * np.bincount(arm))
    )
    if not pooled.any():
        return None
    pooled &= ((chance < _CHANCE) & (count > 1)) | matching(names, PERHAPS_TOTAL)
    pooled &= np.isinf(choices.control_ranks(names.tolist(), sheet.options))
    return pooled[arm] if pooled.any() else None
