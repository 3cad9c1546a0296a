"""Tests on their way to a board: choose snapshots, leave out the unusable, scale and weigh."""

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus.choices import combine
from splitbench.corpus.corpus import LeftOut
from splitbench.corpus.forms import SIDES
from splitbench.corpus.identity import least
from splitbench.tables import Rows
from splitbench.tables.names import counted


@attrs.define(eq=False)
class Draft:
    """Parallel arrays by name, with an element for each test that is still in.

    ``index`` is the test's row among ``rows``, and ``group`` its place in ``group_names``.
    """

    rows: Rows
    group_names: list[tuple[str | None, str | None]]
    arrays: dict[str, Array]
    left_out: list[LeftOut] = attrs.field(factory=list)
    notes: list[str] = attrs.field(factory=list)

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def take(self, index: Array) -> None:
        self.arrays = {name: values[index] for name, values in self.arrays.items()}

    def leave_out(self, unusable: Array, reason: str) -> None:
        """Remove tests, and count them under ``reason``."""
        if not unusable.any():
            return
        index = self["index"][unusable]
        found = np.unique(self["group"][unusable], return_index=True, return_counts=True)
        for group, first, count in zip(*found, strict=True):
            metric, segment = self.group_names[group]
            place = self.rows.short_place(index[first])
            self.left_out.append(
                LeftOut(
                    metric=metric, segment=segment, reason=reason, tests=int(count), first=place
                )
            )
        self.take(~unusable)

    def choose_snapshots(self, series: Integers, age: Floats, horizon: float | None) -> None:
        """Keep one snapshot of each series: the last, or the last up to ``horizon``."""
        end = -least(series, -age)
        if horizon is None:
            if (earlier := age != end).any():
                self.notes.append(
                    "Each test is read at its last snapshot. If tests were stopped because of "
                    "their results, read them all at one age with --horizon."
                )
                self.take(~earlier)
            return
        slack = 1e-9 * abs(horizon)
        chosen = -least(series, np.where(age <= horizon + slack, -age, np.inf))
        kept = age == np.where(np.isfinite(chosen), chosen, end)
        short, late = (end < horizon - slack)[kept], np.isinf(chosen)[kept]
        self.take(kept)
        self.notes.append(
            f"Each test is read at its snapshot of age {horizon:g}, or the one before."
        )
        self.leave_out(
            short,
            f"ended before the horizon. If results decided that, the rest are a biased sample; "
            f"every test reached --horizon {end.min(initial=np.inf):g}",
        )
        self.leave_out(late[~short], "no snapshot is as early as the horizon")

    def leave_out_unusable(self) -> None:
        for size in ("n_control", "n_treatment"):
            if size in self:
                self.leave_out(self[size] < 2, "an arm has fewer than 2 units")
        self.leave_out(~np.isfinite(self["estimate"]), "the estimate is missing or infinite")
        self.leave_out(~np.isfinite(self["variance"]), "the standard error is missing or infinite")
        self.leave_out(self["variance"] == 0, "the standard error is zero")
        self.leave_out(self["weight"] == 0, "the weight is zero")
        for size in ("n_control", "n_treatment"):
            if size in self and (unknown := int(np.isnan(self[size]).sum())):
                del self.arrays[size]
                self.notes.append(
                    f"{size} is not used: it is empty for {counted(unknown, 'test')}."
                )

    def make_relative(self) -> None:
        """Divide by the mean over all arms. The control's alone shares the estimate's noise."""
        if "mean_control" not in self:
            raise InputError(
                "--scale relative needs the metric's level. Give a row for each arm, or add "
                "--column mean_control=NAME. Estimates that are already relative need no --scale."
            )
        self.leave_out(~np.isfinite(self["mean_control"]), "the control's mean is missing")
        self.arrays["level"] = np.abs(self._pooled(*(self[f"mean_{side}"] for side in SIDES)))
        typical = self._pooled(self["variance"], self["variance"])
        self.leave_out(
            self["level"] < 2 * np.sqrt(typical),
            "the metric's mean is too near zero, for its noise, to divide by",
        )
        self.rescale(1 / self["level"])
        self.notes.append("Effects are relative to each experiment's mean over all its arms.")

    def rescale(self, factor: Floats) -> None:
        for name in self.arrays.keys() & {"estimate", "per_success"}:
            self.arrays[name] = self[name] * factor
        for name in self.arrays.keys() & {"variance", "variance_control", "variance_treatment"}:
            self.arrays[name] = self[name] * factor**2

    def weigh_by_precision(self) -> None:
        """Weigh by 1/variance, pooled over arms: an arm's own variance moves with its mean."""
        variance = self["variance"]
        if "variance_control" in self:
            of_unit = self._pooled(*(self[f"variance_{s}"] * self[f"n_{s}"] for s in SIDES))
            variance = of_unit * (1 / self["n_control"] + 1 / self["n_treatment"])
        self.arrays["weight"] = self["weight"] / variance
        self.notes.append("Tests are weighted by their precision.")

    def _pooled(self, control: Floats, treatment: Floats) -> Floats:
        """Average over an experiment's units, counting a shared control once."""
        cell = combine(self["experiment"], self["group"], self.arrays.get("control"))
        sized = "n_control" in self and "n_treatment" in self
        n_control, n_treatment = (self[f"n_{s}"] if sized else np.ones(len(cell)) for s in SIDES)
        n_control = n_control / np.bincount(cell)[cell]
        total = np.bincount(cell, n_control * control + n_treatment * treatment)
        pooled: Floats = (total / np.bincount(cell, n_control + n_treatment))[cell]
        return pooled
