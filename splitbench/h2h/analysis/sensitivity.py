"""Whether the verdict would stand if doubtful figures were read the other way."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.protocol import Panel, Uplift
from splitbench.h2h.protocols.calls import quantile_of_rows
from splitbench.phrases import listing

#: A wild figure stands this many times its geo's ordinary range from what that day would suggest.
_WILD = 6.0
_MOST_WILD = 3


def leader(uplift: Uplift) -> int:
    """1 if the interval is above zero, −1 if it is below, and otherwise 0."""
    return (uplift.low > 0) - (uplift.high < 0)


def flips(
    uplift: Uplift,
    panel: Panel,
    rereadings: Mapping[str, Panel],
    check_wild: bool,
    estimate: Callable[[Panel], Uplift],
) -> Iterator[tuple[bool, str]]:
    """Yield a sentence for each reading that changes the result, after whether it voids it."""
    for words, other in rereadings.items():
        found = _attempt(estimate, other)
        if leader(found) != leader(uplift):
            yield (
                bool(leader(uplift)),
                f"The verdict depends on how absent rows are read: {_moves(uplift, found)} if the "
                f"{words}. Add the rows or the spend, or say which is right with --absent zero or "
                "--absent missing.",
            )
    cells, named = wild_figures(panel)
    if check_wild and named:
        found = _attempt(estimate, panel.transformed(lambda x: np.where(cells, np.nan, x)))
        if leader(found) != leader(uplift) or not found.low <= uplift.estimate <= found.high:
            yield (
                found.has_interval,
                f"The result rests on a figure far outside its geo's range ({named}): "
                f"{_moves(uplift, found)} without it. Correct it. If it is real, limit such days "
                "with --cap 5, or keep it whole with --cap inf.",
            )


def wild_figures(panel: Panel) -> tuple[Array, str]:
    """Return the geo-days that have a wild figure, and words that list those figures."""
    wild = [_wild_cells(values) for values in panel.compared]
    return np.any(wild, axis=0), listing(
        f"{values[geo, day]:,.10g} in {panel.geos[geo]} on {panel.dates[day]}"
        for values, marked in zip(panel.compared, wild, strict=True)
        for geo, day in np.argwhere(marked)
    )


def _attempt(estimate: Callable[[Panel], Uplift], panel: Panel) -> Uplift:
    try:
        return estimate(panel)
    except NotApplicable:
        return Uplift(np.nan)


def _moves(first: Uplift, second: Uplift) -> str:
    def written(uplift: Uplift) -> str:
        if not uplift.has_interval:
            return "no interval"
        return f"{uplift.estimate:+.1%} ({uplift.low:+.1%} to {uplift.high:+.1%})"

    return f"the uplift goes from {written(first)} to {written(second)}"


def _wild_cells(values: Floats) -> Array:
    """The few largest figures that neither their geo's other days nor that day's geos explain."""
    wild = np.zeros(values.shape, dtype=bool)
    sizes = np.where(values != 0, np.abs(values), np.nan)
    usual, high = (quantile_of_rows(sizes, share) for share in (0.5, 0.9))
    swing = np.fmax(quantile_of_rows((sizes / usual).T, 0.5).T, 1) if len(values) > 2 else 1.0
    excess = np.nan_to_num(sizes - usual * swing)
    excess[~(excess > np.maximum(_WILD * (high - usual), 2 * usual) * swing)] = 0
    largest = np.argsort(-excess, axis=None, kind="stable")[:_MOST_WILD]
    wild.flat[largest] = excess.flat[largest] > 0
    return wild
