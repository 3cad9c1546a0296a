"""A corpus of units, which is read anew, a batch at a time, for each run."""

from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np

from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Methodology
from splitbench.corpus import choices, notes
from splitbench.corpus.assembly import assemble, nothing_usable
from splitbench.corpus.corpus import Corpus, SummaryCorpus
from splitbench.corpus.units.batches import batches_of
from splitbench.corpus.units.candidates import candidates_of, left_out_of, row_notes
from splitbench.corpus.units.clusters import repeats_differ, require_independent_rows
from splitbench.corpus.units.records import Summary
from splitbench.corpus.units.samples import Kept
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.survey import Survey
from splitbench.tables.files import File

ONLY_SUMS = "needs unit data, and this corpus has only the sums of buckets"


@attrs.frozen(eq=False, kw_only=True, repr=False)
class UnitCorpus(Corpus):
    """Past experiments whose rows are units, or the sums of buckets of units."""

    schema: Schema
    _opened: Mapping[File, tuple[int, ...] | None] = attrs.field(
        init=False, default=attrs.Factory(lambda self: self.table.file_states(), takes_self=True)
    )

    def require_unchanged(self) -> None:
        """A file's layout was read when it was opened, so another's rows would be misread."""
        for file, state in self.table.file_states().items():
            if state != self._opened[file]:
                raise InputError(f"{file.name} has changed since it was opened. Read it again.")

    @property
    def unused_columns(self) -> list[str]:
        return [name for name in super().unused_columns if name not in self.schema.columns]

    def unmet(self, methodology: Methodology) -> str | None:
        can_cap = methodology.caps_only and "ceiling" in self.schema.roles
        if methodology.level == "units" and self.schema.sums and not can_cap:
            return ONLY_SUMS
        return super().unmet(methodology)

    def _lacks(self, name: str) -> str | None:
        if name in ("n_control", "n_treatment") or self.schema.has_roles.get(name):
            return None
        if name in self.schema.has_roles and name not in self.options.context:
            return f"needs a {name}: name its column with --column {name}=NAME"
        return super()._lacks(name)

    def for_steps(self, steps: Sequence[Methodology]) -> "UnitCorpus":
        """Return the corpus whose table a run of these steps reads: for a database, its sums."""
        return self

    def summarise(self) -> SummaryCorpus:
        self.require_unchanged()
        survey = Survey.of(self.table, self.schema)
        with batches_of(survey, self.schema, survey.extents) as batches:
            loaded = (batch.load(seed=0, kept=Kept.SUMS) for batch in batches)
            summaries = [experiment.summary for batch in loaded for experiment in batch]
        return self.assemble(survey, summaries)

    def assemble(
        self,
        survey: Survey,
        summaries: Sequence[Summary],
        fewest_buckets: int = 0,
        too_small: Callable[[Sequence[int]], str] = str,
    ) -> SummaryCorpus:
        """Return the tests whose arms have ``fewest_buckets``. ``too_small`` describes the rest."""
        metrics = sorted({metric for summary in summaries for metric in summary.metrics})
        if "metric" in self.roles:
            choices.chosen_metrics(metrics, self.options)
        if not any(summary.records for summary in summaries):
            arms = sorted({arm for summary in summaries for arm in summary.arms})
            named = choices.control_mode(arms, self.options) == "named"
            if arms and named and np.isinf(choices.control_ranks(arms, self.options)).all():
                raise choices.no_control(self.name, arms, self.options)
            said = row_notes(self.schema, summaries, 0)
            raise nothing_usable(self.name, left_out_of(summaries), list(said))
        rows = sum(survey.sizes) - survey.filtered
        found = candidates_of(
            self.schema, summaries, rows, survey.unnamed, fewest_buckets, too_small
        )
        return assemble(self, found, metrics or self.schema.outcomes, rows, survey.filtered)

    def __repr__(self) -> str:
        return f"<UnitCorpus {self.name!r} of {self.roles.shape}>"


def open_units(source: Corpus) -> UnitCorpus:
    """Understand the columns of a table of units or of bucket sums, from its first rows at most."""
    if any(each.is_database for each in source.table.sources) and source.roles.shape == "units":
        from splitbench.corpus.warehouse.corpus import open_warehouse

        return open_warehouse(source)
    schema = Schema.find(source.table, source.roles, source.options)
    require_independent_rows(source.table, schema)
    schema = attrs.evolve(schema, repeats_differ=repeats_differ(source.table, schema))
    corpus = UnitCorpus(
        **attrs.asdict(attrs.evolve(source, roles=schema.roles), recurse=False), schema=schema
    )
    return attrs.evolve(corpus, notes=tuple(notes.about_table(corpus)))
