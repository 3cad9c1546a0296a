"""What is kept of an experiment once its units are gone. It is all plain JSON."""

from typing import Any, Self

import attrs


@attrs.frozen(kw_only=True)
class Record:
    """One test on the full sample, in the metric's recorded sign and unit.

    Attributes
    ----------
    buckets
        The fewer of its two arms' buckets.
    numbers
        Columns for the last stage: each arm's ``n_``, ``mean_`` and ``variance_``; ``weight``;
        ``turns``; the two measures of ``Sums.tails``, averaged over its arms; and the larger of
        their ``denominator_noise``.
    currencies
        The control's and the treatment's, where the table shows them.
    checksums
        A number for each covariate, the strata and the dates, which moves if they are edited.
    context
        Each column's text, then its value: a number, or a date in ISO form, or None for text.
    covariance
        By other metric: the covariance of the two estimates, and the control's part of it.
    """

    metric: str | None
    segment: str | None
    arm: str
    control: str
    estimate: float
    variance: float
    buckets: int
    numbers: dict[str, float]
    currencies: list[str] = attrs.field(factory=lambda: ["", ""])
    checksums: dict[str, float]
    context: dict[str, list[Any]]
    covariance: dict[str, list[float]]

    @property
    def group(self) -> tuple[str | None, str | None]:
        return self.metric, self.segment


@attrs.frozen(kw_only=True)
class Summary:
    """One experiment's tests, and what was left out of it.

    Attributes
    ----------
    left_out
        The metric, the segment and the reason, for each test that is not among ``records``.
    tally
        Counts of rows that were summed or left out.
    """

    experiment: str
    records: list[Record] = attrs.field(factory=list)
    left_out: list[tuple[str | None, str | None, str]] = attrs.field(factory=list)
    tally: dict[str, int] = attrs.field(factory=dict)
    arms: list[str] = attrs.field(factory=list)
    metrics: list[str] = attrs.field(factory=list)

    def to_dict(self) -> dict[str, Any]:
        shallow = [attrs.asdict(record, recurse=False) for record in self.records]
        return attrs.asdict(self, recurse=False) | {"records": shallow}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        records = [Record(**record) for record in stored["records"]]
        return attrs.evolve(cls(**stored), records=records)
