"""``registry.toml``: a team's league of corpora, boards and entries."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.plugin import spell
from splitbench.corpus.options import DEMO

FILE_NAME = "registry.toml"
MOST_ENTRIES = 1000


@attrs.frozen(kw_only=True)
class Entry:
    """One row of the league. ``requires`` holds requirements such as ``"acme-rules>=1.2"``."""

    methodology: object
    parameters: Mapping[str, Any] = attrs.field(factory=dict)
    name: str | None = None
    owner: str | None = None
    reference: str | None = None
    requires: tuple[str, ...] = ()
    formerly: tuple[str, ...] = ()
    #: Whether a registry lists it.
    listed: bool = False

    @property
    def label(self) -> str:
        """Its name, as far as that can be told without its plugins."""
        values = "".join(f":{key}={spell(value)}" for key, value in self.parameters.items())
        return self.name or f"{str(self.methodology).strip()}{values}"


@attrs.frozen
class BoardChoice:
    performance: object
    baseline: object = None


@attrs.frozen
class CorpusChoice:
    """Where a corpus is, and the options with which it is read and run."""

    name: str | None
    source: Any
    options: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class CheckTable:
    """``[check]``: where the record is, and what a check lets pass."""

    record: str | None = None
    margin: str | float | None = None
    restated: str | float = 0
    absolute_margin: dict[str, Any] | float | None = None


@attrs.frozen(kw_only=True)
class ReplaysTable:
    """``[replays]``: the history on which protocols are recorded, as ``h2h.compare`` takes it."""

    history: str = DEMO
    columns: dict[str, str] | None = None
    where: str | None = None
    days: int = 56
    lag: int = 0
    replays: int = 200
    seed: int = 0


@attrs.frozen
class Registry:
    """What a registry says. The default one says nothing."""

    path: Path | None = None
    options: Mapping[str, Any] = attrs.field(factory=dict)
    plugins: tuple[Path, ...] = ()
    corpora: tuple[CorpusChoice, ...] = ()
    boards: tuple[BoardChoice, ...] = ()
    entries: tuple[Entry, ...] = ()
    protocols: tuple[Entry, ...] = ()
    replays: ReplaysTable = attrs.field(factory=ReplaysTable)
    check: CheckTable = attrs.field(factory=CheckTable)
