"""Posterior means as an estimator: exact, or read from a table for speed."""

from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import NDArray

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.mixture import CHUNK, Mixture

_ROW_STEP = 0.1
_HALF = 128
_BEND = 4.0
_PLACES = np.arange(1 - _HALF, _HALF) / _HALF
_Z = _BEND * _PLACES / (1 - np.abs(_PLACES))
_WIDTHS = np.diff(_Z)
#: The table's error, in standard errors.
_TOLERANCE = 0.01


@attrs.frozen(eq=False, slots=False)
class Posterior:
    """The posterior under a prior's ``body``, which spans the history, and its ``tail`` beyond.

    The table's rows are even in the log of the standard error, and span ``variances``. Its columns
    are even in z/(4 + |z|), and it is linear in z between them. Tests beyond its edges, or where
    it is too bent, are worked out one by one.
    """

    body: Mixture
    tail: Mixture
    variances: Floats

    def exact(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return self.body.joined(self.tail).posterior(estimate, variance)

    def tabulated(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        lowest, lines = self._table
        error = np.sqrt(variance)
        z = estimate / error
        size = np.abs(z)
        rise = np.log(error)
        rise -= lowest
        rise *= 1 / _ROW_STEP
        outside = (size >= _Z[-1] * 0.999) | (rise < 0) | (rise >= lines.shape[-1] // (len(_Z) - 1))
        row = np.floor(rise)
        rise -= row
        size += _BEND
        column = np.divide(z, size, out=size)
        column *= _HALF
        column += _HALF - 1
        row *= len(_Z) - 1
        row += column
        cell = row.astype(np.intp)
        mean, spread = _read(lines, cell, z, rise)
        mean *= error
        spread *= variance
        outside |= np.isnan(mean)
        if len(beyond := np.flatnonzero(outside)):
            mean[beyond], spread[beyond] = self._direct(
                np.clip(estimate[beyond], -1e100, 1e100), np.clip(variance[beyond], 1e-100, 1e100)
            )
        return mean, spread

    @cached_property
    def _table(self) -> tuple[float, Floats]:
        # Training splits are noisier than the history, so the table reaches further up.
        lowest = max(np.log(self.variances.min()) / 2 - 0.3, -6.0)
        highest = min(np.log(self.variances.max()) / 2 + 0.6, 6.0)
        rows = max(int((highest - lowest) / _ROW_STEP + 1.5), 2)
        error = np.exp(lowest + _ROW_STEP * np.arange(rows + 1))[:, None]
        if self.body.means.any() or self.tail.means.any():
            mean, spread = self._direct(_Z * error, error**2)
        else:  # the prior is symmetric, so half of the columns give the rest
            mean, spread = self._direct(_Z[_HALF - 1 :] * error, error**2)
            mean, spread = np.hstack([-mean[:, :0:-1], mean]), np.hstack([spread[:, :0:-1], spread])
        table = np.array([mean / error, spread / error**2])
        lines = _lines(table)
        lines[0, 0, _bent(table[0]).ravel()] = np.nan
        return lowest, lines

    def _direct(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Use the body alone, save for large estimates on which the tail shows."""
        mean, spread = self.body.posterior(estimate, variance)
        variance = np.broadcast_to(variance, estimate.shape)
        # The tail's odds are below this, and it can move an estimate by no more than the body has.
        odds = np.square(estimate) / self.body.variances[-1]
        moved = np.square((estimate - mean) * np.minimum(odds, 1))
        far = (odds > 0.01) & (moved > (_TOLERANCE / 2) ** 2 * variance)
        if far.any():
            whole = self.exact(estimate[far], variance[far])
            shows = np.square(whole[0] - mean[far]) > (_TOLERANCE / 2) ** 2 * variance[far]
            mean[far] = np.where(shows, whole[0], mean[far])
            spread[far] = np.where(shows, whole[1], spread[far])
        return mean, spread


class PosteriorMean:
    """An estimator for which (δ − location)/scale has the prior of ``_posterior``."""

    _posterior: Posterior
    _centre: float
    _unit: float

    def _location_and_scale(self, variance: Floats) -> tuple[Floats | float, Floats | float]:
        """Return those of tests with this variance on their whole sample."""
        return self._centre, self._unit

    def __call__(self, split: sb.Split) -> sb.Estimate:
        estimate, variance = split.estimate.ravel(), np.maximum(split.variance.ravel(), 1e-300)
        mean, spread = np.empty(len(estimate)), np.empty(len(estimate))
        with np.errstate(all="ignore"):
            for start in range(0, len(estimate), CHUNK // 4):
                part = slice(start, start + CHUNK // 4)
                mean[part], spread[part] = self._apply(
                    self._posterior.tabulated, estimate[part], variance[part], split.share
                )
        return sb.Estimate(mean.reshape(split.estimate.shape), spread.reshape(split.estimate.shape))

    def exactly(self, split: sb.Split) -> sb.Estimate:
        """The same without the table, for a model in production."""
        found = self._apply(self._posterior.exact, split.estimate, split.variance, split.share)
        return sb.Estimate(*found)

    def _apply(
        self,
        posterior: Callable[[Floats, Floats], tuple[Floats, Floats]],
        estimate: Floats,
        variance: Floats,
        share: float,
    ) -> tuple[Floats, Floats]:
        location, scale = self._location_and_scale(variance * share)
        square = scale**2
        mean, spread = posterior((estimate - location) / scale, variance / square)
        return location + scale * mean, square * spread


def _lines(table: Floats) -> Floats:
    """Return each cell's intercept and slope in z, and the rise of each to the next row."""
    slope = np.diff(table) / _WIDTHS
    line = np.array([table[..., :-1] - slope * _Z[:-1], slope])
    return np.concatenate([line[:, :, :-1], np.diff(line, axis=2)]).reshape(4, len(table), -1)


def _bent(table: Floats) -> NDArray[np.bool_]:
    """Mark the cells with a corner at which the table is too far from straight to interpolate."""
    bend = np.zeros_like(table)
    bend[:, 1:-1] = np.abs(np.diff(np.diff(table) / _WIDTHS)) * _WIDTHS[1:]
    bend += np.abs(np.diff(table, 2, axis=0)).take(range(-1, len(table) - 1), axis=0, mode="clip")
    corner = bend / 8 > _TOLERANCE
    return corner[:-1, :-1] | corner[:-1, 1:] | corner[1:, :-1] | corner[1:, 1:]


def _read(lines: Floats, cell: NDArray[np.intp], z: Floats, rise: Floats) -> Floats:
    value, slope, more, more_slope = lines.take(cell, axis=2, mode="clip")
    more_slope *= rise
    slope += more_slope
    slope *= z
    more *= rise
    value += more
    value += slope
    return value  # type: ignore[no-any-return]
