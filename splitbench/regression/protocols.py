"""Record a registry's head-to-head protocols by their errors in replays, and check them."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from splitbench import h2h
from splitbench.contract.errors import InputError, PluginError
from splitbench.contract.protocol import Protocol
from splitbench.corpus.options import DEMO
from splitbench.loading.discovery import Catalog
from splitbench.policy import FEWEST_FOR_A_VERDICT, IntervalPolicy
from splitbench.regression.comparison import Criteria, compare
from splitbench.regression.lineup import edits
from splitbench.regression.margins import Margins
from splitbench.regression.matching import TOLERANCE
from splitbench.regression.outcomes import Change, CheckedBoard, RecordedBoard
from splitbench.regression.renames import renames
from splitbench.regression.stored import Step, StoredEntry, StoredProtocol, StoredReplays
from splitbench.runs.registry import Entry, Registry
from splitbench.runs.resolver import MissingPlugin, resolve_entry
from splitbench.scoring.scores import Scores

#: The name of their boards.
ERROR = "absolute-error"
_ADVICE = "Restore it, or record all protocols again."


@attrs.frozen(eq=False)
class _Listed:
    """A registry's protocols: those that resolve, and why each other does not."""

    entries: Mapping[str, StoredEntry]
    plugins: Mapping[str, Protocol]
    missing: Mapping[str, tuple[Entry, str]]

    @classmethod
    def of(cls, registry: Registry, catalog: Catalog) -> "_Listed":
        entries, plugins, missing = {}, {}, {}
        for entry in registry.protocols:
            try:
                label, (plugin,) = resolve_entry(catalog, Protocol, entry)
            except MissingPlugin as error:
                missing[entry.label] = entry, f"cannot be run: {error}"
                continue
            if label in entries:
                raise InputError(f"Two protocols are called {label}. Rename one.")
            plugins[label] = plugin
            entries[label] = StoredEntry.of(label, entry, (Step.of(plugin),), "registry")
        return cls(entries, plugins, missing)

    def recorded(self, stored: StoredReplays | None) -> dict[str, StoredProtocol]:
        """The recorded protocols, by the names that they have today."""
        protocols = stored.protocols if stored else ()
        renamed = renames([each.entry for each in protocols], list(self.entries.values()))
        return {renamed.get(each.entry.label, each.entry.label): each for each in protocols}


@attrs.frozen(eq=False)
class _Replayer:
    """A history, and the options of ``h2h.compare`` under which every protocol is replayed."""

    history: Any
    options: Mapping[str, Any]

    @classmethod
    def of(cls, registry: Registry, stored: StoredReplays | None) -> "_Replayer":
        """Read the registry's history: all of it, or else the days that were recorded."""
        table = registry.replays
        assert registry.path is not None
        source = DEMO if table.history == DEMO else registry.path.parent / table.history
        before = np.datetime64(stored.last_day) + np.timedelta64(1, "D") if stored else None
        history = h2h.read_history(source, before=before, columns=table.columns, where=table.where)
        options = {k: getattr(table, k) for k in ("days", "lag", "replays", "seed")}
        replayer = cls(history, stored.options if stored else options)
        if stored and not np.allclose(replayer.checksum, stored.checksum, rtol=TOLERANCE, atol=0):
            raise InputError(f"{table.history} is not the history that was recorded. {_ADVICE}")
        return replayer

    @property
    def checksum(self) -> tuple[float, ...]:
        """The total outcome, plain and under weights that differ for every geo's day."""
        outcome = np.nan_to_num(self.history.panel.outcome)
        weights = np.sin(np.arange(outcome.size)).reshape(outcome.shape)
        return float(outcome.sum()), float((outcome * weights).sum())

    def errors(self, plugin: Protocol) -> dict[str, Scores]:
        """Return the size of the error in each replay, by scenario."""
        try:
            found = h2h.compare(self.history, protocols=[plugin], baseline=plugin, **self.options)
        except InputError as error:
            raise PluginError(f"cannot be replayed: {error}") from error
        for failure in found.failed:
            raise PluginError(failure.reason)
        return {f"uplift {b.scenario.uplift:.0%}": b.inference.scores for b in found.boards}


