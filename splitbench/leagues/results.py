"""The league's results."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import attrs

from splitbench.contract.errors import InputError
from splitbench.ranking.boards import Leaderboard
from splitbench.storage.files import write_text

#: Marks a folder as a site that may be written again.
_MARK = ".splitbench-site"


@attrs.frozen
class Place:
    """An entry's rank by its estimate alone, and its change against the baseline."""

    methodology: str
    rank: int
    performance: float
    difference: float | None
    relative: float | None


@attrs.frozen
class Snapshot:
    """The standings once a record had arrived."""

    record: str
    experiments: int
    places: tuple[Place, ...]


@attrs.frozen(kw_only=True)
class LeftOut:
    """The experiments of one record that a board does not count.

    Attributes
    ----------
    experiments
        How many there are: those that some other record lacks, or holds with other data.
    """

    record: str
    experiments: int


@attrs.frozen(kw_only=True)
class Provenance:
    """Where one board came from.

    Attributes
    ----------
    restated
        The experiments that were left out because the records hold different data for them.
    """

    records: tuple[str, ...]
    left_out: tuple[LeftOut, ...]
    restated: tuple[str, ...]
    history: tuple[Snapshot, ...]


@attrs.frozen(kw_only=True)
class LeagueEntry:
    """A row of the league. What it runs, from which packages or files, and its latest record."""

    methodology: str
    steps: str
    owner: str | None
    version: str
    reference: str | None
    record: str
    formerly: tuple[str, ...]


@attrs.frozen(kw_only=True, eq=False)
class League(Leaderboard):
    """A leaderboard that was merged from records.

    Attributes
    ----------
    records
        Each record's path, by the name that it goes by.
    provenance
        For each of ``boards``, what was left out, and how its standings moved.
    """

    report: ClassVar[str] = "league"

    records: Mapping[str, str]
    entries: tuple[LeagueEntry, ...]
    provenance: tuple[Provenance, ...]
    notes: tuple[str, ...] = ()

    def save_site(self, folder: str | os.PathLike[str]) -> Path:
        """Write ``index.html`` and ``league.json``, as GitHub Pages or any server can serve them.

        Returns
        -------
        pathlib.Path
            The page. Files of those names that another program made are never replaced.
        """
        site = Path(folder)
        texts = {"index.html": self.render("html"), "league.json": self.render("json")}
        for name in texts:
            if (site / name).exists() and not (site / _MARK).exists():
                raise InputError(f"{site / name} is not a league's. Name another folder.")
        try:
            site.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {site}: {error.strerror}.") from error
        for name, text in {_MARK: "", **texts}.items():
            write_text(site / name, text)
        return site / "index.html"
