"""Cut today's corpus down to the tests that a record holds."""

import math
from collections.abc import Iterator, Mapping

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.phrases import counted, listing
from splitbench.ranking.groups import GroupName, Prepared
from splitbench.regression.matching import PATHS, as_recorded, fingerprint, match
from splitbench.regression.stored import StoredCorpus

SHOWN = 5


@attrs.frozen(eq=False, kw_only=True)
class Selection:
    """The recorded tests, ready to be scored and split as they were.

    Attributes
    ----------
    intact
        For each group, which of its tests belong to no restated experiment.
    restated
        The experiments that are changed or missing, each with what differs.
    """

    prepared: Prepared
    intact: Mapping[GroupName, Array]
    restated: tuple[str, ...]
    new_experiments: int
    notes: tuple[str, ...]


def select(stored: StoredCorpus, prepared: Prepared, restated_share: float) -> Selection:
    """Find the recorded tests, of whose experiments ``restated_share`` may differ today."""
    today, recorded = prepared.groups, {group.name: group.tests for group in stored.groups}
    refusal = f"{prepared.corpus.name} is not the corpus that was recorded."
    advice = "Restore the data, or record again to accept them as they are."
    if absent := [name for name in recorded if name not in today]:
        lacks, has = (listing(map(spelled, each), SHOWN) for each in (absent, today))
        raise InputError(f"{refusal} The record has {lacks}, where the corpus has {has}. {advice}")
    matches = {
        name: match(tests, fingerprint(today[name], PATHS in tests))
        for name, tests in recorded.items()
    }
    new = len(pd.unique(np.concatenate([found.new for found in matches.values()])))
    changed = {k: what for found in matches.values() for k, what in found.changed.items()}
    missing = [name for found in matches.values() for name in found.missing if name not in changed]
    named, intact = (
        "experiment" in stored.groups[0].tests,
        {k: m.intact for k, m in matches.items()},
    )
    total = sum(len(tests["key"]) for tests in recorded.values())
    if not named:
        new = max(new - len(missing), 0)
    elif changed or missing:
        missing = list(dict.fromkeys(missing))
        total = len(pd.unique(np.concatenate([t["experiment_key"] for t in recorded.values()])))
        intact = {
            name: ~pd.Index(tests["experiment"]).isin([*changed, *missing])
            for name, tests in recorded.items()
        }
    restated = [f"{name} ({what})" for name, what in sorted(changed.items())]
    restated += [f"{name} (missing)" for name in sorted(missing)]
    if len(restated) > restated_share * total + 1e-9 or not all(map(np.any, intact.values())):
        if 2 * len(restated) < total:
            needed = math.ceil(1000 * len(restated) / total) / 10
            advice += f" --restated {needed:g}% would leave them out."
        raise InputError(" ".join([refusal, *_differences(changed, missing, named), advice]))
    added = listing((spelled(name) for name in today if name not in recorded), SHOWN)
    return Selection(
        prepared=attrs.evolve(
            prepared,
            groups={k: as_recorded(today[k], recorded[k], found) for k, found in matches.items()},
            splittings={group.name: group.splitting for group in stored.groups},
        ),
        intact=intact,
        restated=tuple(restated),
        new_experiments=new,
        notes=(f"Not in the record, and so not checked: {added}.",) * (len(today) > len(recorded)),
    )


def _differences(changed: Mapping[str, str], missing: list[str], named: bool) -> Iterator[str]:
    if changed:
        details = (f"{name} ({what})" for name, what in sorted(changed.items()))
        yield f"{counted(len(changed), 'experiment')} changed: {listing(details, SHOWN)}."
    names = listing(sorted(set(missing)), SHOWN)
    if missing and named:
        yield f"It lacks {counted(len(missing), 'experiment')}: {names}."
    elif missing:
        yield f"{counted(len(missing), 'test')} without ids changed or went missing: {names}."


def spelled(name: GroupName) -> str:
    metric = "an unnamed metric" if name[0] is None else f"the metric {name[0]}"
    return metric if name[1] is None else f"{metric} in {name[1]}"
