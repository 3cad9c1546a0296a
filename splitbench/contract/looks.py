"""What a stopping rule is handed and returns, and what is known of its decision afterwards."""

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, read_only_floats
from splitbench.contract.views import Split

#: Stop the test and launch the treatment.
LAUNCH = 1
#: Stop the test and keep the control.
STOP = -1
#: Wait for the next look. At the last, this keeps the control.
CONTINUE = 0


@attrs.frozen(eq=False, slots=False)
class Look(Split):
    """Running tests at one interim analysis. The arrays describe the data so far.

    Attributes
    ----------
    fraction
        One number: the share of the planned sample that is in. It is 1 at the last look.
    fractions
        That share at every look, which is fixed before the tests start.
    """

    fraction: float = attrs.field(kw_only=True, converter=np.float64)
    fractions: tuple[float, ...] = attrs.field(
        kw_only=True,
        default=attrs.Factory(lambda self: tuple({self.fraction: 0, 1.0: 0}), takes_self=True),
    )

    @classmethod
    def at(cls, view: Split, fraction: float, fractions: tuple[float, ...]) -> "Look":
        """Show a view as a look. It shares the arrays, so rules need one square root in all."""
        look = object.__new__(cls)
        vars(look).update(vars(view), std_error=view.std_error, fractions=fractions)
        vars(look)["fraction"] = np.float64(fraction)
        return look

    @property
    def index(self) -> int:
        """This look's place in ``fractions``."""
        return self.fractions.index(self.fraction)


@attrs.frozen(eq=False)
class Decision:
    """A rule's output with its duration, for a performance function of stopping rules.

    Attributes
    ----------
    launch
        The probability that each test is launched.
    fraction
        The share of its planned sample that it is expected to use: 1 for a plain launch rule.
    """

    launch: Floats = attrs.field(converter=read_only_floats)
    fraction: Floats = attrs.field(converter=read_only_floats)
