"""Which of the plan's competitors some rows belong to."""

import attrs
import numpy as np

from splitbench.contract.errors import InputError
from splitbench.h2h.analysis.parts import Part
from splitbench.h2h.panels.spellings import bare_key, find_places
from splitbench.h2h.planning.plan import Plan
from splitbench.phrases import listing

#: A name that the plan does not know is A or B if this much of its outcome is on that side's days.
_CLEAR_SIDE = 0.75


def _side_by_schedule(plan: Plan, part: Part) -> int | None:
    volume = np.abs(np.nan_to_num(part.grids.get("spend", part.grids["outcome"])))
    active = volume.any(axis=1)
    if not active.any():
        return None
    # Every geo has one vote, since the largest alone can match another plan by chance.
    shares, to_b = volume[active] / volume[active].sum(axis=1, keepdims=True), plan.to_b[active]
    spell = to_b.size // (np.diff(to_b).sum() + len(to_b))
    for late in range(min(3, spell // 3) + 1):  # conversions may follow the schedule by some days
        on_b = (shares * to_b[:, np.maximum(np.arange(plan.days) - late, 0)]).sum(axis=1).mean()
        if max(on_b, 1 - on_b) >= _CLEAR_SIDE:
            return int(on_b > 0.5)
    return None


def by_vendor(plan: Plan, parts: list[Part]) -> list[Part]:
    """Several unnamed tables are the competitors' own if each keeps to one side of the plan."""
    sides = [_side_by_schedule(plan, part) for part in parts]
    if set(sides) != {0, 1}:
        return []
    pairs = zip(parts, sides, strict=True)
    return [attrs.evolve(part, name=plan.competitors[side or 0]) for part, side in pairs]


def by_side(
    plan: Plan, parts: list[Part], notes: list[str]
) -> tuple[tuple[list[Part], list[Part]], tuple[str, str]]:
    def planned(name: str) -> int:
        return find_places([name], [[each] for each in plan.competitors])[0]

    sides: tuple[list[Part], list[Part]] = ([], [])
    for part in parts:
        by_name = planned(part.name or "")
        if (side := by_name if by_name >= 0 else _side_by_schedule(plan, part)) is None:
            raise InputError(
                f"Cannot tell whether {repr(part.name) if part.name else 'a table of results'} is "
                f"{' or '.join(plan.competitors)}: its rows follow neither's schedule. Check that "
                "this is the plan that was run, and use the plan's names."
            )
        sides[side].append(part)
    names = list(plan.competitors)
    for side, theirs in enumerate(sides):
        found = sorted({bare_key(p.name): p.name for p in theirs if p.name}.values())
        if not theirs:
            raise InputError(f"The results have no row of {names[side]}. Give both competitors'.")
        if len(found) > 1:
            raise InputError(
                f"{listing(found)} all have rows on the days of {names[side]}, and a test has two "
                "competitors. Use one name for each, or choose rows with --where."
            )
        if found and planned(found[0]) < 0:
            notes.append(f"{found[0]} followed the schedule of {names[side]}.")
            names[side] = found[0]
    return sides, (names[0], names[1])
