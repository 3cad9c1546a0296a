"""What every corpus offers, and the corpus of summaries that each one comes to."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.methodology import Methodology
from splitbench.corpus.choices import BoardColumns, find_metrics
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles
from splitbench.corpus.tests import Tests
from splitbench.phrases import counted, listing
from splitbench.tables import Table

if TYPE_CHECKING:
    from splitbench.corpus.checks.sample_ratios import SampleRatios


#: A metric and a segment.
GroupName: TypeAlias = tuple[str | None, str | None]


def group_title(group: Any) -> str:
    """Name anything that has a ``metric`` and a ``segment``."""
    parts = (("metric", group.metric), ("segment", group.segment))
    pooled = ["all metrics"] if getattr(group, "pooled", ()) else []
    return ", ".join([*pooled, *(f"{kind} {name}" for kind, name in parts if name is not None)])


def once_each(groups: Sequence[Any], sentences: Iterable[Iterable[str]]) -> Iterator[str]:
    """State each of the groups' sentences once, and say for which, unless it is for all."""
    found: dict[str, dict[str, None]] = {}
    for group, own in zip(groups, sentences, strict=True):
        for text in own:
            found.setdefault(text, {})[group_title(group)] = None
    count = len(set(map(group_title, groups)))
    for text, names in found.items():
        yield (
            text
            if len(names) == count or "" in names
            else f"For {listing(names, 4)}: {text[0].lower()}{text[1:]}"
        )


@attrs.frozen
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
    """Past experiments, as ``read_corpus`` returns them.

    Attributes
    ----------
    table, roles, options
        The table, how its columns were understood, and the user's choices.
    notes
        Sentences on how the table was read. Those about one board are in its group's ``notes``.
    """

    name: str
    table: Table
    roles: Roles
    options: ReadOptions
    notes: tuple[str, ...] = ()

    @property
    def board_columns(self) -> BoardColumns:
        return BoardColumns.find(self.table, self.roles, self.options)

    @property
    def unused_columns(self) -> list[str]:
        """The table's columns that are not read."""
        used = {*self.roles.all(), *self.board_columns.names}
        return [name for name in self.table.columns if name not in used]

    def summarise(self) -> "SummaryCorpus":
        """Return each test's plain estimate. For units that takes a pass over the table."""
        raise NotImplementedError

    def unmet(self, methodology: Methodology) -> str | None:
        """Say why a methodology cannot run on this corpus, if it cannot."""
        for name in methodology.needs:
            if why := self._lacks(name):
                return why
        return None

    def _lacks(self, name: str) -> str | None:
        if name in self.options.context:
            return None
        return f"needs the column {name}: list it with --context {name}"

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each test, in the plain column names, with signs already turned."""
        frames = []
        for tests in self.summarise().groups:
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


@attrs.frozen(eq=False, kw_only=True, repr=False)
class SummaryCorpus(Corpus):
    """Past experiments, as tests.

    Attributes
    ----------
    groups
        The tests of each metric and segment, with the concerns that the checks raised.
    left_out
        The tests that are in no group, counted by cause.
    rows, filtered
        How many rows were read, and how many more failed ``where``.
    sample_ratios
        None if the corpus does not give the sizes of arms.
    """

    groups: tuple[Tests, ...]
    left_out: tuple[LeftOut, ...]
    rows: int
    filtered: int
    sample_ratios: "SampleRatios | None" = None

    def summarise(self) -> Self:
        return self

    def unmet(self, methodology: Methodology) -> str | None:
        return "needs unit data" if methodology.reduces else super().unmet(methodology)

    def _lacks(self, name: str) -> str | None:
        if name not in ("n_control", "n_treatment"):
            return super()._lacks(name)
        known = name in self.groups[0].sizes
        return None if known else f"needs {name}, which this corpus does not have"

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

    def __repr__(self) -> str:
        tests = counted(sum(map(len, self.groups)), "test")
        return f"<Corpus {self.name!r}: {tests} in {counted(len(self.groups), 'group')}>"
