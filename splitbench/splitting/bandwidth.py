"""The bandwidth of the Richardson extrapolation to α = 1."""

_WIDEST_STEP = 0.4


def ladder_for(tests: int) -> tuple[float, ...]:
    """Return the α at λ = h, 2h, 3h.

    A wide step h keeps the variance low and a narrow one the bias. This is the widest that keeps
    the bias within a third of a standard error in the hardest ordinary case, a hard threshold on
    null effects. More rungs would allow a wider step, but leave the variance about the same.
    """
    step = round(min(0.27 * (5000 / tests) ** 0.22, _WIDEST_STEP), 3)
    return tuple(1 / (1 + step * rung) for rung in (1, 2, 3))
