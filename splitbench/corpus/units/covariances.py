"""The covariance between one arm's means on two metrics."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from splitbench.contract.arrays import Array
from splitbench.corpus.units.cells import Cells
from splitbench.corpus.units.index import positions
from splitbench.corpus.units.samples import Measured

Arms = Mapping[str | None, Measured]
Pairs = dict[tuple[Any, Any], float]


def between_metrics(
    by_metric: Mapping[str | None, Mapping[str, Measured | None]], cells: Cells
) -> dict[tuple[str, str | None, str | None], float]:
    """Return it by arm and pair of metrics, wherever the table lets it be known."""
    side_by_side = "metric" not in cells.schema.roles
    if len(by_metric) < 2 or not (side_by_side or cells.unit is not None):
        return {}
    found = {}
    for name in {name for arms in by_metric.values() for name in arms}:
        arms = {m: arm for m, own in by_metric.items() if (arm := own.get(name)) and arm.n > 1}
        if len(arms) > 1:
            known = _from_products(arms, cells) if cells.schema.sums else _from_residuals(arms)
            found.update({(name, a, b): value for (a, b), value in known.items()})
    return found


def _from_products(arms: Arms, cells: Cells) -> Pairs:
    sums, denominator = cells.schema.sums, cells.schema.denominator
    rows = next(iter(arms.values())).index

    def total(x: Any, y: Any) -> float:
        return float(np.nansum(cells.numbers[sums[x, y]][rows]))

    found = {}
    for (a, first), (b, second) in itertools.permutations(arms.items(), 2):
        if (a, b) not in sums:
            continue
        if denominator is None:
            product = total(a, b) - first.n * first.mean * second.mean
        else:
            product = total(a, b) + first.mean * second.mean * total(denominator, denominator)
            product -= first.mean * total(denominator, b) + second.mean * total(a, denominator)
            product /= float(first.whole.means[0, 1]) ** 2
        found[a, b] = product / (first.n * (first.n - 1))
    return found


def _from_residuals(arms: Arms) -> Pairs:
    """Match units across metrics, by id or by row, and multiply their residuals."""
    who: list[Array] = []
    parts = []
    for arm in arms.values():
        assert arm.units is not None
        units, (outcome, *denominator) = arm.units
        who.append(positions(units))
        residual = outcome - arm.mean * (denominator[0] if denominator else 1.0)
        size = arm.whole.means[0, 1] if denominator else 1.0
        parts.append(residual / (size * math.sqrt(arm.n * (arm.n - 1))))
    if all(np.array_equal(who[0], other) for other in who[1:]):
        table = np.array(parts)
    else:
        everyone = np.unique(np.concatenate(who))
        table = np.zeros((len(parts), len(everyone)))
        for row, own, part in zip(table, who, parts, strict=True):
            row[everyone.searchsorted(own)] = part
    matrix = table @ table.T
    return {
        (a, b): float(matrix[i, j]) for (i, a), (j, b) in itertools.permutations(enumerate(arms), 2)
    }
