"""A corpus of units, which is read anew, a batch at a time, for each run."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Methodology
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles, likely_column
from splitbench.corpus.units.batches import Survey, batches_of, file_states
from splitbench.corpus.units.clusters import require_independent_rows, takes_rows_for_units
from splitbench.corpus.units.groups import group_tests
from splitbench.corpus.units.schema import Schema
from splitbench.tables import FILENAME, Table

_AN_ID = re.compile(
    r"(^|[_ ])id$|(user|visitor|customer|account|device|cluster)(id)?$", re.IGNORECASE
)


@attrs.frozen(eq=False, kw_only=True, repr=False)
class UnitCorpus:
    """Past experiments whose rows are units, or the sums of buckets of units.

    Attributes
    ----------
    notes
        Sentences on how the table is understood.
    """

    name: str
    table: Table
    schema: Schema
    notes: tuple[str, ...] = ()
    _opened: Mapping[Path, tuple[int, ...] | None] = attrs.field(
        init=False, default=attrs.Factory(lambda self: file_states(self.table), takes_self=True)
    )

    def require_unchanged(self) -> None:
        """A file's layout was read when it was opened, so another's rows would be misread."""
        for path, state in file_states(self.table).items():
            if state != self._opened[path]:
                raise InputError(f"{path} has changed since it was opened. Read it again.")

    @property
    def options(self) -> ReadOptions:
        return self.schema.options

    @property
    def roles(self) -> Roles:
        return self.schema.roles

    def unmet(self, methodology: Methodology) -> str | None:
        """Say why a methodology cannot run on this corpus, if it cannot."""
        if methodology.level == "units" and self.schema.sums:
            return "needs unit data, and this corpus has only the sums of buckets"
        for name in methodology.needs:
            if name in ("n_control", "n_treatment") or name in self.schema.extra.context:
                continue
            if name not in self.schema.has_roles:
                return f"needs the column {name}: list it with --context {name}"
            if not self.schema.has_roles[name]:
                return f"needs a {name}: name its column with --column {name}=NAME"
        return None

    def summarise(self) -> Corpus:
        """Return each test's plain estimate on all its units, from one pass over the table."""
        self.require_unchanged()
        survey = Survey.of(self.table, self.schema)
        with batches_of(survey, self.schema, survey.extents) as batches:
            loaded = (batch.load(seed=0, keep_units=False) for batch in batches)
            summaries = [experiment.summary for batch in loaded for experiment in batch]
        found = group_tests(self.name, self.schema, summaries, survey.unnamed)
        return Corpus(
            name=self.name,
            groups=tuple(group.tests for group in found.groups),
            options=self.options,
            notes=(*self.notes, *found.notes),
            left_out=found.left_out,
            roles=self.roles,
            table=self.table,
            rows=sum(survey.sizes) - survey.filtered,
            filtered=survey.filtered,
        )

    def __repr__(self) -> str:
        return f"<UnitCorpus {self.name!r} of {self.roles.shape}>"


def open_units(table: Table, options: ReadOptions) -> UnitCorpus:
    """Understand the columns of a table of units or of bucket sums, from its first rows at most."""
    schema = Schema.find(table, options)
    require_independent_rows(table, schema)
    notes = (*table.notes, *_doubts(table, schema))
    return UnitCorpus(name=table.name, table=table, schema=schema, notes=notes)


def _doubts(table: Table, schema: Schema) -> Iterator[str]:
    spare = [name for name in table.columns if name not in schema.columns]
    if "experiment" not in schema.roles:
        guess = likely_column("experiment", spare) or (FILENAME if table.sources[1:] else "NAME")
        yield (
            "All rows are taken for one experiment. If they are from several, add "
            f"--column experiment={guess}."
        )
    ids = [name for name in spare if _AN_ID.search(name)]
    if ids and takes_rows_for_units(schema):
        yield (
            "Each row is taken for a unit that was randomised on its own. If rows share one, "
            f"add --column unit={ids[0]}."
        )
