"""Lay out tests' columns as a piece holds them: replicate r of test t is element r·T + t."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs

from splitbench.contract.arrays import Array
from splitbench.contract.views import Columns, Split


def tiled(values: Array, replicates: int, share: float | None = None) -> Array:
    return (values if share is None else values * share)[None].repeat(replicates, 0).ravel()


def repeated(columns: Mapping[str, Array], replicates: int, share: float | None = None) -> Columns:
    """Tile each column on first use, scaled by ``share`` if it is given."""
    return Columns(columns, partial(tiled, replicates=replicates, share=share))


def narrowed(view: Any, index: Array | slice, **fields: Any) -> Any:
    """Return a view with its columns at ``index`` alone, and these ``fields``."""
    context, sizes = (Columns(c, lambda values: values[index]) for c in (view.context, view.sizes))
    return attrs.evolve(view, context=context, sizes=sizes, **fields)


def values_at(view: Split, index: Array | slice) -> Split:
    found: Split = narrowed(
        view, index, estimate=view.estimate[index], variance=view.variance[index]
    )
    return found
