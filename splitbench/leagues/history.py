"""How a board's standings moved from record to record."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.leagues.pairing import Paired
from splitbench.leagues.results import Place, Snapshot
from splitbench.regression.matching import experiments_in


def snapshots(sheets: Sequence[Paired], baseline: str) -> Iterator[Snapshot]:
    """Yield the standings as each record arrived, on the experiments that the entries then shared.

    Each entry counts in its latest version so far. One that no later or current record holds has
    left the league.
    """
    latest = sheets[-1].sheet
    last_held = {
        label: number if each.sheet.member.past else len(sheets)
        for number, each in enumerate(sheets)
        for label in each.sheet.board.scores
    }
    held = {each: (each.index >= 0).tobytes() for each in sheets}
    masks = {key: np.frombuffer(key, dtype=bool) for key in held.values()}
    better = latest.function.better

    def size(performance: float) -> float:
        """What is least for the best entry."""
        return {"lower": performance, "higher": -performance, "zero": abs(performance)}[better]

    @functools.cache
    def shared(keys: frozenset[bytes]) -> tuple[Integers, Floats, int]:
        rows = np.flatnonzero(np.logical_and.reduce([masks[key] for key in keys]))
        weight = latest.board.weight[rows]
        return (
            rows,
            weight / weight.sum(),
            experiments_in(latest.group.tests, latest.board.test[rows]),
        )

    @functools.cache
    def performance(source: Paired, label: str, keys: frozenset[bytes]) -> float:
        rows, weight, _ = shared(keys)
        return float(source.scores(label, rows) @ weight)

    sources: dict[str, Paired] = {}
    for number, each in enumerate(sheets):
        sources |= dict.fromkeys(each.sheet.board.scores, each)
        sources = {label: source for label, source in sources.items() if last_held[label] >= number}
        keys = frozenset(held[source] for source in sources.values())
        if not shared(keys)[2]:
            continue
        found = {label: performance(source, label, keys) for label, source in sources.items()}
        base, places = found.get(baseline), list[Place]()
        for count, label in enumerate(sorted(found, key=lambda k: (size(found[k]), k)), 1):
            tied = places and size(places[-1].performance) == size(found[label])
            gap = None if base is None else found[label] - base
            relative = (found[label] - base) / abs(base) if base else None
            rank = places[-1].rank if tied else count
            places.append(Place(label, rank, found[label], gap, relative))
        yield Snapshot(each.sheet.member.name, shared(keys)[2], tuple(places))
