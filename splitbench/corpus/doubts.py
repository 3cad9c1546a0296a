"""Notes on a table that can be read, but perhaps not as its owner meant."""

from collections.abc import Iterator, Sequence

import pandas as pd

from splitbench.contract.arrays import Floats
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles, likely_column
from splitbench.tables import Labels, Table

#: Nobody types more names than this.
_TYPED = 20_000


def about_table(
    table: Table, roles: Roles, options: ReadOptions, also_used: Sequence[str]
) -> Iterator[str]:
    """Point out columns that look as if they had a role, and choices that mislead or do nothing."""
    spare = [name for name in table.columns if name not in {*roles.all(), *also_used}]
    for role, reading in (
        ("experiment", "Each row is taken for an independent experiment"),
        ("metric", "All rows are taken for one metric"),
    ):
        if (
            role not in roles
            and role not in options.columns
            and (name := likely_column(role, spare))
        ):
            yield f"{reading}. If {name!r} names {role}s, add --column {role}={name}."
    for name in sorted(roles.results(table) & set(table.condition_columns.values())):
        yield (
            f"--where reads {name!r}, which depends on the tests' results. Scores are biased on "
            "tests that were chosen by their results."
        )
    if options.control and roles.shape != "arms":
        yield "--control pairs no arms here, since each row is already a test."


def near_twins(**labels: Labels | None) -> Iterator[str]:
    """Point out the first two names of each role that differ only in case."""
    for role, found in labels.items():
        seen: dict[str, str] = {}
        for name in found.names if found is not None and len(found.names) <= _TYPED else ():
            if (twin := seen.setdefault(name.casefold(), name)) != name:
                yield f"{twin!r} and {name!r} are read as two {role}s. If they are one, respell it."
                break


def doubled(estimate: Floats, variance: Floats) -> Iterator[str]:
    """Point out a table without ids in which every test appears more than once."""
    if (estimate == estimate[0]).sum() < 2:
        return
    if pd.DataFrame({"a": estimate, "b": variance}).duplicated(keep=False).all():
        yield (
            "Every test has an exact copy. If rows or files were given twice, the intervals are "
            "too narrow."
        )
