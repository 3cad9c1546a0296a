"""Recognise the recorded tests in today's corpus.

A fingerprint is a test's own numbers, compared with a tolerance. A hash of rounded numbers would
sooner or later meet one on the edge between two roundings.
"""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Integers, Keys
from splitbench.corpus.choices import combine
from splitbench.corpus.tests import Tests, run_starts
from splitbench.storage import keys

#: Numbers that differ by less than this share of their size are the same. It allows for a file
#: that keeps seven digits. An estimate's size includes its standard error.
TOLERANCE = 1e-6

_NUMBERS = (
    "estimate",
    "variance",
    "weight",
    "control_variance",
    "n_control",
    "n_treatment",
    "successes_control",
    "successes_treatment",
    "per_success",
)
_BY_METRIC = ("covariance", "control_covariance")
_NAMES = {"experiment": "experiment_id", "arm": "arm", "control": "control"}
_IDENTITY = ("experiment_key", "key", *_NAMES)
_COLUMNS = (*_IDENTITY, *_NUMBERS, "turns")
PATHS = "checksums:snapshots"

Fingerprint = Mapping[str, Array]


def fingerprint(tests: Tests, paths: bool = False) -> dict[str, Array]:
    """Return all that the tests' scores depend on: with ``paths``, their earlier snapshots too."""
    columns = {name: getattr(tests, _NAMES.get(name, name)) for name in _COLUMNS}
    if paths:
        columns[PATHS] = _path_checksums(tests)
    for field in (*_BY_METRIC, "checksums"):
        columns |= {f"{field}:{k}": values for k, values in sorted(getattr(tests, field).items())}
    for name, values in sorted(tests.context.items()):
        as_text = values.dtype.kind not in "biuf"
        columns[f"context:{name}"] = values.astype(str if as_text else float)
    return {
        name: values.astype(object) if values.dtype.kind == "U" else values
        for name, values in columns.items()
        if values is not None
    }


def _path_checksums(tests: Tests) -> Array:
    """A positive number that moves with each earlier snapshot's z-score and share of the sample."""
    if (looks := tests.snapshots()) is None:
        return np.zeros(len(tests))
    last, share = looks.progress()
    parts = (1 + share) * np.exp(np.arcsinh(looks.estimate / looks.std_error) / 4)
    return np.bincount(looks.test, np.where(last > np.arange(len(last)), parts, 0), len(tests))


