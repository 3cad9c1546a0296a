"""A corpus whose units are summed by their database, anew for each run."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Methodology
from splitbench.corpus import notes
from splitbench.corpus.corpus import Corpus, SummaryCorpus
from splitbench.corpus.units import UnitCorpus
from splitbench.corpus.units.labels import coded
from splitbench.corpus.units.records import Summary
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.survey import Survey
from splitbench.corpus.warehouse.bands import Tails
from splitbench.corpus.warehouse.query import BucketQuery
from splitbench.corpus.warehouse.screening import (
    ids_repeat,
    refuse_faults,
    require_independent_rows,
)
from splitbench.corpus.warehouse.sums import Answer, bucket_table, tally_of
from splitbench.tables.databases import Relation
from splitbench.tables.expressions import filtered

#: The most rows of sums that are fetched.
MAX_SUMS = 5_000_000


@attrs.frozen(eq=False, kw_only=True, repr=False)
class WarehouseCorpus(UnitCorpus):
    """Past experiments whose units never leave their database."""

    relation: Relation

    def unmet(self, methodology: Methodology) -> str | None:
        if methodology.level == "units" and not methodology.caps_only:
            return "needs unit data, and a database sends only sums. Export the table to run it"
        return super().unmet(methodology)

    def summarise(self) -> SummaryCorpus:
        return self.for_steps(()).summarise()

    def for_steps(self, steps: Sequence[Methodology]) -> UnitCorpus:
        schema = self.schema if steps else self.schema.plain()
        query = BucketQuery(schema=schema, outcomes=schema.outcomes, tails=Tails.of(steps))
        with self.relation.connected() as whole:
            table = filtered(whole, self.table)
            by_unit = "unit" in schema.roles and ids_repeat(self.relation, query, table)
            answers = self._answers(attrs.evolve(query, by_unit=by_unit), table)
        sums, local = bucket_table(self.name, schema, answers)
        return _Sums(
            name=self.name,
            table=sums,
            roles=local.roles,
            options=self.options,
            schema=local,
            notes=("The database summed the units by bucket, so none was read.",),
            units=self,
            tally=tally_of(answers),
        )

    def _answers(self, query: BucketQuery, table: Any) -> list[Answer]:
        """Ask once, or for each outcome where it has bands or a denominator's sum of its own."""
        apart = query.tails or (query.by_unit and query.schema.denominator)
        answers = []
        for own in (
            [attrs.evolve(query, outcomes=[y]) for y in query.outcomes] if apart else [query]
        ):
            expression, faults = own.sums(table)
            rows = self.relation.fetch(expression.limit(MAX_SUMS + 1))
            if not rows:
                raise self.table.no_rows()
            if len(rows) > MAX_SUMS:
                raise InputError(
                    f"{self.name} has more than the limit of {MAX_SUMS:,} sums, one for each "
                    f"bucket of each {' × '.join(own.labels)}. Check those columns, or use --where."
                )
            rows = coded(rows, own.test_labels)
            refuse_faults(self.name, own, rows, faults)
            answers.append((own, rows))
        return answers


@attrs.frozen(eq=False, kw_only=True, repr=False)
class _Sums(UnitCorpus):
    """What a database answered. Its tests are described as those of its units."""

    units: WarehouseCorpus
    tally: Counter[str]

    def assemble(
        self,
        survey: Survey,
        summaries: Sequence[Summary],
        fewest_buckets: int = 0,
        too_small: Callable[[Sequence[int]], str] = str,
    ) -> SummaryCorpus:
        counted = [*summaries, Summary(experiment="", tally=self.tally)]
        found = self.units.assemble(survey, counted, fewest_buckets, too_small)
        return attrs.evolve(found, rows=self.tally["rows"], notes=(*found.notes, *self.notes))


def open_warehouse(source: Corpus) -> WarehouseCorpus:
    """Understand the columns of a database's table of units, without reading any unit."""
    [relation, *others] = source.table.sources
    if others or not isinstance(relation, Relation):
        raise InputError(
            "Units in a database are summed there, so they cannot be joined to other sources. "
            "Put them in one table or --query, or export them."
        )
    if source.options.control == ("first",):
        raise InputError(
            "A database's rows have no order, so --control first means nothing. Name the control."
        )
    schema = Schema.find(source.table, source.roles, source.options)
    corpus = WarehouseCorpus(
        **attrs.asdict(attrs.evolve(source, roles=schema.roles), recurse=False),
        schema=schema,
        relation=relation,
    )
    require_independent_rows(relation, corpus.table, schema)
    return attrs.evolve(corpus, notes=tuple(notes.about_table(corpus)))
