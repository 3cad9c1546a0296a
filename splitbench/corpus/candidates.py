"""Tests on their way to a board, as columns: what a table of any shape is turned into."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.corpus.choices import combine
from splitbench.corpus.corpus import GroupName, LeftOut
from splitbench.corpus.forms import SIDES
from splitbench.corpus.tests import Concern, Snapshots

TOO_FEW_UNITS = "an arm has fewer than 2 units"
OWN_ROW = "the row is the control's own"
A_A_TEST = "it is an A/A test"
COPIED = "its experiment is an exact copy of another"
#: Leaving these out loses nothing.
NO_LOSS = (OWN_ROW, A_A_TEST, COPIED)
ONE_ARM = "the experiment has only one arm"
NO_CONTROL = "the experiment has no control. --control can be given once for each name in use"


def parted_by(columns: Sequence[str]) -> str:
    """The reason for which an arm is left out when its segment lacks its control."""
    return (
        f"--by {', '.join(columns)} puts the experiment's arms in different segments. "
        "Give its arms one value, or use --context for a column that describes an arm"
    )


def unusable(estimate: Any, variance: Any, weight: Any) -> dict[str, Any]:
    """Return each reason not to score a test, and whether it holds: for one test or for arrays."""
    return {
        "the estimate is missing or infinite": ~np.isfinite(estimate),
        "the standard error is missing or infinite": ~np.isfinite(variance),
        "the standard error is zero": variance == 0,
        "the weight is zero": weight == 0,
    }


@attrs.define(eq=False)
class Candidates:
    """Parallel arrays by name, with an element for each test that is still in.

    Attributes
    ----------
    place
        Says where the test of an ``origin`` is, for a message.
    arrays
        ``origin`` (its row or record), ``group`` (its place in ``group_names``), ``experiment``,
        ``weight``, ``estimate`` and ``variance``. Where known, each arm's ``n_``, ``mean_`` and
        ``variance_`` (of that mean), and other fields of ``Tests``.
    names
        What the codes in ``experiment``, ``arm`` and ``control`` stand for.
    by_origin
        Those fields of ``Tests`` that map names to arrays, with an element for each origin.
    group_notes, concerns
        Sentences about one metric and segment, and what reading found against it.
    """

    place: Callable[[int], str]
    group_names: list[GroupName]
    arrays: dict[str, Array]
    names: dict[str, Array] = attrs.field(factory=dict)
    by_origin: dict[str, Mapping[str, Array]] = attrs.field(factory=dict)
    snapshots: Snapshots | None = None
    left_out: list[LeftOut] = attrs.field(factory=list)
    notes: list[str] = attrs.field(factory=list)
    group_notes: dict[GroupName, list[str]] = attrs.field(factory=dict)
    concerns: dict[GroupName, Concern] = attrs.field(factory=dict)

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def __len__(self) -> int:
        return len(self["origin"])

    def take(self, index: Array) -> None:
        self.arrays = {name: values[index] for name, values in self.arrays.items()}

    def leave_out(self, unusable: Array, reason: str) -> None:
        """Remove tests, and count them under ``reason``."""
        if not unusable.any():
            return
        origin = self["origin"][unusable]
        found = np.unique(self["group"][unusable], return_index=True, return_counts=True)
        for group, first, count in zip(*found, strict=True):
            (metric, segment), place = self.group_names[group], self.place(origin[first])
            self.left_out.append(LeftOut(metric, segment, reason, int(count), place))
        self.take(np.flatnonzero(~unusable))

    def rescale(self, factor: Floats) -> None:
        """Change each test's unit or sign."""
        for name in self.arrays.keys() & {"estimate", "factor"}:
            self.arrays[name] = self[name] * factor
        for name in self.arrays.keys() & {"variance", "variance_control", "variance_treatment"}:
            self.arrays[name] = self[name] * factor**2

    def pooled(self, control: Floats, treatment: Floats) -> Floats:
        """Average over an experiment's units, counting a shared control once."""
        cell = combine(self["experiment"], self["group"], self.arrays.get("control"))
        sized = "n_control" in self and "n_treatment" in self
        n_control, n_treatment = (self[f"n_{s}"] if sized else np.ones(len(cell)) for s in SIDES)
        n_control = n_control / np.bincount(cell)[cell]
        total = np.bincount(cell, n_control * control + n_treatment * treatment)
        pooled: Floats = (total / np.bincount(cell, n_control + n_treatment))[cell]
        return pooled

    def pooled_variance(self) -> Floats:
        """Return each test's variance as if its experiment's arms shared one spread.

        An arm's own variance moves with its mean, so whatever is divided by it is biased.
        """
        if "variance_control" not in self:
            return self["variance"]
        of_unit = self.pooled(*(self[f"variance_{s}"] * self[f"n_{s}"] for s in SIDES))
        variance: Floats = of_unit * (1 / self["n_control"] + 1 / self["n_treatment"])
        return variance
