"""What a record holds. docs/record-format.md describes each field; ``archive`` reads and writes it.

Fields with ``repr=False`` are arrays, which are stored in tables and not in the manifest.
"""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeAlias

import attrs

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.methodology import Kind
from splitbench.contract.performance import Direction
from splitbench.contract.plugin import Plugin, spell
from splitbench.ranking.groups import GroupName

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


@attrs.frozen(kw_only=True)
class StoredFunction:
    """A performance function."""

    label: str
    kind: Kind
    better: Direction
    baseline: str
    step: Step


@attrs.frozen(eq=False, kw_only=True)
class StoredBoard:
    """One performance function's scores, by methodology, on some or all tests of a group.

    Attributes
    ----------
    probe
        The function's scores of a few made-up outputs, which show whether it has been changed.
    test
        Each scored test's row in the group's ``tests``.
    null
        For each rule, a vector whose inner products are covariances if every effect is zero.
    """

    performance: str
    probe: tuple[float | None, ...]
    test: Integers = attrs.field(repr=False)
    weight: Floats = attrs.field(repr=False)
    scores: Mapping[str, Floats] = attrs.field(repr=False)
    refit: Mapping[str, Floats] = attrs.field(repr=False)
    launches: Mapping[str, Floats] = attrs.field(repr=False)
    null: Mapping[str, Floats] = attrs.field(repr=False)


@attrs.frozen(eq=False, kw_only=True)
class StoredGroup:
    """One metric and segment. A metric that only informs another's decisions has no boards."""

    metric: str | None
    segment: str | None
    splitting: Mapping[str, Any]
    tests: Mapping[str, Array] = attrs.field(repr=False)
    boards: tuple[StoredBoard, ...]

    @property
    def name(self) -> GroupName:
        return self.metric, self.segment


@attrs.frozen(eq=False, kw_only=True)
class StoredCorpus:
    """A corpus, under its name in the registry if it has one."""

    name: str | None
    sources: tuple[str, ...]
    reading: Mapping[str, Any]
    settings: Mapping[str, Any]
    groups: tuple[StoredGroup, ...]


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
