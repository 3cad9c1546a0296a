"""Approximate any function of the estimate and the log standard error by bicubic pieces."""

import heapq
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from numpy.polynomial.polynomial import polyvander

from splitbench.contract.arrays import Floats

#: Chebyshev points of the second kind, drawn in a little: a jump on an edge belongs to one side.
_NODES = np.cos(np.linspace(np.pi, 0, 13)) * (1 - 1e-9)
_EVEN = np.linspace(-1, 1, 50)[1:-1]
#: A piece this narrow, in asinh z or the log standard error, holds a jump and is left alone.
_NARROWEST = 1e-7


@attrs.frozen(eq=False)
class _Piece:
    """``box`` is (z, log error) × (from, to), and the polynomial is about its centre.

    ``error`` is in multiples of the tolerance.
    """

    box: Floats
    coefficients: Floats
    error: float
    worst_axis: int

    def __lt__(self, other: "_Piece") -> bool:
        return self.urgency > other.urgency

    @property
    def widths(self) -> Floats:
        return np.ptp([np.arcsinh(self.box[0]), self.box[1]], axis=1)  # type: ignore[no-any-return]

    @property
    def urgency(self) -> float:
        """Wide pieces go first, so that a jump along a curve cannot take the whole budget."""
        return float(min(self.error, 300.0) * self.widths.prod() ** 0.5)


def spline(
    function: Callable[[Floats, Floats], Floats],
    box: Floats,
    tolerance: Callable[[Floats], Any],
    most: int,
) -> Callable[[Any, Any], Any]:
    """Halve the worst piece until all are within ``tolerance``, or there are ``most``.

    ``function`` takes z, or the estimate in another unit, and the log standard error, on which the
    tolerance may depend. Beyond ``box`` the result is linear in the first, and flat in the other.
    """
    reach = box[0, 1]
    done: list[_Piece] = []
    pending = [_fit(function, box, reach, tolerance)]
    while pending and len(pending) + len(done) < most:
        piece = heapq.heappop(pending)
        axis = piece.worst_axis
        if piece.error <= 1 or piece.widths[axis] < _NARROWEST:
            done.append(piece)
            continue
        middle = np.sinh(np.arcsinh(piece.box[0]).mean()) if axis == 0 else piece.box[1].mean()
        for side in (0, 1):
            half = piece.box.copy()
            half[axis, side] = middle
            heapq.heappush(pending, _fit(function, half, reach, tolerance))
    boxes = np.stack([piece.box for piece in done + pending], axis=-1)[..., None]
    coefficients = np.stack([piece.coefficients for piece in done + pending], axis=-1)[..., None]
    centres = boxes.mean(axis=1)
    edges = np.where(boxes == box[..., None, None], [[[-1e300]], [[1e300]]], boxes)

    def approximation(z: Any, log_error: Any) -> Any:
        inside: Any = 1.0
        for value, (low, high) in zip((z, log_error), edges, strict=True):
            if np.ptp(low):  # along an axis that is never cut, every piece reaches both ends
                own = (value >= low) & (value < high)
                inside = own if isinstance(inside, float) else inside & own
        across, up = z - centres[0], np.clip(log_error, *box[1]) - centres[1]
        value = _horner([_horner(row, across) for row in coefficients.swapaxes(0, 1)], up)
        return np.where(inside, value, 0.0).sum(axis=0)

    return approximation


def _horner(coefficients: Any, x: Any) -> Any:
    value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def _fit(
    function: Callable[[Floats, Floats], Floats],
    box: Floats,
    reach: float,
    tolerance: Callable[[Floats], Any],
) -> _Piece:
    half = np.ptp(box, axis=1) / 2
    z, log_error = box.mean(axis=1)[:, None] + half[:, None] * _NODES
    # Across a wide piece, points that are even in z would miss what happens at its near end.
    z = np.append(z, np.sinh(np.arcsinh(box[0]).mean() + np.ptp(np.arcsinh(box[0])) / 2 * _EVEN))
    values = function(np.repeat(z, len(_NODES)), np.tile(log_error, len(z))).reshape(len(z), -1)
    allowed = tolerance(log_error)
    degree = 1 if np.abs(box[0]).max() == reach else 3
    across, up = polyvander((z - box[0].mean()) / half[0], degree), polyvander(_NODES, 3)
    in_z, in_error = np.linalg.pinv(across), np.linalg.pinv(up)
    found = in_z @ values @ in_error.T
    found[np.abs(found) < np.min(allowed) / 100] = 0
    misses = [values - across @ in_z @ values, values - values @ in_error.T @ up.T]
    coefficients = np.zeros((4, 4))
    coefficients[: degree + 1] = found / polyvander(half[0], degree).T / polyvander(half[1], 3)
    error = float(np.abs((values - across @ found @ up.T) / allowed).max())
    return _Piece(
        box, coefficients, error, int(np.argmax((np.abs(misses) / allowed).max(axis=(1, 2))))
    )
