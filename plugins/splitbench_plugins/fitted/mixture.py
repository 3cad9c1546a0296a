"""The posterior under a prior that is a mixture of normal distributions."""

import attrs
import numpy as np
from numpy.typing import NDArray

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.sample import Sample

_CHUNK = 32_768  # values of working arrays, which then stay in cache


@attrs.frozen(eq=False)
class Mixture:
    """Normal components with these means and variances, in these shares."""

    means: Floats
    variances: Floats
    shares: Floats

    def posterior(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the exact posterior mean and variance of each effect."""
        mean, spread = np.empty(len(estimate)), np.empty(len(estimate))
        step = max(_CHUNK // len(self.means), 1)
        for start in range(0, len(estimate), step):
            part = slice(start, start + step)
            mean[part], spread[part] = self._posterior(estimate[part], variance[part])
        return mean, spread

    def _posterior(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        precision = 1 / (self.variances[:, None] + variance)
        gap = estimate - self.means[:, None]
        chance = relative_density(gap, precision) * self.shares[:, None]
        chance /= chance.sum(axis=0)
        kept = self.variances[:, None] * precision
        means = self.means[:, None] + kept * gap
        mean = (chance * means).sum(axis=0)
        return mean, (chance * (kept * variance + (means - mean) ** 2)).sum(axis=0)


def relative_density(gap: Floats, precision: Floats) -> Floats:
    """Return normal densities (component × test), each test's up to a factor that keeps it > 0."""
    exponent = gap * gap * precision
    exponent -= exponent.min(axis=0)
    np.minimum(exponent, 600, out=exponent)  # numbers near underflow are slow
    exponent *= -0.5
    density: Floats = np.exp(exponent, out=exponent) * np.sqrt(precision)
    return density


class Posterior:
    """A mixture's posterior in the metric's own unit, read from a table for speed.

    The table's rows are even in the log of the standard error. Its columns are even in
    z/(4 + |z|), and it is linear in z between them. Tests beyond its edges, or where it would be
    off by more than about 1% of a standard error, are worked out exactly.
    """

    _ROW_STEP = 0.1
    _HALF = 128
    _BEND = 4.0

    def __init__(self, prior: Mixture, sample: Sample) -> None:
        self._prior, self._centre, self._unit = prior, sample.centre, sample.unit
        # Training splits are noisier than the history, so the table reaches further up.
        self._lowest = max(np.log(sample.variance.min()) / 2 - 0.3, -6.0)
        highest = min(np.log(sample.variance.max()) / 2 + 0.6, 6.0)
        self._rows = max(int((highest - self._lowest) / self._ROW_STEP + 1.5), 2)
        error = np.exp(self._lowest + self._ROW_STEP * np.arange(self._rows + 1))[:, None]
        place = np.arange(1 - self._HALF, self._HALF) / self._HALF
        z = self._BEND * place / (1 - np.abs(place))
        self._columns, self._widest = len(z) - 1, z[-1] * 0.999
        mean, spread = prior.posterior((z * error).ravel(), np.repeat(error**2, len(z)))
        table = mean.reshape(-1, len(z)) / error
        self._mean = _lines(table, z)
        self._mean[0, _bent(table, z).ravel()] = np.nan
        self._spread = _lines(spread.reshape(-1, len(z)) / error**2, z)

    def __call__(self, split: sb.Split) -> sb.Estimate:
        estimate, variance = split.estimate.ravel(), split.variance.ravel()
        mean, spread = np.empty(len(estimate)), np.empty(len(estimate))
        with np.errstate(all="ignore"):
            for start in range(0, len(estimate), _CHUNK // 4):
                part = slice(start, start + _CHUNK // 4)
                mean[part], spread[part] = self._look_up(estimate[part], variance[part])
        return sb.Estimate(mean.reshape(split.estimate.shape), spread.reshape(split.estimate.shape))

    def _look_up(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        error = np.sqrt(variance)
        z = (estimate - self._centre) / error
        size = np.abs(z)
        row = (np.log(error) - (np.log(self._unit) + self._lowest)) * (1 / self._ROW_STEP)
        column = z / (self._BEND + size) * self._HALF + (self._HALF - 1)
        below = np.floor(row)
        cell = (below * self._columns + np.floor(column)).astype(np.intp)
        rise = row - below
        mean = _read(self._mean, cell, z, rise) * error + self._centre
        spread = _read(self._spread, cell, z, rise) * variance
        beyond = ~((size < self._widest) & (row >= 0) & (row < self._rows)) | np.isnan(mean)
        if beyond.any():
            mean[beyond], spread[beyond] = self._exact(estimate[beyond], variance[beyond])
        return mean, spread

    def _exact(self, estimate: Floats, variance: Floats) -> tuple[Floats, Floats]:
        mean, spread = self._prior.posterior(
            np.clip((estimate - self._centre) / self._unit, -1e100, 1e100),
            np.clip(variance / self._unit**2, 1e-100, 1e100),
        )
        return self._centre + self._unit * mean, self._unit**2 * spread


def _lines(table: Floats, z: Floats) -> Floats:
    """Return each cell's intercept and slope in z, and the rise of each to the next row."""
    slope = np.diff(table) / np.diff(z)
    line = np.stack([table[:, :-1] - slope * z[:-1], slope])
    return np.concatenate([line[:, :-1], np.diff(line, axis=1)]).reshape(4, -1)


def _bent(table: Floats, z: Floats) -> NDArray[np.bool_]:
    """Mark the cells with a corner at which the table is too far from straight to interpolate."""
    bend = np.zeros_like(table)
    bend[:, 1:-1] = np.abs(np.diff(np.diff(table) / np.diff(z))) * np.diff(z)[1:]
    bend += np.pad(np.abs(np.diff(table, 2, axis=0)), ((1, 1), (0, 0)), mode="edge")
    corner = bend / 8 > 0.01
    return corner[:-1, :-1] | corner[:-1, 1:] | corner[1:, :-1] | corner[1:, 1:]


def _read(lines: Floats, cell: NDArray[np.intp], z: Floats, rise: Floats) -> Floats:
    intercept, slope, more_intercept, more_slope = (line.take(cell, mode="clip") for line in lines)
    value: Floats = intercept + slope * z + rise * (more_intercept + more_slope * z)
    return value
