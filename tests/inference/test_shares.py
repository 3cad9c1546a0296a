"""The profile likelihood interval of a share, against a general solver."""

import numpy as np
import pytest
from scipy import optimize, special

from splitbench.inference.shares import SignalToNoise, share


@pytest.mark.parametrize("sizes", [(150,), (60, 90)])
def test_the_ends_are_the_extremes_within_the_likelihood_bound(sizes):
    rng = np.random.default_rng(0)
    ids = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    strata = [SignalToNoise.of(rng.normal(0, 1.6, len(own)), own) for own in ids]
    once = [special.ndtr(each.effects - 1.96) for each in strata]
    found = share(strata, [chance**2 for chance in once], once, 0.95)

    lengths = [len(chance) for chance in once]
    weight, chance = np.repeat(sizes, lengths), np.concatenate(once)

    def parts(p):
        return np.split(p, np.cumsum(lengths)[:-1])

    def spare(p):
        fits = (s.counts @ np.log(q @ s.ratios) for s, q in zip(strata, parts(p), strict=True))
        return sum(fits) - np.log(0.05)  # half of χ² with two degrees of freedom

    for sign, end in ((1, found.low), (-1, found.high)):
        best = optimize.minimize(
            lambda p, sign=sign: sign * (p @ (weight * chance**2)) / (p @ (weight * chance)),
            np.concatenate([np.append(each.fit.shares, 0) for each in strata]),
            method="SLSQP",
            bounds=[(1e-12, 1)] * len(chance),
            constraints=[
                {"type": "ineq", "fun": spare},
                {"type": "eq", "fun": lambda p: [q.sum() - 1 for q in parts(p)]},
            ],
        )
        assert end == pytest.approx(sign * best.fun, abs=1e-3)
