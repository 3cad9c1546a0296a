"""Follow an entry from one name to another."""

from collections.abc import Sequence

from splitbench.regression.stored import StoredEntry


def renames(earlier: Sequence[StoredEntry], later: Sequence[StoredEntry]) -> dict[str, str]:
    """Return the new label of each earlier entry that goes by one.

    An entry whose label has gone is renamed if a new one lists that label in ``formerly``, or else
    if a registry has a new entry with the same steps and parameters and no other owner.
    """
    then, now = ({entry.label: entry for entry in each} for each in (earlier, later))
    new = [entry for entry in later if entry.label not in then]
    found: dict[str, str] = {}
    for follows in (_says_so, _is_alike):
        for old in earlier:
            heirs = [e.label for e in new if follows(e, old) and e.label not in found.values()]
            if heirs and old.label not in now:
                found.setdefault(old.label, heirs[0])
    return found


def _says_so(new: StoredEntry, old: StoredEntry) -> bool:
    return old.label in new.formerly


def _is_alike(new: StoredEntry, old: StoredEntry) -> bool:
    steps = [[(s.distribution, s.name, s.parameters) for s in each.steps] for each in (new, old)]
    listed = new.chosen_by == old.chosen_by == "registry"
    return listed and steps[0] == steps[1] and old.owner in (None, new.owner)