def record_protocols(
    registry: Registry,
    catalog: Catalog,
    earlier: StoredReplays | None,
    named: Collection[str] | None,
) -> tuple[StoredReplays | None, list[str]]:
    """Replay the ``named`` protocols, or else all, beside those of ``earlier`` that must be kept.

    Also returns a sentence for each that could not be loaded.
    """
    listed = _Listed.of(registry, catalog)
    before = listed.recorded(earlier)
    wanted = [
        k for k, e in listed.entries.items() if named is None or {k, e.methodology} & {*named}
    ]
    kept = {
        label: each
        for label, each in before.items()
        if label not in wanted
        and (named is not None or any(each.entry.is_of(e) for e, _ in listed.missing.values()))
    }
    problems = [
        f"{k} {why}" for k, (_, why) in listed.missing.items() if named is None or k in named
    ]
    if not wanted:
        return earlier if kept else None, problems
    replayer = _Replayer.of(registry, earlier if kept else None)
    for label in wanted:
        try:
            errors = replayer.errors(listed.plugins[label])
        except PluginError as error:
            raise PluginError(f"{label} {error}\nNothing was recorded.") from error
        sizes = {name: tuple(scores.values[0].tolist()) for name, scores in errors.items()}
        kept[label] = StoredProtocol(entry=listed.entries[label], errors=sizes)
    replays = StoredReplays(
        history=registry.replays.history,
        last_day=str(replayer.history.panel.dates[-1]),
        checksum=replayer.checksum,
        options=replayer.options,
        stretches=tuple(next(iter(errors.values())).starts.tolist()),
        protocols=tuple(kept[label] for label in sorted(kept)),
    )
    return replays, problems


def _about(stored: StoredReplays, scenario: str) -> dict[str, Any]:
    return {
        "corpus": f"replays of {stored.history}",
        "metric": None,
        "segment": scenario,
        "performance": ERROR,
        "tests": len(stored.protocols[0].errors[scenario]),
        "experiments": len(stored.stretches),
    }


def recorded_boards(stored: StoredReplays | None) -> Iterator[RecordedBoard]:
    for scenario in stored.protocols[0].errors if stored else ():
        assert stored is not None
        means = {p.entry.label: float(np.mean(p.errors[scenario])) for p in stored.protocols}
        yield RecordedBoard(**_about(stored, scenario), performances=means)


def check_protocols(
    registry: Registry,
    catalog: Catalog,
    stored: StoredReplays | None,
    margins: Margins,
    only: Collection[str],
) -> tuple[list[CheckedBoard], dict[str, str]]:
    """Return a board for each recorded scenario, and why each other protocol is not checked."""
    listed = _Listed.of(registry, catalog)
    before = listed.recorded(stored)
    unrecorded = (listed.entries.keys() | listed.missing.keys()) - before.keys()
    unchecked = dict.fromkeys(unrecorded, "this protocol is in the registry, and not in the record")
    owners = {label: listed.entries.get(label, each.entry).owner for label, each in before.items()}
    others = {label for label, owner in owners.items() if only and not {label, owner} & {*only}}
    unchecked |= dict.fromkeys(others, "--only leaves it out")
    if not (stored and before.keys() - others):
        return [], unchecked
    replayer = _Replayer.of(registry, stored)
    policy = IntervalPolicy(
        verdicts=len(stored.stretches) >= FEWEST_FOR_A_VERDICT, nonnegative=True
    )
    criteria = Criteria(
        better="lower", share=margins.share, amount=margins.amount(None, ERROR), policy=policy
    )
    rows = [
        _changes(label, each, listed, replayer, criteria)
        for label, each in before.items()
        if label not in others
    ]
    boards = [
        CheckedBoard(
            **_about(stored, scenario),
            better="lower",
            alpha=None,
            confidence_level=policy.confidence_level,
            rows=tuple(each[scenario] for each in rows),
        )
        for scenario in rows[0]
    ]
    return boards, unchecked


def _changes(
    label: str, then: StoredProtocol, listed: _Listed, replayer: _Replayer, criteria: Criteria
) -> dict[str, Change]:
    """One protocol's change in each scenario. Its replays are paired: same days, same seeds."""
    if label not in listed.plugins:
        reasons = (why for entry, why in listed.missing.values() if then.entry.is_of(entry))
        reason = next(reasons, "is no longer in the registry")
        return dict.fromkeys(then.errors, Change(methodology=label, status="gone", reason=reason))
    try:
        today = replayer.errors(listed.plugins[label])
    except PluginError as error:
        failed = Change(methodology=label, status="failed", reason=str(error))
        return dict.fromkeys(then.errors, failed)
    edited = [f"renamed from {then.entry.label}"] * (label != then.entry.label)
    edited += edits(then.entry.steps, listed.entries[label].steps)
    changes = {}
    for scenario, errors in then.errors.items():
        now = today[scenario]
        if len(errors) != len(now.weight):
            raise InputError("This splitbench replays otherwise than the record did. Record again.")
        pair = attrs.evolve(now, names=("then", "now"), values=np.stack([errors, now.values[0]]))
        change = compare(label, pair, criteria, lambda replay: f"from replay {replay + 1}")
        changes[scenario] = attrs.evolve(change, edits=tuple(edited))
    return changes