def in_stored_order(tests: Tests) -> Tests:
    """Sort by identity, so that a record does not depend on the order of rows."""
    order = np.argsort(tests.experiment_key)
    same = np.diff(tests.experiment_key[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        ties = tests.take(order[tied])
        within = [ties.key] if ties.experiment_id is not None else _content(fingerprint(ties))
        order[tied] = order[tied][np.lexsort((*within, ties.experiment_key))]
    return _arranged(tests, order)


def _content(columns: Fingerprint) -> list[Keys]:
    """Sort keys that tie only for tests which are alike to the last bit."""
    return [
        keys.text_keys(values) if values.dtype == object else values.view(np.uint64)
        for values in columns.values()
    ]


def _arranged(tests: Tests, order: Integers) -> Tests:
    taken = tests.take(order)
    lengths = np.diff(taken.starts, append=len(taken))
    return attrs.evolve(taken, experiment=np.repeat(np.arange(len(lengths)), lengths))


def pair_up(wanted: Keys | Integers, among: Keys | Integers) -> Integers:
    """Return where each of ``wanted`` is in ``among``, or −1. Equal values pair off in order."""
    found = np.full(len(wanted), -1)
    if len(among):
        ours, theirs = _stable_order(wanted), _stable_order(among)
        values, pool = wanted[ours], among[theirs]
        starts = run_starts(values)
        repeat = np.arange(len(values)) - np.repeat(starts, np.diff(starts, append=len(values)))
        place = np.searchsorted(pool, values) + repeat
        present = (place < len(pool)) & (pool.take(place, mode="clip") == values)
        found[ours[present]] = theirs[place[present]]
    return found


def _stable_order(values: Keys | Integers) -> Integers:
    """A stable argsort. NumPy's own is several times as slow as two that are not."""
    order = np.argsort(values)
    runs = run_starts(values[order])
    if len(runs) == len(values):
        return order
    offset = np.repeat(runs, np.diff(runs, append=len(values))) * len(values)
    return np.sort(offset + order) - offset


@attrs.frozen(eq=False, kw_only=True)
class Match:
    """How one recorded group stands in today's corpus.

    Attributes
    ----------
    index, intact
        Each one's row today, or −1; and whether its experiment is neither changed nor missing.
    changed
        What is different, by experiment.
    missing
        Recorded experiments that are not there. Without ids, a changed test is missing too.
    new
        The keys of experiments that the record does not hold.
    """

    index: Integers
    intact: Array
    changed: Mapping[str, str]
    missing: tuple[str, ...]
    new: Keys


def match(recorded: Fingerprint, today: Fingerprint) -> Match:
    """Find each recorded test among today's."""
    shared = [name for name in recorded if name in today and name not in _IDENTITY]
    index = pair_up(recorded["key"], today["key"])
    differs = _first_difference(recorded, today, shared, index)
    if "experiment" not in recorded:
        index[differs >= 0] = -1
        _pair_by_value(recorded, today, shared, index)
        differs[:] = -1
    spare = _unused(index, len(today["key"]))
    changed: dict[str, str] = {}
    missing: tuple[str, ...]
    if "experiment" in recorded:
        names, experiments = recorded["experiment"], recorded["experiment_key"]
        lost = np.flatnonzero(index < 0)
        remains = _among(experiments[lost], today["experiment_key"])
        added = _among(today["experiment_key"][spare], experiments)
        changed |= dict.fromkeys(names[lost[remains]], "its arms")
        changed |= {today["experiment"][row]: "its arms" for row in spare[added]}
        changed |= {names[row]: shared[differs[row]] for row in np.flatnonzero(differs >= 0)}
        missing, spare = tuple(dict.fromkeys(names[lost[~remains]])), spare[~added]
        new = today["experiment_key"][spare]
    else:
        missing = tuple(map(_by_value, recorded["estimate"][index < 0].tolist()))
        # Alike tests share a key, and each is an experiment.
        new = keys.mix(today["key"][spare], spare.astype(np.uint64))
    intact = index >= 0
    if changed:
        intact &= ~pd.Index(recorded["experiment"]).isin(list(changed))
    return Match(index=index, intact=intact, changed=changed, missing=missing, new=new)


def _among(values: Keys, pool: Keys) -> Array:
    """Hash the values, which are few, and never the whole pool."""
    return np.isin(values, pool[pd.Index(pool).isin(values)] if len(values) else values)


def _unused(index: Integers, count: int) -> Integers:
    return np.flatnonzero(np.bincount(index[index >= 0], minlength=count) == 0)


def _slack(columns: Fingerprint, name: str) -> Array:
    noise: Array | float = 0.0
    if name == "estimate":
        noise = np.sqrt(columns["variance"])
    elif name.partition(":")[0] in _BY_METRIC:
        noise = 1e-6 * columns["variance"]  # a covariance of zero comes out as rounding
    slack: Array = TOLERANCE * (np.abs(columns[name]) + noise)
    return slack


def _first_difference(
    recorded: Fingerprint, today: Fingerprint, names: list[str], index: Integers
) -> Integers:
    """For each paired test, which of ``names`` is the first to differ, or −1."""
    first = np.full(len(index), -1)
    for number, name in reversed(list(enumerate(names))):
        then, now = recorded[name], today[name][index]
        same = then == now
        if then.dtype != object and now.dtype != object and not same.all():
            with np.errstate(invalid="ignore"):
                same |= np.abs(now - then) <= _slack(recorded, name)
            same |= np.isnan(then) & np.isnan(now)
        first[~same & (index >= 0)] = number
    return first


def _pair_by_value(
    recorded: Fingerprint, today: Fingerprint, names: list[str], index: Integers
) -> None:
    """Pair tests without ids whose keys misled: keys can coincide, and rounding can change one."""
    lost, spare = np.flatnonzero(index < 0), _unused(index, len(today["key"]))
    if not (len(lost) and len(spare)):
        return
    lost = lost[np.argsort(recorded["estimate"][lost])]
    spare = spare[np.argsort(today["estimate"][spare])]
    pooled = {name: np.concatenate([recorded[name][lost], today[name][spare]]) for name in names}
    codes = combine(*(_clusters(pooled, name) for name in names))
    found = pair_up(codes[: len(lost)], codes[len(lost) :])
    index[lost] = np.where(found >= 0, spare[found], -1)
    index[_first_difference(recorded, today, names, index) >= 0] = -1


def _clusters(columns: Fingerprint, name: str) -> Integers:
    """Number the values so that two which differ by rounding always share a number."""
    values = columns[name]
    codes: Integers = pd.factorize(values)[0] + 1
    if values.dtype != object:
        order = np.flatnonzero(np.isfinite(values))
        order = order[np.argsort(values[order])]
        apart = np.diff(values[order], prepend=-np.inf) > _slack(columns, name)[order]
        codes[order] = len(values) + np.cumsum(apart)
    return codes


def experiment_starts(tests: Fingerprint, rows: Integers) -> Integers:
    """Return where each experiment begins among these rows. Without ids, each test is one."""
    named = "experiment" in tests
    return run_starts(tests["experiment_key"][rows]) if named else np.arange(len(rows))


def experiments_in(tests: Fingerprint, rows: Integers) -> int:
    return len(experiment_starts(tests, rows))


class _RecordedTests(Tests):
    def experiment_label(self, index: int) -> str:
        """A record does not hold the rows of its table, so a test without an id goes by value."""
        named = self.experiment_id is not None
        return super().experiment_label(index) if named else _by_value(self.estimate[index])


def _by_value(estimate: float) -> str:
    return f"estimate {estimate:.6g}"


def tests_of(recorded: Fingerprint) -> Tests:
    """Return the tests as far as a record holds them."""
    return _RecordedTests(**_fields(recorded), context=_prefixed(recorded, "context"))


def _prefixed(recorded: Fingerprint, field: str) -> dict[str, Array]:
    return {k.partition(":")[2]: v for k, v in recorded.items() if k.startswith(f"{field}:")}


def _fields(recorded: Fingerprint) -> dict[str, Any]:
    fields: dict[str, Any] = {name: recorded.get(name) for name in (*_IDENTITY[:2], *_NUMBERS)}
    fields |= {field: recorded[name] for name, field in _NAMES.items() if name in recorded}
    fields |= {field: _prefixed(recorded, field) for field in _BY_METRIC}
    count = len(recorded["key"])
    starts = experiment_starts(recorded, np.arange(count))
    fields["experiment"] = np.repeat(np.arange(len(starts)), np.diff(starts, append=count))
    return fields | ({"turns": recorded["turns"]} if "turns" in recorded else {})


def as_recorded(today: Tests, recorded: Fingerprint, found: Match) -> Tests:
    """Put back the recorded numbers and keys, so that only the code can have moved a score.

    Another test lends what a record does not hold to one that is missing. So a fit sees what it saw
    then, although restated experiments are not compared.
    """
    fields, restated = _fields(recorded), ~found.intact
    # What the record holds is not worth gathering, so one cheap column stands in for it.
    unwanted: dict[str, Any] = dict.fromkeys(fields, np.zeros(len(today), dtype=bool))
    tests = attrs.evolve(today, **unwanted).take(found.index)
    context = dict(tests.context)
    for name in (
        name for name in tests.context if f"context:{name}" in recorded and restated.any()
    ):
        then = recorded[f"context:{name}"]
        context[name] = np.where(restated, then, context[name].astype(then.dtype))
    return attrs.evolve(tests, **fields, context=context)
