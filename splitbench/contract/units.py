"""What ``level="units"`` and ``level="moments"`` methodologies are handed.

An estimator sees outcomes as they were recorded and answers in their unit: the harness then turns
the sign of a metric where lower is better, and rescales. A rule sees such a metric negated, so it
always launches for higher.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import NotApplicable, PluginError
from splitbench.contract.views import Estimate

#: The columns of a unit corpus that ``needs`` may name, beside context columns.
ROLES = ("covariate", "stratum", "denominator")


def _lacks(role: str) -> NotApplicable:
    return NotApplicable(f"needs a {role} column, which this corpus does not have")


def _read_only(values: Array) -> Array:
    """Each call of a plugin has a copy of its own, so a lock that can be undone is enough."""
    view = np.asarray(values).view()
    view.setflags(write=False)
    return view


def _locked(columns: Mapping[str, Array]) -> dict[str, Array]:
    return {name: _read_only(values) for name, values in columns.items()}


def own_ratios(outcome: Floats, denominator: Floats) -> Floats:
    """Each unit's outcome over its denominator, or NaN where that is zero."""
    ratios: Floats = np.full(len(outcome), np.nan)
    np.divide(outcome, denominator, out=ratios, where=denominator != 0)
    return ratios


class Cap(NamedTuple):
    """The limits that outcomes were held within, and the share of units that they moved."""

    low: Any
    high: Any
    moved: Any


def _limits(low: Any, high: Any, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    none = np.full(shape, np.inf)
    return np.fmax(low, -none), np.fmin(high, none)


@attrs.frozen(eq=False)
class Arm:
    """One arm's training units, as read-only arrays with an element for each unit.

    Parameters
    ----------
    columns
        ``outcome``, and any of ``denominator``, ``covariates`` and ``stratum``.
    """

    _columns: Mapping[str, Array] = attrs.field(converter=_locked)

    @property
    def n(self) -> int:
        """The number of units."""
        return len(self.outcome)

    @property
    def outcome(self) -> Floats:
        """Each unit's outcome, summed over its rows. For a ratio metric, its numerator."""
        return self._columns["outcome"]

    @property
    def is_ratio(self) -> bool:
        """Whether the metric is the sum of ``outcome`` over the sum of ``denominator``."""
        return "denominator" in self._columns

    @property
    def denominator(self) -> Floats:
        """Each unit's denominator, or ones if the metric is a plain mean."""
        return self._columns["denominator"] if self.is_ratio else _read_only(np.ones(self.n))

    @property
    def covariates(self) -> Floats:
        """Units × covariates. A missing value is 0, and is flagged by 1 in an added column."""
        return self._columns.get("covariates", np.empty((self.n, 0)))

    @property
    def covariate(self) -> Floats:
        """The first covariate."""
        if not self.covariates.shape[1]:
            raise _lacks("covariate")
        return self.covariates[:, 0]

    @property
    def stratum(self) -> Integers:
        """Each unit's stratum, as a small integer that means the same in both arms."""
        if "stratum" not in self._columns:
            raise _lacks("stratum")
        return self._columns["stratum"]

    @property
    def mean(self) -> float:
        """The metric: the mean outcome, or the ratio of sums."""
        return float(self.outcome.sum() / (self.denominator.sum() if self.is_ratio else self.n))

    @property
    def linearised(self) -> Floats:
        """Values whose mean is the metric, and whose variance is the delta method's.

        For a plain mean they are ``outcome`` itself, so code that reads them serves both kinds.
        """
        if not self.is_ratio:
            return self.outcome
        ratio = self.mean
        return _read_only(
            ratio + (self.outcome - ratio * self.denominator) / self.denominator.mean()
        )

    def with_outcome(self, outcome: Floats) -> "Arm":
        """Return the same units with other outcomes, such as capped ones."""
        if np.shape(outcome) != self.outcome.shape:
            raise ValueError(f"{self.n} units cannot have outcomes of shape {np.shape(outcome)}")
        return Arm({**self._columns, "outcome": np.asarray(outcome, dtype=np.float64)})

    def where(self, keep: Array) -> "Arm":
        """Return the units for which ``keep`` is true."""
        return Arm({name: values[keep] for name, values in self._columns.items()})

    @property
    def measures(self) -> list[Floats]:
        """The outcome, any denominator, and each covariate."""
        return [self.outcome, *[self.denominator for _ in range(self.is_ratio)], *self.covariates.T]

    @property
    def _values(self) -> Floats:
        return own_ratios(self.outcome, self.denominator) if self.is_ratio else self.outcome


@attrs.frozen(eq=False)
class Units:
    """One test's training units.

    Attributes
    ----------
    control, treatment
        The two arms.
    context
        This test's value in each column that was listed as known before it ran.
    covariate_names
        The name of each column of ``covariates``.
    cap
        What ``capped`` did to make these units, which the board shows.
    """

    control: Arm
    treatment: Arm
    context: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)
    covariate_names: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    cap: Cap | None = attrs.field(default=None, kw_only=True)

    def with_outcomes(self, control: Floats, treatment: Floats) -> "Units":
        """Return the same units with other outcomes in each arm, to hand on to a later step."""
        return attrs.evolve(
            self,
            control=self.control.with_outcome(control),
            treatment=self.treatment.with_outcome(treatment),
        )

    def quantile(self, share: float, zeros: bool = False) -> float:
        """Return a quantile of both arms' outcomes together, or NaN if there are none.

        For a ratio metric it is of each unit's own ratio. Zeros count only if ``zeros`` is true.
        """
        pooled = np.concatenate([self.control._values, self.treatment._values])
        pooled = pooled[~np.isnan(pooled) & (zeros | (pooled != 0))]
        return float(np.quantile(pooled, share, overwrite_input=True)) if len(pooled) else np.nan

    def capped(self, low: float = -np.inf, high: float = np.inf, zeros: bool = False) -> "Units":
        """Return the units with outcomes, or own ratios, held within limits. NaN is no limit.

        Zeros are moved only if ``zeros`` is true.
        """
        least, most = _limits(low, high, ())
        outcomes, count = [], 0
        for arm in (self.control, self.treatment):
            values = arm._values
            moved = np.flatnonzero((values > most) | (values < least))
            moved = moved if zeros else moved[values[moved] != 0]
            outcomes.append(outcome := arm.outcome.copy())
            outcome[moved] = values[moved].clip(least, most) * arm.denominator[moved]
            count += len(moved)
        cap = Cap(least, most, count / (self.control.n + self.treatment.n))
        return attrs.evolve(self.with_outcomes(*outcomes), cap=cap)

    def difference(self) -> Estimate:
        """Return the plain estimate, treatment minus control, with its variance."""
        means, variance = [], 0.0
        for arm in (self.control, self.treatment):
            means.append(arm.mean)
            residual = arm.linearised - means[-1]
            variance += np.einsum("i,i", residual, residual) / (len(residual) * (len(residual) - 1))
        return Estimate(means[1] - means[0], variance)


