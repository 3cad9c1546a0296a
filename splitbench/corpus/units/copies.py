"""Which rows of one experiment's units are copies of others."""

import itertools
import math

import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.corpus.repairs.repeats import FEWEST_DOUBLED, surplus
from splitbench.corpus.repairs.ties import later_copies, same_values
from splitbench.corpus.units.cells import Cells
from splitbench.corpus.units.ids import NO_ID
from splitbench.corpus.units.index import Index, positions

#: Without ids, more copies of every row than this are a pattern in the values.
MOST_COPIES = 4
#: How many rows are tried before all are.
_HEAD = 2000


def of_units(cells: Cells, index: Index) -> Array | None:
    """A unit's sessions differ from one another. Rows that never do were given twice."""
    schema, mode = cells.schema, cells.schema.options.repeats
    assert cells.unit is not None
    # A ratio of sums is the same however often its rows are given.
    if mode in ("sum", "keep") or (not mode and (schema.denominator or schema.repeats_differ)):
        return None
    ids = cells.unit[index]
    arm = np.where(ids == NO_ID, -2 - np.arange(len(ids)), cells.arm.codes[index])
    unit = same_values(arm, ids)
    value = same_values(arm * 0, *(cells.numbers[x][index] for x in schema.outcomes))
    same = same_values(unit, value, *(cells.numbers[x][index] for x in schema.covariates))
    copies, counts = later_copies(same), np.bincount(same)
    if mode or not copies.any():
        return copies
    # The chance that another row of a unit would have these outcomes, were it no copy.
    chance = (np.bincount(value[~copies])[value[copies]] - 0.99) / len(counts)
    times = int(np.gcd.reduce(counts[ids[~copies] != NO_ID]))
    if (times < 2 and same.max() > unit.max()) or np.log(chance).sum() > np.log(1e-4):
        return None
    if schema.repeats_differ is None or (times < 2 and counts.max() > 2):
        raise cells.rows.error(
            positions(index)[copies.argmax()],
            schema.roles["unit"],
            f"repeats a unit with the very same numbers, as do {copies.sum():,} rows of its "
            "experiment. Add --repeats drop if they are copies, or --repeats sum if they are "
            "separate events",
        )
    return surplus(same, times) if times > 1 else copies


def of_rows(cells: Cells, index: Index) -> Array | None:
    """Without ids, only a table in which every row has its copy gives itself away."""
    arm, measures = cells.arm.codes[index], [cells.numbers[x][index] for x in cells.schema.measures]
    heads = [np.unique(values[:_HEAD]) for values in measures]
    varied = max(range(len(heads)), key=lambda k: len(heads[k]))
    if len(heads[varied]) <= FEWEST_DOUBLED:
        return _by_order(measures[varied], arm, *measures)
    times = 0
    for value in heads[varied][:FEWEST_DOUBLED]:
        if (times := math.gcd(times, np.count_nonzero(measures[varied] == value))) == 1:
            return None
    same = same_values(arm, *measures)
    times = int(np.gcd.reduce(np.bincount(same)))
    return surplus(same, times) if times <= MOST_COPIES else None


def _by_order(outcome: Floats, *others: Array) -> Array | None:
    """Few values repeat anyway, but not in order: the whole over again, or each row in turn."""
    count = len(outcome)
    for times, in_turn in itertools.product(range(MOST_COPIES, 1, -1), (False, True)):
        if count % times:
            continue
        copies = [
            x.reshape(-1, times).T if in_turn else x.reshape(times, -1) for x in (outcome, *others)
        ]
        parts = (x[:, :rows] for rows in (_HEAD, None) for x in copies)
        if all(x[1:].tobytes() == x[:-1].tobytes() for x in parts) and _is_irregular(copies[0][0]):
            return np.arange(count) % times > 0 if in_turn else np.arange(count) >= count // times
    return None


def _is_irregular(values: Floats) -> bool:
    """Whether values look drawn, and not sorted or typed in a pattern."""
    runs, written = np.diff(np.flatnonzero(np.diff(values))), values.tobytes()
    periodic = (written * 2).find(written, 1) < len(written)
    # Three events among 30 units fall in the same places again once in 4,000 times.
    telling = len(values) >= 30 and len(runs) >= 5
    return telling and runs.min() == 1 and len(set(runs)) > 2 and not periodic
