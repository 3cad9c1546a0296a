"""The contract's views, within reach of this package's lazy names."""

from splitbench.contract.protocol import (
    Days,
    Outcomes,
    Panel,
    Schedule,
    Uplift,
    after_washout,
    daily_mean,
)

__all__ = ["Days", "Outcomes", "Panel", "Schedule", "Uplift", "after_washout", "daily_mean"]
