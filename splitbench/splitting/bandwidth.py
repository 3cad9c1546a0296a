"""How far from α = 1 the full-sample extrapolation starts."""

import numpy as np


def ladder_for(experiments: int) -> tuple[float, ...]:
    """Return the α at λ = h, 2h, 3h.

    A wide step h keeps the variance low and a narrow one the bias, so h shrinks as the corpus
    grows and its intervals narrow.
    """
    step = 0.2 * min((20_000 / experiments) ** (np.log(2) / np.log(50)), 1.0)
    return tuple(float(1 / (1 + round(step, 3) * rung)) for rung in (1, 2, 3))
