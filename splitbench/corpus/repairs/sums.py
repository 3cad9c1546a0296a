"""Totals under any name: rows that equal the sum of a group of others."""

import functools
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.corpus import choices
from splitbench.corpus.forms import is_count
from splitbench.corpus.repairs.totals import hinted_rows, rows_of
from splitbench.corpus.rounding import resolution
from splitbench.corpus.sheet import BY_HAND, Sheet

#: Sums that miss by up to this many times the rounding show how often chance alone would match.
_NEAR = 10
#: A sum that rounding blurs by more than this share proves nothing.
_BLUR = 0.02
#: Arms within this share of a sum may be so by plan.
_DESIGNED = 0.05
#: A total that is written with fewer digits than its parts misses by up to this share.
_COARSE = 0.01
_MOST_PAIRINGS = 200_000

#: Rows that may be totals, and a function that sums any column over what each would total.
Proposal = tuple[Integers, Callable[[Floats], Floats]]
#: Makes a proposal, given the rows' sizes.
Grouping = Callable[[Floats], Proposal]


@attrs.frozen(eq=False, slots=False)
class _Additive:
    """A quantity that adds up over rows: a formula of columns, each with its rounding's step."""

    formula: Callable[..., Floats]
    columns: tuple[tuple[Floats, float], ...]

    @property
    def is_count(self) -> bool:
        return not self.columns[0][1]

    @functools.cached_property
    def values(self) -> Floats:
        return _finite(self.formula(*(own for own, _ in self.columns)))

    @functools.cached_property
    def blur(self) -> Floats:
        """The variance that rounding leaves in each value."""
        inputs, blur = [own for own, _ in self.columns], (1e-7 * self.values) ** 2
        for k, (own, step) in enumerate(self.columns):
            if step:
                moved = self.formula(*inputs[:k], own + step / 2, *inputs[k + 1 :])
                blur += _finite(moved - self.values) ** 2
        return blur

    def miss(self, proposal: Proposal) -> tuple[Floats, Floats]:
        """Return how far each row is from its sum, in tolerances; and the tolerance."""
        rows, total = proposal
        tolerance = np.sqrt(self.blur[rows]) + 2 * np.sqrt(np.abs(total(self.blur)))
        return np.abs(self.values[rows] - total(self.values)) / (tolerance + 1e-300), tolerance


#: Returns each way in which results may add up, as quantities that must all do so.
Results = Callable[[], list[list[_Additive]]]


def _finite(values: Floats) -> Floats:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0.0)


def drop_sums(sheet: Sheet) -> None:
    """Leave out the rows whose size and result both equal those of a group of other rows."""
    # A grand total matches only once the subtotals are gone.
    while len(sheet.rows) > 2 and (sums := _sums(sheet)).any() and not sums.all():
        sheet.drop(sums, "it equals the sum of other rows")


def _sums(sheet: Sheet) -> Array:
    count = len(sheet.rows)
    hinted = hinted_rows(sheet) if count <= BY_HAND else np.zeros(count, dtype=bool)
    for labels in filter(None, map(sheet.labels, ("experiment", "arm"))):
        hinted |= (labels.codes < 0) & (len(labels.names) > 0)
    found = np.zeros(count, dtype=bool)
    groupings = list(_groupings(sheet, hinted))
    for size, results in _quantities(sheet):
        runs = _runs(sheet, size) if sheet.roles.shape != "arms" and count <= BY_HAND else []
        grouped = ((1, propose(size.values)) for propose in groupings)
        for least, proposal in (*grouped, *((2, run) for run in runs)):
            if len(proposal[0]):
                found[_matches(sheet, proposal, size, results, hinted, least)] = True
                if least == 1:
                    found[_coarse_matches(sheet, proposal, size, results)] = True
    return found


