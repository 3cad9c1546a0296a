"""The weights of a finite mixture, by maximum likelihood."""

import numpy as np

from splitbench.contract.arrays import Floats

_FINAL_GAP = 1e-14


def mixing_weights(density: Floats, weight: Floats) -> Floats:
    """Fit the shares of known components: Kiefer and Wolfowitz's estimator, on a grid.

    The problem is convex. It is solved by a primal-dual interior-point method, with Mehrotra's
    predictor and corrector. Subtracting the sum of the shares from the objective makes them add up
    to 1 at the optimum, so only their signs need constraints.

    Parameters
    ----------
    density
        Each component's density at each observation, component × observation. A column may be
        scaled by any positive factor.
    weight
        Each observation's weight. They sum to 1.

    Returns
    -------
    numpy.ndarray
        The shares that maximise ``weight @ log(shares @ density)``.

    References
    ----------
    Koenker and Mizera, "Convex Optimization, Shape Constraints, Compound Decisions, and Empirical
    Bayes Rules".
    """
    count = len(density)
    shares, slack = np.full(count, 1 / count), np.ones(count)
    root = np.sqrt(weight)
    for _ in range(200):
        scaled = density * (root / (shares @ density))
        gradient = scaled @ root - 1
        gap = shares @ slack / count
        if gap < 1.001 * _FINAL_GAP and np.abs(gradient + slack).max() < 1e-12:
            break
        system = scaled @ scaled.T + np.diag(slack / shares)
        move = np.linalg.solve(system, gradient)
        slack_move = -slack - slack / shares * move
        length = min(_room(shares, move), _room(slack, slack_move))
        hoped = (shares + length * move) @ (slack + length * slack_move) / count
        target = max(gap * (hoped / gap) ** 3, gap / 100, _FINAL_GAP)
        push = (target - (target > _FINAL_GAP) * length * move * slack_move) / shares
        move = np.linalg.solve(system, gradient + push)
        slack_move = push - slack - slack / shares * move
        shares = shares + _room(shares, move) * move
        slack = slack + _room(slack, slack_move) * slack_move
    shares[shares < slack] = 0
    shares /= shares.sum()
    return shares


def _room(values: Floats, move: Floats) -> float:
    """Return the longest part of ``move`` that leaves ``values`` safely positive."""
    return 1 / max(float((-move / values).max()) / 0.99, 1)
