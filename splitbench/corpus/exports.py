"""The catches of known exports: slices, directions, baselines, pairs and relative effects."""

import re

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats
from splitbench.corpus import choices
from splitbench.corpus.candidates import Candidates
from splitbench.corpus.identity import Identity, least
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles
from splitbench.corpus.sheet import Sheet
from splitbench.phrases import counted
from splitbench.tables import Labels, Rows
from splitbench.tables.names import spelling

_PAIR = re.compile(r"""[(\[]?\s*['"]?(.+?)['"]?\s*(?:,| vs\.? )\s*['"]?(.+?)['"]?\s*[)\]]?""")


def keep_whole_rows(sheet: Sheet) -> None:
    """Leave out the rows that a known export has for slices of the units."""
    roles = sheet.roles
    for name, value in roles.layout.only.items():
        if (column := sheet.table.find(name)) and column not in sheet.extra.names:
            labels = sheet.rows.labels(column).without_na()
            whole = np.array([spelling(x) == spelling(value) for x in (*labels.names, "")])
            whole = whole[labels.codes]
            if whole.any() and not whole.all():
                slices = counted(int((~whole).sum()), "row")
                sheet.notes.append(f"Skipped {slices} in which {column} is not {value or 'empty'}.")
                sheet.rows = sheet.rows.filter(whole)
    if "control" in roles.layout.required and (control := sheet.labels("control")):
        sheet.rows.refuse(control.codes < 0, roles["control"], "names no control")
    if roles.layout.resampled:
        sheet.notes.append(
            "The intervals are percentiles of a resampling. A lopsided one gives no standard error."
        )


def with_directions(
    options: ReadOptions, rows: Rows, roles: Roles, metric: Labels | None
) -> ReadOptions:
    """Add the metrics for which the table itself says that lower is better."""
    if "higher_is_better" not in roles or options.lower_is_better is True:
        return options
    column = roles["higher_is_better"]
    lower, higher = rows.flags(column, ["increase"], ["decrease"]) == np.c_[[0, 1]]
    codes = np.zeros(len(rows), dtype=int) if metric is None else metric.codes
    problem = "differs from other rows of its metric. Add --column higher_is_better= to ignore it"
    rows.refuse(higher & np.isin(codes, codes[lower]), column, problem)
    if metric is None:
        return attrs.evolve(options, lower_is_better=bool(lower.any()))
    names = (*(options.lower_is_better or ()), *metric.names[np.unique(codes[lower])])
    return attrs.evolve(options, lower_is_better=tuple(dict.fromkeys(names)) or False)


def baseline_ranks(sheet: Sheet, who: Identity) -> Floats | None:
    """Rank rows as controls where the baseline is the first arm that reports no change."""
    layout = sheet.roles.layout
    if not layout.change or sheet.options.control or who.arm is None or who.experiment is None:
        return None
    arm = choices.combine(who.experiment.codes, who.arm.codes)
    rank = arm / (arm.max() + 1)
    rank += np.array([name.casefold() != "control" for name in who.arm.names])[who.arm.codes]
    if column := sheet.table.find(layout.change):
        rank += 2 * (np.bincount(arm, np.abs(sheet.rows.numbers(column)) > 0) > 0)[arm]
    ranks: Floats = rank
    return ranks


def with_pairs(sheet: Sheet, who: Identity) -> tuple[Identity, Floats, Array]:
    """Name each row's control and arm from its pair, such as ``(0, 1)``.

    Returns
    -------
    tuple
        The identities; −1 where the control stood second; and the rows that hold no control.
    """
    pair, column = sheet.rows.labels(sheet.roles["pair"]), sheet.roles["pair"]
    parts = [_PAIR.fullmatch(name) for name in pair.names]
    unread = np.array([*(part is None for part in parts), True])
    sheet.rows.refuse(unread[pair.codes], column, "names no pair of arms, such as (0, 1)")
    codes, names = pd.factorize(np.array([part.groups() for part in parts if part], object).ravel())
    arms = codes.reshape(-1, 2)[pair.codes].T
    experiment, rank = who.cells(), choices.control_ranks(names.tolist(), sheet.options)[arms]
    is_control = np.isfinite(rank) & (rank == least(experiment, rank.min(axis=0)))
    unnamed = np.bincount(experiment, is_control.any(axis=0))[experiment] == 0
    first = arms[0] == arms[0, choices.first_of_each(experiment)][experiment]
    if (unnamed & ~first).any() and sheet.options.control != ("first",):
        raise choices.no_control(sheet.table.name, names, sheet.options)
    control, arm = (Labels(x, names) for x in np.where(is_control[1], arms[::-1], arms))
    without = np.where(unnamed, ~first, ~is_control.any(axis=0))
    return attrs.evolve(who, arm=arm, control=control), np.where(is_control[1], -1.0, 1.0), without


def mark_relative(found: Candidates, mean_treatment: Floats) -> None:
    """Find the estimates that are shares of the control's mean, and not differences."""
    level, size = np.abs(found["mean_control"]), np.abs(found["estimate"])
    change = np.abs(mean_treatment - found["mean_control"])
    off = pd.DataFrame({"share": size * level / change, "difference": size / change})
    off = off.apply(np.log).abs().replace(np.inf, np.nan)
    usual = off.groupby(found["group"]).transform("median")
    # An adjusted estimate equals neither, and follows the rest of its board.
    own = off.where(off.min(axis=1) < 0.01, usual)
    relative = (own["share"] < 0.5) & (own["share"] + 0.1 < own["difference"])
    alike = (off["share"] - off["difference"]).abs() <= 0.1
    relative |= alike & relative.groupby(found["group"]).transform("any") & (off["share"] < 0.01)
    if not relative.any():
        return
    plain = np.bincount(found["group"], ~relative & ~alike & own["share"].notna())[found["group"]]
    found.rescale(np.where(relative & (plain > 0), level, 1.0))
    found.arrays["is_relative"] = (np.bincount(found["group"], relative)[found["group"]] > 0) & (
        plain == 0
    )
    found.notes.append(
        f"The estimates of {counted(int(relative.sum()), 'test')} are already shares of the "
        "control's mean"
        + (", and are multiplied by it to match the rest." if plain[relative].any() else ".")
    )