def _matches(
    sheet: Sheet, proposal: Proposal, size: _Additive, results: Results, hinted: Array, least: int
) -> Integers:
    """Return the proposed rows that equal their sums, if too few others come near for chance."""
    (rows, total), (miss, tolerance) = proposal, size.miss(proposal)
    own = size.values[rows]
    sharp = (tolerance < _BLUR * own) | (hinted[rows] & (own > 0))
    if not (sized := sharp & (miss <= 1)).any():
        return rows[:0]
    # Arms of planned sizes, such as 2,000 beside 1,000 twice, add up by design.
    by_plan = _DESIGNED * own * (sheet.roles.shape == "arms")
    designed = size.is_count & (np.abs(own - total(size.values)) <= by_plan)
    parts = total(np.ones(len(hinted)))
    equal = total(size.values**2) * parts == own**2
    found = np.zeros(len(rows), dtype=bool)
    for result in results():
        misses = np.maximum.reduce([miss, *(each.miss(proposal)[0] for each in result)])
        exact, near = sharp & (misses <= 1), sharp & ((misses <= _NEAR) | designed)
        chance = exact.sum() < max(0.8 * len(set(rows[near])), least + equal[exact].all())
        found |= exact & (hinted[rows] | (not chance))
    # Counts that fell at random do not add up to the unit, whatever was done with the results.
    counted = sized & designed & ~equal & (own % 10 > 0) & (least == 1)
    if counted.sum() >= 0.8 * designed.sum():
        found |= counted & (hinted[rows] | (parts > 5) | (counted.sum() > 2))
    matched: Integers = rows[found]
    return matched


def _coarse_matches(
    sheet: Sheet, proposal: Proposal, size: _Additive, results: Results
) -> Integers:
    """Return the rows that are nearly the sum of several, if no other row is even of that size."""
    rows, total = proposal

    def share(each: _Additive) -> Floats:
        return np.abs(each.values[rows] - total(each.values)) / total(np.abs(each.values))

    if not (close := (off := share(size)) < _COARSE).any():
        return rows[:0]
    own, parts = size.values[rows], total(np.ones(len(size.values)))
    close &= parts > (5 if sheet.roles.shape == "arms" else 2)
    # Parts that are coarse themselves, or all equal, add up by chance.
    close &= (size.miss(proposal)[1] < _COARSE * own) & (
        total(size.values**2) * parts > own**2 * 1.03
    )
    close &= np.any([np.all([share(x) < _COARSE for x in way], axis=0) for way in results()], 0)
    matched: Integers = rows[close]
    return matched if len(matched) >= 0.8 * (off < _NEAR * _COARSE).sum() else rows[:0]


def _quantities(sheet: Sheet) -> Iterator[tuple[_Additive, Results]]:
    """Yield each measure of a row's size, with the ways in which results add up beside it."""

    @functools.cache
    def column(role: str) -> tuple[Floats, float]:
        values = sheet.numbers(role)
        return values, 0.0 if is_count(role) else resolution(values)

    def additive(formula: Callable[..., Floats], *roles: str) -> _Additive:
        return _Additive(formula, tuple(map(column, roles)))

    def of_arms() -> list[list[_Additive]]:
        sides = [""] if "n" in sheet.roles else ["_control", "_treatment"]
        if f"successes{sides[0]}" in sheet.roles:
            return [[additive(np.positive, f"successes{side}") for side in sides]]
        if "sum" in sheet.roles:
            return [[additive(np.positive, "sum")]]
        return [
            [additive(np.multiply, f"n{side}", f"mean{side}") for side in sides],
            [additive(np.positive, f"mean{side}") for side in sides],
        ]

    if sheet.roles.shape != "tests":
        size = sheet.first_of("n", "n_treatment") or ""
        yield additive(np.positive, size), functools.cache(of_arms)
        return
    errors = sheet.roles.required[:0:-1]
    power = 1 if errors == ("variance",) else 2

    def spread(high: Floats, low: Floats | None = None) -> Floats:
        return high if low is None else high - low

    def summed() -> list[list[_Additive]]:
        return [[additive(np.positive, "estimate")]]

    def weighted() -> list[list[_Additive]]:
        return [[additive(np.multiply, "n_treatment", "estimate")]]

    def pooled() -> list[list[_Additive]]:
        return [[additive(lambda x, *e: x / spread(*e) ** power, "estimate", *errors)]]

    yield additive(spread, *errors), summed
    if "n_treatment" in sheet.roles:
        yield additive(np.positive, "n_treatment"), weighted
    if len(sheet.rows) <= BY_HAND:
        yield additive(lambda *e: spread(*e) ** (2 if power == 2 else 0.5), *errors), summed
        yield additive(lambda *e: spread(*e) ** -power, *errors), pooled


