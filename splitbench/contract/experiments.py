"""What a methodology with ``level="experiment"`` is handed."""

from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, read_only_floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.views import Columns, Noisy, Sized

#: What a rule returns for an experiment in which it launches no arm.
NO_LAUNCH = -1


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Experiments(Noisy, Sized):
    """S training splits of E experiments that each have K treatment arms and M metrics.

    Work along the last axes, and NumPy broadcasts over the rest. A rule returns an S × E array
    with the index of the arm to launch or ``NO_LAUNCH``, or S × E × K probabilities. An estimator
    returns S × E × K estimates of the effect on the reward.

    Attributes
    ----------
    metrics
        The M names. The first is the reward.
    estimates
        S × E × K × M: each arm minus the control, on each metric. Higher is better.
    joint_covariance
        E × K × M × K × M: the sampling covariance of ``estimates``.
    context
        E × K arrays: the columns listed as known before the test ran.
    weight
        Each experiment's weight on the board, for ``fit``.
    hidden
        Metrics of the corpus that cannot be shown, each with the reason.
    """

    metrics: tuple[str, ...]
    estimates: Floats = attrs.field(converter=read_only_floats)
    joint_covariance: Floats = attrs.field(converter=read_only_floats)
    context: Mapping[str, Array] = attrs.field(factory=dict)
    sizes: Mapping[str, Array] = attrs.field(factory=dict)
    weight: Floats = attrs.field(
        converter=read_only_floats,
        default=attrs.Factory(lambda self: np.ones(self.estimates.shape[1]), takes_self=True),
    )
    hidden: Mapping[str, str] = attrs.field(factory=dict)

    @property
    def arms(self) -> int:
        """K, which leaves out the control."""
        return int(self.estimates.shape[2])

    @property
    def estimate(self) -> Floats:
        """S × E × K estimates of the reward."""
        return self.estimates[..., 0]

    @property
    def covariance(self) -> Floats:
        """E × K × K sampling covariance of ``estimate``. Arms covary through their control."""
        return self.joint_covariance[:, :, 0, :, 0]

    @property
    def variance(self) -> Floats:  # type: ignore[override]
        """E × K sampling variances of ``estimate``."""
        return np.diagonal(self.covariance, axis1=1, axis2=2)

    def select(self, *metrics: str) -> Self:
        """Return these metrics alone, so that ``estimate`` and the rest describe the first."""
        names = tuple(map(str, metrics))
        for name in names:
            if name not in self.metrics:
                known = ", ".join((*self.metrics, *self.hidden))
                absent = f"reads the metric {name!r}, which is not among {known}"
                raise NotApplicable(self.hidden.get(name, absent))
        if names == self.metrics:
            return self
        index = [self.metrics.index(name) for name in names]
        return attrs.evolve(
            self,
            metrics=names,
            estimates=self.estimates[..., index],
            joint_covariance=self.joint_covariance[:, :, index][..., index],
        )

    def with_more_data(self, factor: float) -> Self:
        """Return the same estimates with the covariance of ``factor`` times as many units."""
        return attrs.evolve(
            self,
            joint_covariance=self.joint_covariance / factor,
            sizes=Columns(self.sizes, lambda size: size * factor),
        )
