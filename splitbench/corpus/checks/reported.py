"""Compare our z-scores with a table's own p-values, z-scores and intervals."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.candidates import Candidates
from splitbench.corpus.choices import combine
from splitbench.corpus.measures import special_intervals
from splitbench.corpus.rounding import resolution
from splitbench.corpus.sheet import Sheet
from splitbench.corpus.tests import Concern

#: The least and the most that each test's |z| could be, given the rounding.
Range = tuple[Floats, Floats]

_LEVELS = (0.95, 0.9, 0.99, 0.8)
#: Further out, p-values underflow and tests of the same hypothesis part ways.
_FAR = 5.0
#: A board is contradicted if these shares of its tests differ, or differ grossly.
_DIFFERING, _GROSS = 0.25, 0.05


def compare_with_reported(sheet: Sheet, found: Candidates) -> None:
    """Give boards that the table contradicts a concern, and leave out stray tests that it does.

    The table does not say how its tests were made, so each usual way is tried and the best stands.
    """
    readings = list(_readings(sheet, found)) if len(found) and not sheet.summed else []
    if not readings:
        return
    low, high = _ours(sheet, found)
    group, groups = found["group"], len(found.group_names)
    theirs = np.minimum([bounds for _, bounds in readings], _FAR)
    over, under = low - theirs[:, 1], theirs[:, 0] - high
    size = np.maximum(low, theirs[:, 0])
    gap = np.maximum(over, under)
    differs, gross = gap > 0.12 * size + 0.03, gap > 0.25 * size + 0.25

    def by_group(flags: Array) -> Floats:
        return np.array([np.bincount(group, np.nan_to_num(each), groups) for each in flags])

    compared = by_group(size > 0.5)
    share = by_group(differs & (size > 0.5)) / np.maximum(compared, 1)
    covered = by_group(np.isfinite(size))
    telling = 2 * covered > covered.max(axis=0)
    best = np.where(telling, share, np.inf).argmin(axis=0)
    stray = np.zeros(len(found), dtype=bool)
    for k in np.flatnonzero(by_group(differs)[best, np.arange(groups)]):
        own, plainest = group == k, int(telling[:, k].argmax())
        wrong = int((gross[best[k]] & own).sum())
        if share[best[k], k] <= _DIFFERING and wrong <= max(_GROSS * own.sum(), 2):
            stray |= own & (over[best[k]] > 0.5 * size[best[k]] + 0.5)
            continue
        role = readings[plainest][0]
        own &= np.isfinite(gap[plainest])
        ratio = np.linalg.norm(low[own]) / np.linalg.norm(theirs[plainest, 0, own])
        # A platform's more powerful test does not make the arms' own figures wrong.
        sound = sheet.roles.shape != "tests" and ratio < (
            1.15 if "successes_control" in found else 0.95
        )
        worst = int(np.where(own, gap[plainest], -np.inf).argmax())
        z = abs(found["estimate"][worst]) / np.sqrt(found["variance"][worst])
        example = (
            f"At {found.place(found['origin'][worst])} they give |z| = {z:.2g}, and "
            f"{sheet.roles[role]!r} implies {theirs[plainest, :, worst].mean():.2g}."
        )
        found.concerns[found.group_names[k]] = _concern(sheet, role, example, bool(sound))
    # Counts give their own standard error, and with few events its tests differ widely.
    stray &= "successes_control" not in found
    found.leave_out(stray, "the table's own p-value or interval contradicts its standard error")


def _concern(sheet: Sheet, role: str, example: str, sound: bool) -> Concern:
    what = {"p_value": "p-values", "z_score": "z-scores", "low": "intervals"}[role]
    if sound:
        text = (
            f"The table's own {what} come from another analysis than its arms' plain figures, such "
            f"as CUPED. {example} The boards judge the plain figures."
        )
        return Concern("reported", text)
    unused = [
        r
        for r in ("p_value", "z_score", "low")
        if r in {*sheet.roles.columns} - {*sheet.roles.required}
    ]
    ignored = " ".join(f"--column {role}=" for role in unused)
    ignored += ", or correct --interval-level" * ("low" in sheet.roles.required)
    own = sheet.roles.layout.change
    instead = (
        f"--column estimate={own} --interval-level LEVEL"
        if own and "estimate" not in sheet.roles
        else "--column"
    )
    text = (
        f"The table's own {what} contradict its estimates and standard errors. {example} An export "
        "does this if it adjusts only some columns, as for CUPED, or if the metric is a quantile. "
        f"Choose columns that belong together with {instead}. If the {what} are sequential or "
        f"corrected, and the errors plain, add {ignored}."
    )
    return Concern("reported", text, fatal=True)


def _ours(sheet: Sheet, found: Candidates) -> Range:
    def step(*roles: str) -> tuple[Floats | float, float]:
        role = sheet.first_of(*roles)
        values = None if role is None else sheet.numbers(role)
        return (np.inf, 0.0) if values is None else (values[found["origin"]], resolution(values))

    std_error = np.sqrt(found["variance"])
    z = np.abs(found["estimate"]) / std_error
    slack = step("estimate", "mean", "mean_treatment")[1] / std_error
    errors = (
        f"{name}{side}" for name in ("std_error", "sd", "variance") for side in ("", "_treatment")
    )
    error, error_step = step(*errors)
    share = error_step / 2 / error if error_step else step("low")[1] / 2 / std_error
    if "mean_control" in found:  # a test of the ratio, or with a pooled variance, differs by this
        share = share + np.minimum(np.abs(found["estimate"] / found["mean_control"]), 0.3)
    if "successes_control" in found:  # and one with a correction for continuity by this
        slack = slack + (1 / found["n_control"] + 1 / found["n_treatment"]) / std_error
    low = np.maximum(z - slack, 0) / (1 + share)
    if "n_control" in found and "n_treatment" in found:
        degrees = np.minimum(found["n_control"], found["n_treatment"]) - 1
        few = np.flatnonzero(degrees < 200)
        low[few] = -ndtri(stdtr(degrees[few], -low[few]))
    low[~(std_error > 0)] = np.nan
    return np.minimum(low, _FAR), np.minimum((z + slack) * (1 + share), _FAR)


def _readings(sheet: Sheet, found: Candidates) -> Iterator[tuple[str, Range]]:
    """Yield each role that reports on the tests, with what it implies under each convention."""

    def column(role: str) -> tuple[Floats, float]:
        try:
            values = sheet.numbers(role)
        except InputError:  # such as "<0.001", which says too little
            cells = sheet.rows.labels(sheet.roles[role]).text()
            values = np.asarray(pd.to_numeric(cells, errors="coerce"), dtype=float)
        own = values[found["origin"]]
        if "pair" in found:
            # A figure that the control shares, or that is about another one, is not this test's.
            cell = combine(found["experiment"], found["group"])
            shared = (
                (own == values[found["pair"]]) | ("turns" in found) | bool(sheet.options.control)
            )
            own = np.where(shared & (np.bincount(cell)[cell] > 1 + ("turns" in found)), np.nan, own)
        return np.where(own == 0, np.nan, own), resolution(values) / 2

    if "z_score" in sheet.roles:
        z, half = column("z_score")
        yield "z_score", (np.abs(z) - half, np.abs(z) + half)
    if "p_value" in sheet.roles:
        p, half = column("p_value")
        p = np.where((p >= 0) & (p <= 1), p, np.nan)
        ends = np.clip([p + half, p - half], 0, 1)
        yield "p_value", tuple(-ndtri(ends / 2))
        for sign in (1, -1, np.sign(found["estimate"])):
            least, most = np.sort(-ndtri(ends) * sign * np.sign(found["estimate"]), axis=0)
            yield "p_value", (least, most)
    if "low" not in sheet.roles or "high" not in sheet.roles or _bounds_are_no_check(sheet):
        return
    (low, half), (high, _) = column("low"), column("high")
    if sheet.roles.shape != "tests" and "mean_treatment" in found:
        mean = found["mean_treatment"]
        if np.mean(np.abs(low + high - 2 * mean) < 0.2 * (high - low)) > 0.5:
            return  # they are the arm's own
    scales: list[tuple[Floats, Floats, Floats | float]] = [
        ((low + high) / 2, (high - low) / 2, half)
    ]
    for one in (0, 1):  # a ratio's bounds, and a lift's, may be symmetric in logarithms
        ends = np.log([low + one, high + one])
        scales.append((ends.mean(axis=0), (ends[1] - ends[0]) / 2, half / (low + one)))
    if sheet.roles.layout.change and "mean_control" in found:
        # A normal prior at zero shrinks the lift by w and its interval by √w.
        lift = np.abs(found["estimate"] / found["mean_control"])
        scales.append((np.sqrt(np.abs(scales[0][0]) * lift), scales[0][1], half))
    for level in [sheet.options.interval_level] if sheet.options.interval_level else _LEVELS:
        for centre, reach, blur in scales:
            ends = np.abs(centre) + np.array([[-1], [1]]) * blur
            ends = ends / np.maximum([reach + blur, reach - blur], 0) * ndtri(0.5 + level / 2)
            ends[:, ~np.isfinite(reach) | (reach <= 0)] = np.nan
            yield "low", (ends[0], ends[1])


def _bounds_are_no_check(sheet: Sheet) -> bool:
    special = special_intervals(sheet.table, sheet.roles) and not sheet.roles.layout.change
    return "low" in sheet.roles.required or bool(special)