@attrs.frozen(eq=False, slots=False)
class ArmMoments:
    """One arm's training moments, as read-only arrays whose first axis is the partition.

    Attributes
    ----------
    n
        The number of units.
    means, covariance
        The means and the sample covariance matrix of the outcome, then the denominator if
        ``is_ratio``, then the covariates. They are 0 where there are too few units.
    is_ratio
        Whether the metric is the mean outcome over the mean denominator.
    """

    n: Floats = attrs.field(converter=_read_only)
    means: Floats = attrs.field(converter=_read_only)
    covariance: Floats = attrs.field(converter=_read_only)
    is_ratio: bool = False

    @cached_property
    def mean(self) -> Floats:
        """The metric: the mean outcome, or the ratio of sums."""
        outcome = self.means[..., 0]
        return _read_only(outcome / self.means[..., 1] if self.is_ratio else outcome)

    @cached_property
    def variance(self) -> Floats:
        """The variance of a unit, by the delta method for a ratio. Over ``n``, it is ``mean``'s."""
        return _read_only(np.maximum(self._linearise(self._linearise(self.covariance)), 0.0))

    @property
    def covariate_mean(self) -> Floats:
        """Partitions × covariates."""
        return self.means[..., 1 + self.is_ratio :]

    @property
    def covariate_covariance(self) -> Floats:
        """Partitions × covariates × covariates."""
        return self.covariance[..., 1 + self.is_ratio :, 1 + self.is_ratio :]

    @cached_property
    def cross_covariance(self) -> Floats:
        """Partitions × covariates: each one's covariance with the (linearised) outcome."""
        return _read_only(self._linearise(self.covariance)[..., 1 + self.is_ratio :])

    def _linearise(self, values: Floats) -> Floats:
        """Apply the metric's gradient along the last axis."""
        if not self.is_ratio:
            return values[..., 0]
        shape = self.n.shape + (1,) * (values.ndim - 1 - self.n.ndim)
        ratio, denominator = self.mean.reshape(shape), self.means[..., 1].reshape(shape)
        linear: Floats = (values[..., 0] - ratio * values[..., 1]) / denominator
        return linear


class Outcomes(Protocol):
    """What can rank and cap the outcomes behind some moments."""

    def quantile(self, share: float, zeros: bool) -> Floats: ...
    def capped(self, low: Floats, high: Floats, zeros: bool) -> "Moments": ...


@attrs.frozen(eq=False, slots=False)
class Moments:
    """One test's training moments, for many partitions at once. Answer for each on its own.

    Attributes
    ----------
    control, treatment
        The two arms.
    context
        This test's value in each column that was listed as known before it ran.
    covariate_names
        The name of each covariate.
    cap
        What ``capped`` did to make these moments, which the board shows.
    """

    control: ArmMoments
    treatment: ArmMoments
    context: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)
    covariate_names: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    _by_stratum: Callable[[], "Moments"] | None = attrs.field(default=None, kw_only=True)
    _outcomes: Outcomes | None = attrs.field(default=None, kw_only=True)
    cap: Cap | None = attrs.field(default=None, kw_only=True)

    def quantile(self, share: float, zeros: bool = False) -> Floats:
        """``Units.quantile`` for each partition. It needs ``caps_only=True``."""
        return self._ranked().quantile(share, zeros)

    def capped(self, low: Any = -np.inf, high: Any = np.inf, zeros: bool = False) -> "Moments":
        """The moments of ``Units.capped`` for each partition. It needs ``caps_only=True``."""
        return self._ranked().capped(*_limits(low, high, self.control.n.shape), zeros)

    def _ranked(self) -> Outcomes:
        if self._outcomes is None:
            raise PluginError('can cap only at level="units", and with caps_only=True only once')
        return self._outcomes

    @cached_property
    def strata(self) -> "Moments":
        """The same moments within each stratum, which is a second axis after the partition."""
        if self._by_stratum is None:
            raise _lacks("stratum")
        return self._by_stratum()

    def difference(self) -> Estimate:
        """Return the plain estimate, treatment minus control, with its variance."""
        control, treatment = self.control, self.treatment
        variance = control.variance / control.n + treatment.variance / treatment.n
        return Estimate(treatment.mean - control.mean, variance)
