"""What a record holds. docs/record-format.md describes each field; ``archive`` reads and writes it.

Fields with ``repr=False`` are arrays, which are stored in tables and not in the manifest.
"""

import numbers
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any, Literal, Self, TypeAlias

import attrs

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.methodology import Kind
from splitbench.contract.performance import Direction
from splitbench.contract.plugin import Origin, Plugin, spell
from splitbench.corpus.tests import Concern, Tests
from splitbench.ranking.groups import GroupName
from splitbench.runs.registry import Entry
from splitbench.scoring.scores import Imagined

#: What put a methodology in the record: a registry's entry, the caller, or neither.
Chooser: TypeAlias = Literal["registry", "argument", "default"]


@attrs.frozen(kw_only=True)
class Step:
    """A plugin as it ran, with every parameter spelled out, defaults too."""

    name: str
    distribution: str
    version: str | None
    parameters: Mapping[str, str]

    @classmethod
    def of(cls, plugin: Plugin) -> Self:
        parameters = plugin.defaults | dict(plugin.parameters)
        return cls(
            name=plugin.name,
            distribution=plugin.origin.distribution,
            version=plugin.origin.version,
            parameters={key: _spelled(value) for key, value in parameters.items()},
        )


def _spelled(value: Any) -> str:
    """Other objects go by their type, as their text may hold an address or a path."""
    simple = value is None or isinstance(value, str | numbers.Real | list | tuple | Mapping)
    return spell(value) if simple else f"<{type(value).__name__}>"


@attrs.frozen(kw_only=True)
class StoredEntry:
    """A methodology: the name of its row, and the text that finds it again."""

    label: str
    methodology: str
    chosen_by: Chooser
    steps: tuple[Step, ...]
    owner: str | None = None
    reference: str | None = None
    formerly: tuple[str, ...] = ()

    @classmethod
    def of(cls, label: str, entry: Entry, steps: tuple[Step, ...], chosen_by: Chooser) -> Self:
        text = entry.methodology
        return cls(
            label=label,
            methodology=text.strip() if isinstance(text, str) else label,
            chosen_by=chosen_by,
            steps=steps,
            owner=entry.owner,
            reference=entry.reference,
            formerly=entry.formerly,
        )

    @property
    def version(self) -> str:
        """Where its steps came from, such as ``acme-rules 1.2 + splitbench 0.1.0``."""
        origins = (str(Origin(step.distribution, step.version)) for step in self.steps)
        return " + ".join(dict.fromkeys(origins))

    @property
    def spelled(self) -> str:
        """Its steps with every parameter that has a value, as ``-m`` takes them."""
        return "+".join(
            ":".join([s.name, *(f"{k}={v}" for k, v in s.parameters.items() if v != "None")])
            for s in self.steps
        )

    def is_of(self, entry: Entry) -> bool:
        """Whether it was recorded from this entry, as far as can be told without its plugins."""
        if entry.name or self.label in entry.formerly:
            return self.label in (entry.name, *entry.formerly)
        return self.methodology == str(entry.methodology).strip()


@attrs.frozen(kw_only=True)
class StoredFunction:
    """A performance function."""

    label: str
    kind: Kind
    better: Direction
    baseline: str
    step: Step
    summary: str = ""
    reads: str | None = None
    nonnegative: bool = False
    relative: bool = True


@attrs.frozen(eq=False, kw_only=True)
class StoredBoard:
    """One performance function's scores, by methodology, on some or all tests of a group.

    Attributes
    ----------
    probe
        The function's scores of a few made-up outputs, which show whether it has been changed.
    test
        Each scored test's row in the group's ``tests``.
    imagined
        Each methodology's scores on made-up tests. The first release stored none.
    """

    performance: str
    probe: tuple[float | None, ...]
    test: Integers = attrs.field(repr=False)
    weight: Floats = attrs.field(repr=False)
    scores: Mapping[str, Floats] = attrs.field(repr=False)
    refit: Mapping[str, Floats] = attrs.field(repr=False)
    launches: Mapping[str, Floats] = attrs.field(repr=False)
    imagined: Mapping[str, Imagined] = attrs.field(repr=False)
    scale: Floats | None = attrs.field(default=None, repr=False)
    naive: Mapping[str, float] = attrs.field(factory=dict)
    allowance: float | None = None
    error_variance: float = 0.0

    @property
    def by_label(self) -> dict[str, Any]:
        """The fields that hold something for each methodology."""
        fields = attrs.asdict(self, recurse=False)
        return {name: value for name, value in fields.items() if isinstance(value, Mapping)}

    def relabelled(self, labels: Mapping[str, str]) -> Self:
        """Return the board of the methodologies in ``labels``, each under its new label."""
        moved: dict[str, Any] = {
            field: {labels[label]: value for label, value in each.items() if label in labels}
            for field, each in self.by_label.items()
        }
        return attrs.evolve(self, **moved)


