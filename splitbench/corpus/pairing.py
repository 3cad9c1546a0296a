"""Pair each arm with its control, and refuse rows that repeat."""

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Floats, Integers, Keys
from splitbench.contract.errors import InputError
from splitbench.corpus import choices
from splitbench.corpus.identity import Identity, least, numbered, rank_within
from splitbench.corpus.measures import Measures
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles
from splitbench.storage import keys
from splitbench.tables import Labels, Rows, Table
from splitbench.tables.names import listing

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


def pair_arms(
    table: Table, rows: Rows, roles: Roles, who: Identity, arms: Measures, options: ReadOptions
) -> Pairs:
    cell = who.cells(by_age=True)
    flagged = "is_control" in roles and not options.control
    names = None if who.arm is None else who.arm.names.tolist()
    mode = "flagged" if flagged else choices.control_mode(names, options)
    if who.arm is not None:
        arm, key = who.arm, who.arm.keys()
        refuse_repeats(table, rows, roles, who.cells(arm, by_age=True))
    else:
        _refuse_doubled(table, rows, roles, cell, arms)
        if mode == "first":
            arm = numbered(rank_within(cell, np.argsort(cell, kind="stable")))
            key = arm.keys()
        else:
            arm, key = who.name_arms(arms["n"], arms["variance"], arms["mean"])
    if mode == "each":
        usable = (arms["n"] > 1) & np.isfinite(arms["mean"] + arms["variance"])
        turns = np.maximum(np.bincount(cell, usable), 1)[cell]
        return Pairs(*_every_pair(table, cell), arm, key, turns)

    experiment = choices.combine(who.group if who.experiment is None else who.experiment.codes)
    if mode == "first":
        is_control = arm.codes == arm.codes[choices.first_of_each(experiment)][experiment]
    elif mode == "flagged":
        flag = rows.numbers(roles["is_control"])
        rows.refuse((flag != 0) & (flag != 1), roles["is_control"], "is neither true nor false")
        is_control = flag == 1
    else:
        rank = choices.control_ranks(arm.names.tolist(), options)[arm.codes]
        is_control = np.isfinite(rank) & (rank == least(experiment, rank))
        if not is_control.any():
            raise choices.no_control(table.name, arm.names, options)
    controls = np.flatnonzero(is_control)
    control_of = np.full(cell.max() + 1, NO_CONTROL)
    control_of[cell[controls]] = controls
    rows.refuse(
        is_control & (control_of[cell] != np.arange(len(cell))),
        roles["is_control" if flagged else "arm" if "arm" in roles else "n"],
        "is one of two controls in its experiment. Keep one, with --where or another name",
    )
    whole = who.cells()
    alone = np.bincount(whole, ~is_control)[whole] == 0
    treatment = np.flatnonzero(~is_control | alone)
    control = np.where(alone, NO_TREATMENT, control_of[cell])[treatment]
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
    step = np.arange(len(own)) - np.repeat(np.cumsum(others) - others, others) + 1
    other = start[own] + (own - start[own] + step) % size[own]
    return order[other], np.where(size[own] > 1, order[own], NO_TREATMENT)


def arms_of_tests(
    table: Table, rows: Rows, roles: Roles, who: Identity, tests: Measures
) -> tuple[Labels | None, Keys]:
    """Return the label and key of the arm in each row of a table of tests with experiment ids."""
    cell = who.cells(who.arm, who.control, by_age=True)
    if who.arm is not None:
        refuse_repeats(table, rows, roles, cell)
        return who.arm, who.arm.keys()
    if cell.max() + 1 == len(cell):
        return None, np.zeros(len(cell), dtype=np.uint64)
    _refuse_other_dates(table, rows, roles, cell)
    usable = np.isfinite(tests["estimate"] + tests["variance"]) & (tests["variance"] > 0)
    apart = choices.combine(cell, np.where(usable, -1, np.arange(len(cell))))
    refuse_repeats(table, rows, roles, _same_numbers(apart, tests["estimate"], tests["variance"]))
    z = np.abs(tests["estimate"]) / np.sqrt(tests["variance"])
    return who.name_arms(tests.get("n_treatment"), tests["variance"], z)


def _same_numbers(cell: Integers, *columns: Floats) -> Integers:
    return choices.combine(cell, *(pd.factorize(values)[0] for values in columns))


def _refuse_doubled(table: Table, rows: Rows, roles: Roles, cell: Integers, arms: Measures) -> None:
    """Two unnamed arms can be alike by chance, but every arm of a corpus cannot have a twin."""
    _refuse_other_dates(table, rows, roles, cell)
    copies = _same_numbers(cell, arms["n"], arms["mean"])
    if np.bincount(copies).min() > 1 and copies.max() > cell.max():
        refuse_repeats(table, rows, roles, copies)


def _refuse_other_dates(table: Table, rows: Rows, roles: Roles, cell: Integers) -> None:
    """Unnamed rows of one experiment on several dates are probably one test seen again."""
    if "date" in roles and not roles.layout.required:
        dates = rows.labels(roles["date"]).codes
        first = choices.first_of_each(cell)[cell]
        if (later := dates != dates[first]).any():
            index = int(np.argmax(later))
            raise _repeat(table, rows, roles, first[index], index)


def refuse_repeats(table: Table, rows: Rows, roles: Roles, identity: Integers) -> None:
    """Refuse two rows with one ``identity``, which ``combine`` has numbered."""
    repeated = identity != np.arange(len(identity))
    if repeated.any():
        index = int(np.argmax(repeated))
        raise _repeat(table, rows, roles, int(np.argmax(identity == identity[index])), index)


def _repeat(table: Table, rows: Rows, roles: Roles, first: int, second: int) -> InputError:
    named = [
        f"{role} {rows.labels(roles[role]).text()[second]!r}"
        for role in ("experiment", "arm", "metric", "snapshot")
        if role in roles
    ]
    date = roles.get("date") or "NAME"
    fixes = [
        f"--column snapshot={date} if they are running totals" * ("snapshot" not in roles),
        *(
            f"--column {role}=NAME if they are different {role}s"
            for role in ("experiment", "arm", "metric")
            if roles.get(role) not in table.columns
        ),
        "--by NAME if they are segments",
    ]
    spare = [name for name in table.columns if name not in roles.all()]
    return InputError(
        f"{rows.place(second)} repeats {rows.place(first)} ({', '.join(named)}). Remove one, or "
        f"add {'; '.join(filter(None, fixes))}."
        + (f" Columns not in use: {listing(spare)}." if spare else "")
    )


def keys_of_tests(experiment: Keys, arm: Keys, control: Keys | None) -> Keys:
    key = keys.mix(experiment, arm)
    return key if control is None else keys.mix(key, control)
