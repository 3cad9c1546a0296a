"""Columns of experiments or metrics that go by a name which is not ours."""

import re

import attrs
import numpy as np

from splitbench.corpus.choices import combine
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.suggestions import likely_column
from splitbench.tables.names import plain_name

_ID = "(id|ids|key|name|no|nr|num|number|label|lab|code|slug|uuid|ref|title)"
#: Names that can only mean the role, and those that do if each row is a test.
_CERTAIN = {
    "experiment": rf"(experiment|exp|expt|study|trial|paper|article|abtest|test){_ID}|studlab"
    r"|study|studies|idstudy|abtest",
    "metric": rf"kpi{_ID}?|metric{_ID}",
}
_OF_TESTS = {
    "experiment": "exp|expt|test|trial|paper|article|citation|authoryear|doi|pmid|nctid|flagkey"
    "|featureflag|studie|versuch|[eé]tude|estudio|experimento",
    "metric": "",
}
_READINGS = {
    "experiment": "Each row is taken for an independent experiment",
    "metric": "All rows are taken for one metric",
}


def with_ids(corpus: Corpus) -> Corpus:
    """Give an unfilled role the column that plainly has it, wherever that changes the boards."""
    for role in ("metric", "experiment"):
        if role in corpus.roles or role in corpus.options.columns:
            continue
        of_tests, spare = corpus.roles.shape in ("tests", "pairs"), corpus.unused_columns
        spare += [name for name in corpus.board_columns.context.values() if role == "experiment"]
        pattern = _CERTAIN[role] + f"|{_OF_TESTS[role]}" * of_tests
        certain = [name for name in spare if re.fullmatch(pattern, plain_name(name))]
        guess = likely_column(role, spare)
        if of_tests:
            counts = {
                name: _values(corpus, name, role) for name in certain or filter(None, [guess])
            }
            # A column named "test" that has two values says which kind of test it was.
            fewest = {
                name: 2 if "stud" in plain_name(name) or role == "metric" else 3 for name in counts
            }
            certain = sorted((n for n in certain if counts[n] >= fewest[n]), key=counts.__getitem__)
            guess = next((name for name, count in counts.items() if count > 1), None)
        if certain and not (role == "metric" and len(corpus.roles.all("outcome")) > 1):
            roles = attrs.evolve(
                corpus.roles, columns={role: (certain[0],), **corpus.roles.columns}
            )
            note = f"{certain[0]!r} is taken to name {role}s. If it does not, add --column {role}=."
            corpus = attrs.evolve(corpus, roles=roles, notes=(*corpus.notes, note))
        elif guess and (of_tests or role == "metric"):
            note = f"{_READINGS[role]}. If {guess!r} names {role}s, add --column {role}={guess}."
            corpus = attrs.evolve(corpus, notes=(*corpus.notes, note))
    return corpus


def _values(corpus: Corpus, column: str, role: str) -> int:
    """Count a column's values, or return 0 if they would change nothing."""
    rows = corpus.table.read([column, *corpus.roles.all("metric")])
    labels = rows.labels(column)
    cell = combine(labels.codes, *(rows.labels(name).codes for name in corpus.roles.all("metric")))
    repeats = (np.bincount(cell)[cell] > 1) & (labels.codes >= 0)
    needed = role == "experiment" and ("snapshot" in corpus.roles or corpus.options.correlation)
    return len(labels.names) if repeats.any() or needed else 0
