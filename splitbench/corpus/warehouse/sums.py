"""From what a database answers to a table of bucket sums, as a user could have exported it."""

import itertools
from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np
import pyarrow as pa

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.choices import combine, first_of_each
from splitbench.corpus.repairs.names import IN_SEVERAL_ARMS
from splitbench.corpus.units.samples import MISSING
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.screening import A_PLACEHOLDER
from splitbench.corpus.warehouse.bands import ceilings_of
from splitbench.corpus.warehouse.query import BucketQuery
from splitbench.corpus.warehouse.screening import has_placeholder, in_several_arms, unnamed
from splitbench.tables import Rows, Table, open_table
from splitbench.tables.names import plain_name

Answer = tuple[BucketQuery, Rows]

#: A measure, or with True the flag that is 1 where it is missing.
_Term = tuple[str, bool]


def tally_of(answers: Sequence[Answer]) -> Counter[str]:
    """Count rows as a file's are counted: all, those left out by cause, and those summed."""
    tally: Counter[str] = Counter()
    for query, rows in answers:
        roles, n = query.schema.roles, rows.numbers("n")
        count = rows.numbers("rows") if query.by_unit else n
        kept = np.ones(len(rows), dtype=bool)
        found = {"rows": count.sum()}
        for name, empty in unnamed(query, rows).items():
            found[f"empty:{name}"] = count[kept & empty].sum()
            kept &= ~empty
        (crossed, counted), nameless = in_several_arms(query, rows), has_placeholder(query, rows)
        if query.by_unit:
            found[f"rows:{IN_SEVERAL_ARMS}"] = count[kept & crossed].sum()
            found["several arms"] = round((n / np.maximum(rows.numbers("arms"), 1))[counted].sum())
            found[f"rows:{A_PLACEHOLDER.format(roles['unit'])}"] = count[kept & nameless].sum()
        kept &= ~(crossed | nameless)
        complete: Array = count
        for j, name in enumerate(query.measures):
            lacking: Array = n * rows.numbers(f"missing{j}")
            if name in query.schema.covariates:
                found["no covariate"] = found.get("no covariate", 0) + lacking[kept].sum()
                continue
            lacking = rows.numbers(f"empty{j}") if query.by_unit else lacking
            found[f"empty:{name}"] = lacking[kept].sum()
            complete = np.minimum(complete, count - lacking)
        if "unit" in roles:
            no_id = rows.numbers("no_id") > 0
            found[f"empty:{roles['unit']}"] = complete[kept & no_id].sum()
            found["summed"] = (count - n)[kept & ~no_id].sum()
        tally |= Counter({cause: int(count) for cause, count in found.items()})
    return tally


def bucket_table(name: str, schema: Schema, answers: Sequence[Answer]) -> tuple[Table, Schema]:
    """Return a row for each bucket, and the schema that reads it.

    Outcomes stand side by side if the same units have them all, and otherwise one below another.
    """
    parts = [
        (query, rows, outcome, _usable(query, rows, outcome))
        for query, rows in answers
        for outcome in query.outcomes
    ]
    is_wide = len(answers) == 1 and all(np.array_equal(parts[0][3], part[3]) for part in parts)
    flags = [
        (covariate, True)
        for covariate in schema.covariates
        if any(_missing(query, rows, covariate)[usable].any() for query, rows, _, usable in parts)
    ]
    shared = [(measure, False) for measure in schema.measures[len(schema.outcomes) :]] + flags
    outcomes = schema.outcomes if is_wide else schema.outcomes[:1]
    names = [*outcomes, *(name + MISSING * is_flag for name, is_flag in shared)]
    taken = set(map(plain_name, answers[0][0].labels))
    fresh = (f"#{k}" for k in itertools.count() if str(k) not in taken)
    own = {role: next(fresh) for role in ("n", "bucket", "ceiling", "metric")}
    span = range(len(names))
    summed = [(j,) for j in span] + list(itertools.combinations_with_replacement(span, 2))
    columns = {of: next(fresh) for of in summed}

    tables = []
    for query, rows, outcome, usable in parts[:1] if is_wide else parts:
        rows = rows.filter(usable)
        terms = [(each, False) for each in (outcomes if is_wide else [outcome])] + shared
        kept = {f"label{i}": label for i, label in enumerate(query.labels)}
        kept["bucket"] = own["bucket"]
        # Rows that differ only in what their units lack become one.
        cell = combine(*(rows.labels(key).codes for key in [*kept, *["band"] * bool(query.tails)]))
        first = first_of_each(cell)
        table = {kept[key]: rows.chunks[0].columns[key].take(first) for key in kept}
        table[own["n"]] = np.bincount(cell, rows.numbers("n"))
        for of, column in columns.items():
            table[column] = np.bincount(cell, _sum(query, rows, [terms[j] for j in of], name))
        if query.tails:
            table[own["ceiling"]] = ceilings_of(rows.numbers("band")[first])
        if not is_wide:
            table[own["metric"]] = pa.repeat(outcome, len(first))
        tables.append(pa.table(table))

    used = {role: (column,) for role, column in own.items() if column in tables[0].column_names}
    roles = {role: found for role, found in schema.roles.columns.items() if role != "unit"} | used
    sums = {
        tuple(names[j] for j in order): column
        for of, column in columns.items()
        for order in (of, of[::-1])
    }
    local = attrs.evolve(
        schema,
        roles=attrs.evolve(schema.roles, shape="buckets", columns=roles),
        outcomes=outcomes,
        covariates=tuple(names[len(outcomes) + bool(schema.denominator) :]),
        sums=sums,
        named_metrics=schema.named_metrics and is_wide,
    )
    label = f"the sums of {name}"
    sources = (attrs.evolve(source, name=label) for source in open_table(tables).sources)
    return Table(name, tuple(sources)), local


def _missing(query: BucketQuery, rows: Rows, measure: str) -> Array:
    return rows.numbers(f"missing{query.measures.index(measure)}") > 0


def _usable(query: BucketQuery, rows: Rows, outcome: str) -> Array:
    needed = filter(None, (outcome, query.schema.denominator))
    lacks = [*unnamed(query, rows).values(), *(_missing(query, rows, name) for name in needed)]
    if "unit" in query.schema.roles:
        lacks += [rows.numbers("no_id") > 0, in_several_arms(query, rows)[0]]
        lacks.append(has_placeholder(query, rows))
    usable: Array = ~np.any(lacks, axis=0)
    return usable


def _sum(query: BucketQuery, rows: Rows, terms: Sequence[_Term], table: str) -> Floats:
    """Return each row's sum of a product. A missing measure counts as 0, and its flag as 1."""
    places = sorted(query.measures.index(name) for name, is_flag in terms if not is_flag)
    total = rows.numbers(f"sum{'_'.join(map(str, places))}" if places else "n")
    for name, is_flag in terms:
        total = np.where(_missing(query, rows, name) == is_flag, total, 0.0)
    if not np.isfinite(total).all():
        raise InputError(f"In {table}, {terms[0][0]!r} is infinite for some unit.")
    return total
