"""Notes on a table that can be read, but perhaps not as its owner meant."""

import re
from collections.abc import Iterator

import pandas as pd

from splitbench.corpus.candidates import Candidates
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.roles import likely_column
from splitbench.tables import FILENAME

#: Nobody types more names than this.
_TYPED = 20_000
_AN_ID = re.compile(r"(?i)(^|[_ ])id$|(user|visitor|customer|account|device|cluster)(id)?$")


def about_table(corpus: Corpus) -> Iterator[str]:
    """Point out columns that look as if they had a role, and choices that mislead or do nothing."""
    table, roles, options, spare = corpus.table, corpus.roles, corpus.options, corpus.unused_columns
    yield from table.notes
    of_units = roles.shape in ("units", "buckets")
    guesses = {role: likely_column(role, spare) for role in ("experiment", "metric")}
    readings = {
        "experiment": "Each row is taken for an independent experiment",
        "metric": "All rows are taken for one metric",
        "unit": "Each row is taken for a unit that was randomised on its own",
    }
    if of_units:
        readings["experiment"] = "All rows are taken for one experiment"
        guesses["experiment"] = guesses["experiment"] or (FILENAME if table.sources[1:] else "NAME")
    if roles.shape == "units":
        guesses["unit"] = next(filter(_AN_ID.search, spare), None)
    for role, name in guesses.items():
        if name and role not in roles and role not in options.columns:
            yield f"{readings[role]}. If a column names {role}s, add --column {role}={name}."
    for name in sorted(roles.results(table) & set(table.condition_columns.values())):
        yield (
            f"--where reads {name!r}, which depends on the tests' results. Scores are biased on "
            "tests that were chosen by their results."
        )
    if options.control and roles.shape in ("tests", "pairs"):
        yield "--control pairs no arms here, since each row is already a test."


def about_tests(found: Candidates) -> Iterator[str]:
    """Point out names that differ only in case, and a table in which every test has a copy."""
    metrics = [metric for metric, _ in found.group_names if metric]
    for role, names in (("metric", metrics), ("experiment", found.names.get("experiment", ()))):
        seen: dict[str, str] = {}
        for name in names if len(names) <= _TYPED else ():
            if (twin := seen.setdefault(name.casefold(), name)) != name:
                yield f"{twin!r} and {name!r} are read as two {role}s. If they are one, respell it."
                break
    estimate = found["estimate"]
    if "experiment" in found.names or (estimate == estimate[0]).sum() < 2:
        return
    if pd.DataFrame({"a": estimate, "b": found["variance"]}).duplicated(keep=False).all():
        yield (
            "Every test has an exact copy. If rows or files were given twice, the intervals are "
            "too narrow."
        )