@attrs.frozen(kw_only=True)
class Findings:
    """The fields of ``Tests`` that say what is known of a group as a whole."""

    concerns: tuple[Concern, ...] = ()
    heavy_tails: bool = False
    stopped_early: bool = False
    widening: float = 1.0
    pooled: tuple[str, ...] = ()

    @classmethod
    def of(cls, tests: Tests) -> Self:
        return cls(**{name: getattr(tests, name) for name in attrs.fields_dict(cls)})


@attrs.frozen(eq=False, kw_only=True)
class StoredGroup:
    """One metric and segment. A metric that only informs another's decisions has no boards."""

    metric: str | None
    segment: str | None
    splitting: Mapping[str, Any]
    tests: Mapping[str, Array] = attrs.field(repr=False)
    boards: tuple[StoredBoard, ...]
    findings: Findings | None = None

    @property
    def name(self) -> GroupName:
        return self.metric, self.segment

    @property
    def modelled(self) -> bool:
        """Whether its scores come from a fitted distribution of effects, and not from splits."""
        return self.findings is not None and self.findings.stopped_early


@attrs.frozen(eq=False, kw_only=True)
class StoredCorpus:
    """A corpus, under its name in the registry if it has one."""

    name: str | None
    sources: tuple[str, ...]
    reading: Mapping[str, Any]
    settings: Mapping[str, Any]
    groups: tuple[StoredGroup, ...]

    @property
    def title(self) -> str:
        return self.name or ", ".join(PurePosixPath(s).name for s in self.sources) or "the table"


@attrs.frozen(kw_only=True)
class StoredProtocol:
    """A head-to-head protocol, with the size of its error in each replay, by scenario."""

    entry: StoredEntry
    errors: Mapping[str, tuple[float, ...]]


@attrs.frozen(kw_only=True)
class StoredReplays:
    """How a registry's protocols were replayed. ``stretches`` holds each one's first replay."""

    history: str
    last_day: str
    checksum: tuple[float, ...]
    options: Mapping[str, Any]
    stretches: tuple[int, ...]
    protocols: tuple[StoredProtocol, ...]


@attrs.frozen(eq=False, kw_only=True)
class Record:
    """A whole record. Its paths are relative to the folder that holds it.

    Attributes
    ----------
    folder
        That folder, as seen from where the record was made.
    entries_from
        Where the list of methodologies came from, and so where a check looks for new ones.
    """

    versions: Mapping[str, str | None]
    folder: str
    registry: str | None
    plugins: tuple[str, ...]
    entries_from: Chooser
    entries: tuple[StoredEntry, ...]
    functions: tuple[StoredFunction, ...]
    corpora: tuple[StoredCorpus, ...]
    replays: StoredReplays | None = None

    @property
    def labels(self) -> set[str]:
        return {entry.label for entry in self.entries}

    def keeping(self, labels: Iterable[str]) -> Self:
        """Return the record of these entries alone."""
        return self._with({label: label for label in labels})

    def relabelled(self, renames: Mapping[str, str]) -> Self:
        """Return the record with these entries under new labels, and the old in ``formerly``."""
        return self._with({label: renames.get(label, label) for label in self.labels})

    def _with(self, labels: Mapping[str, str]) -> Self:
        def entry(old: StoredEntry) -> StoredEntry:
            former = (*old.formerly, old.label)
            label = labels[old.label]
            return attrs.evolve(old, label=label, formerly=tuple(k for k in former if k != label))

        def group(old: StoredGroup) -> StoredGroup:
            boards = (board.relabelled(labels) for board in old.boards)
            return attrs.evolve(old, boards=tuple(board for board in boards if board.scores))

        return attrs.evolve(
            self,
            entries=tuple(entry(each) for each in self.entries if each.label in labels),
            functions=tuple(
                attrs.evolve(f, baseline=labels.get(f.baseline, f.baseline)) for f in self.functions
            ),
            corpora=tuple(
                attrs.evolve(c, groups=tuple(map(group, c.groups))) for c in self.corpora
            ),
        )
