"""A corpus of summaries, once it has been read."""

from collections.abc import Iterable
from typing import Self

import attrs
import numpy as np
import pandas as pd

from splitbench.corpus.choices import find_metrics
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles
from splitbench.corpus.tests import Tests
from splitbench.tables import Table
from splitbench.tables.names import counted


@attrs.frozen(kw_only=True)
class LeftOut:
    """Tests of one metric and segment that no methodology is scored on.

    Attributes
    ----------
    reason
        Why, as a clause.
    first
        Where the first of them is.
    """

    metric: str | None
    segment: str | None
    reason: str
    tests: int
    first: str | None = None

    def __str__(self) -> str:
        where = f" ({'first at ' if self.tests > 1 else ''}{self.first})" if self.first else ""
        return f"Left out {counted(self.tests, 'test')}{where}: {self.reason}."


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Corpus:
    """Past experiments, as tests.

    Attributes
    ----------
    groups
        The tests of each metric and segment.
    notes
        Sentences on how the table was read. Those about one board are in its group's ``notes``.
    left_out
        The tests that are in no group, counted by cause.
    roles, table
        How the table was understood, and the table itself.
    rows, filtered
        How many rows were read, and how many more failed ``where``.
    """

    name: str
    groups: tuple[Tests, ...]
    options: ReadOptions = attrs.field(factory=ReadOptions)
    notes: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    roles: Roles | None = None
    table: Table | None = None
    rows: int | None = None
    filtered: int = 0

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics. A corpus without a metric column has none."""
        return tuple(dict.fromkeys(t.metric for t in self.groups if t.metric is not None))

    def select(self, metrics: Iterable[str]) -> Self:
        """Return the corpus of these metrics alone."""
        names = find_metrics(metrics, self.metrics, "--metric")
        return attrs.evolve(
            self,
            groups=tuple(tests for tests in self.groups if tests.metric in names),
            left_out=tuple(left for left in self.left_out if left.metric in names),
            options=attrs.evolve(self.options, metric=tuple(names)),
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each test, in the plain column names, with signs already turned."""
        frames = []
        for tests in self.groups:
            columns = {
                "metric": tests.metric,
                "segment": tests.segment,
                "experiment": tests.experiment_id,
                "arm": tests.arm,
                "control": tests.control,
                "estimate": tests.estimate,
                "std_error": np.sqrt(tests.variance),
                "weight": tests.weight,
                **tests.sizes,
            }
            present = {name: cells for name, cells in columns.items() if cells is not None}
            context = {name: cells for name, cells in tests.context.items() if name not in present}
            frames.append(pd.DataFrame(present | context))
        return pd.concat(frames, ignore_index=True)

    def __repr__(self) -> str:
        tests = counted(sum(map(len, self.groups)), "test")
        return f"<Corpus {self.name!r}: {tests} in {counted(len(self.groups), 'group')}>"