def _groupings(sheet: Sheet, hinted: Array) -> Iterator[Grouping]:
    """Propose each row as the total of the rest of its group, and odd rows as other groups'."""
    board, everyone = sheet.cells(segments=False), np.ones(len(hinted), dtype=bool)
    yield _inside(board, everyone)
    if sheet.roles.shape == "tests" and len(hinted) <= BY_HAND:
        yield _average(board)
    if sheet.extra.by:
        yield _inside(sheet.cells(), everyone)
    arm = sheet.labels("arm")
    described = [*sheet.spare_labels().values(), *(sheet.rows.labels(c) for c in sheet.extra.names)]
    if "experiment" in sheet.roles or arm is not None:
        cell, treated = sheet.cells("experiment"), everyone
        if arm is not None and sheet.roles.shape == "arms" and len(arm.names) <= BY_HAND:
            ranks = choices.control_ranks(arm.names.tolist(), sheet.options)
            treated = ~rows_of(arm, np.isfinite(ranks))
        yield _inside(cell, treated)
        if len(hinted) <= BY_HAND:
            yield _outside(cell, board, hinted)
            if not treated.all():
                yield _inside(choices.combine(cell, treated.view(np.int8)), treated)
            if arm is not None:
                yield _inside(sheet.cells("arm"), everyone)
                series = sheet.cells("experiment", "arm")
                if series.max() + 1 < len(series):  # each arm has a row for each day or slice
                    yield _inside(series, everyone)
                    for labels in filter(None, [sheet.labels("date"), *described]):
                        yield _inside(choices.combine(cell, labels.codes), treated)
    for labels in described if len(hinted) <= BY_HAND else ():
        if 1 < len(labels.names) <= 0.6 * len(labels):
            by_arm = arm.codes if arm is not None and sheet.roles.shape == "arms" else None
            within = choices.combine(board, by_arm)
            cell = choices.combine(within, labels.codes)
            yield _inside(cell, everyone)
            yield _outside(cell, within, (labels.codes < 0) | (np.bincount(cell)[cell] == 1))


def _inside(cell: Integers, eligible: Array) -> Grouping:
    def propose(size: Floats) -> Proposal:
        if not cell.any():
            rows = np.flatnonzero((size > 0.45 * size.sum()) & eligible)
        else:
            rows = np.flatnonzero((size > (0.45 * np.bincount(cell, size))[cell]) & eligible)
            rows = rows[np.bincount(cell)[cell[rows]] > 2] if len(rows) else rows
        return rows, lambda values: np.bincount(cell, values)[cell[rows]] - values[rows]

    return propose


def _average(board: Integers) -> Grouping:
    """Propose each board's first and last rows as the mean of its others."""
    rows = choices.edges(board)
    others = np.bincount(board)[board[rows]] - 1
    rows, others = rows[others > 2], others[others > 2]

    def mean(values: Floats) -> Floats:
        means: Floats = (np.bincount(board, values)[board[rows]] - values[rows]) / others
        return means

    return lambda _size: (rows, mean)


def _outside(cell: Integers, board: Integers, odd: Array) -> Grouping:
    rows = np.flatnonzero(odd)
    groups = np.flatnonzero(np.bincount(cell, ~odd) > 1)
    rows = rows if len(rows) * len(groups) <= _MOST_PAIRINGS else rows[:0]
    row, group = np.nonzero(board[rows, None] == board[choices.first_of_each(cell)[groups]])

    def total(values: Floats) -> Floats:
        return np.bincount(cell, values * ~odd).astype(float)[groups[group]]

    return lambda _size: (rows[row], total)


def _runs(sheet: Sheet, size: _Additive) -> Iterator[Proposal]:
    """Propose each row as the total of the run of rows just above it, and just below it."""
    order = np.argsort(sheet.cells(segments=False), kind="stable")

    def upwards(order: Integers) -> Proposal:
        before = np.append(0, np.cumsum(size.values[order]))
        middles = (before[1:] + before[:-1]) / 2
        start = middles.searchsorted(before[:-1] - size.values[order])
        stop = np.flatnonzero(np.arange(len(order)) - start > 1)

        def total(values: Floats) -> Floats:
            running = np.append(0, np.cumsum(values[order]))
            sums: Floats = running[stop] - running[start[stop]]
            return sums

        return order[stop], total

    yield from map(upwards, (order, order[::-1]))
