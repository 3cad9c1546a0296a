"""Performance that is a ratio of two means, by the delta method."""

import attrs

from splitbench.contract.arrays import Floats
from splitbench.scoring.scores import Imagined, Scores


def linearised(above: Scores, below: Scores) -> Scores:
    """Return scores R + (a − R·b)/B, where B is the mean of b and R the ratio of the means.

    Their mean is R, and their variances and covariances are to first order those of the ratios.
    """
    share = above.weight / above.weight.sum()
    sizes = below.values @ share
    ratios = above.values @ share / sizes

    def change(name: str, a: Floats | float, b: Floats | float) -> Floats:
        row = above.names.index(name)
        found: Floats = (a - ratios[row] * b) / sizes[row]
        return found

    def imagined(name: str, a: Imagined, b: Imagined) -> Imagined:
        return attrs.evolve(
            a,
            unseen=ratios[above.names.index(name)] + change(name, a.unseen, b.unseen),
            redrawn=change(name, a.redrawn, b.redrawn),
            sampled=change(name, a.sampled, b.sampled),
            error_slope=float(change(name, a.error_slope, b.error_slope)),
        )

    tops, bottoms = above.imagined or {}, below.imagined or {}
    return attrs.evolve(
        above,
        values=ratios[:, None] + (above.values - ratios[:, None] * below.values) / sizes[:, None],
        refit={name: change(name, gap, below.refit[name]) for name, gap in above.refit.items()},
        imagined={k: imagined(k, row, bottoms[k]) for k, row in tops.items() if k in bottoms},
        allowance=above.allowance / sizes.min(initial=1.0),
    )
