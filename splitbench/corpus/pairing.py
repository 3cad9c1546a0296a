"""Pair each arm with its control."""

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers, Keys
from splitbench.contract.errors import InputError
from splitbench.corpus import choices
from splitbench.corpus.identity import Identity, least, numbered, rank_within
from splitbench.corpus.measures import Measures
from splitbench.corpus.sheet import Sheet
from splitbench.corpus.tests import ranges
from splitbench.storage import keys
from splitbench.tables import Labels, Table

#: The most tests that arms may make by taking turns as control.
MAX_TURNS = 20_000_000

#: In place of a control's row.
NO_CONTROL, NO_TREATMENT = -1, -2


@attrs.frozen(eq=False)
class Pairs:
    """Each test's treatment row and control row; and each row's arm, as a label and a key.

    Attributes
    ----------
    turns
        For each row, how many arms of its experiment take turns as control, if they do.
    """

    treatment: Integers
    control: Integers
    arm: Labels
    arm_key: Keys
    turns: Floats | None = None


def pair_arms(sheet: Sheet, who: Identity, arms: Measures, rank: Floats | None) -> Pairs:
    """``rank`` orders the rows as controls, where the table's layout does."""
    table, rows, roles, options = sheet.table, sheet.rows, sheet.roles, sheet.options
    cell = who.cells(by_age=True)
    flagged = "is_control" in roles and not options.control
    names = None if who.arm is None else who.arm.names.tolist()
    mode = "flagged" if flagged else choices.control_mode(names, options)
    if who.arm is not None:
        arm, key = who.arm, who.arm.keys()
    elif mode == "first":
        arm = numbered(rank_within(cell, np.argsort(cell, kind="stable")))
        key = arm.keys()
    else:
        arm, key = who.name_arms(arms["n"], arms["variance"], arms["mean"])
    if mode == "each":
        usable = (arms["n"] > 1) & np.isfinite(arms["mean"] + arms["variance"])
        turns = np.maximum(np.bincount(cell, usable), 1)[cell]
        return Pairs(*_every_pair(table, cell), arm, key, turns)

    experiment = who.group if who.experiment is None else who.experiment.codes
    if mode == "first":
        experiment = choices.combine(experiment)
        is_control = arm.codes == arm.codes[choices.first_of_each(experiment)][experiment]
    elif mode == "flagged":
        flag = rows.flags(roles["is_control"])
        unsaid = np.isnan(flag) & ((flag == 0).any() or not (flag == 1).any())
        rows.refuse(unsaid, roles["is_control"], "is neither true nor false")
        is_control = flag == 1
    else:
        if rank is None:
            rank = choices.control_ranks(arm.names.tolist(), options)[arm.codes]
        is_control = np.isfinite(rank) & (rank == least(experiment, rank))
        if not is_control.any():
            raise choices.no_control(table.name, arm.names, options)
    controls = np.flatnonzero(is_control)
    control_of, second = np.full(cell.max() + 1, NO_CONTROL), np.zeros(len(cell), dtype=bool)
    control_of[cell[controls]] = controls
    second[controls] = control_of[cell[controls]] != controls
    rows.refuse(
        second,
        roles["is_control" if flagged else "arm" if "arm" in roles else "n"],
        "is one of two controls in its experiment. Keep one, with --where or another name",
    )
    whole = who.cells()
    sizes = np.bincount(whole)
    alone = (np.bincount(whole[controls], minlength=len(sizes)) == sizes)[whole]
    treatment = np.flatnonzero(~is_control | alone)
    control = control_of[cell[treatment]]
    control[alone[treatment]] = NO_TREATMENT
    return Pairs(treatment, control, arm, key)


def _every_pair(table: Table, cell: Integers) -> tuple[Integers, Integers]:
    sizes = np.bincount(cell)
    if (total := int(sizes @ (sizes - 1))) > MAX_TURNS:
        raise InputError(
            f"With each arm taking a turn as control, {table.name} makes {total:,} tests, and the "
            f"limit is {MAX_TURNS:,}. Its largest experiment has {sizes.max():,} arms: check "
            "--column experiment=NAME, or choose one control with --control."
        )
    order = np.argsort(cell, kind="stable")
    size, start = np.repeat(sizes, sizes), np.repeat(np.cumsum(sizes) - sizes, sizes)
    others = np.maximum(size - 1, 1)
    own = np.repeat(np.arange(len(cell)), others)
    step = ranges(np.ones_like(others), others + 1)
    other = start[own] + (own - start[own] + step) % size[own]
    return order[other], np.where(size[own] > 1, order[own], NO_TREATMENT)


def arms_of_tests(who: Identity, tests: Measures) -> tuple[Labels | None, Keys]:
    """Return the label and key of the arm in each row of a table of tests with experiment ids."""
    if who.arm is not None:
        return who.arm, who.arm.keys()
    cell = who.cells(who.control, by_age=True)
    if cell.max() + 1 == len(cell):
        return None, np.zeros(len(cell), dtype=np.uint64)
    z = np.abs(tests["estimate"]) / np.sqrt(tests["variance"])
    return who.name_arms(tests.get("n_treatment"), tests["variance"], z)


def keys_of_tests(experiment: Keys, arm: Keys, control: Keys | None) -> Keys:
    key = keys.mix(experiment, arm)
    return key if control is None else keys.mix(key, control)
