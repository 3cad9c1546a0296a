"""Calling protocols, and what they are handed: the views of the contract, and the exact test."""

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
