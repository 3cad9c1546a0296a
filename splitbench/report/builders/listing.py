"""The list of plugins."""

import re

from splitbench.phrases import series
from splitbench.report.render.document import Column, Document, Notes, Section, Table
from splitbench.studies.listing import Listed, Listing

_TITLES = {
    "estimator": "Estimators",
    "rule": "Launch rules",
    "performance function": "Performance functions",
    "protocol": "Head-to-head protocols",
    "report format": "Report formats",
    "table layout": "Table layouts",
}
_LEVELS = {"moments": "unit data", "units": "unit data", "experiment": "whole experiments"}


def document(listing: Listing) -> Document:
    columns = [Column("Name"), Column("What it does"), Column("From")]
    sections = [
        Section(title, [Table(columns, [_row(p) for p in listing.plugins if p.kind == kind])])
        for kind, title in _TITLES.items()
    ]
    return Document(
        "Plugins",
        [*sections, Notes(listing.problems, "Problems", "bad")],
        finding="Set parameters as name:key=value, and chain methodologies as first+second.",
    )


def _row(plugin: Listed) -> tuple[str, str, str]:
    reads = [_LEVELS[plugin.level]] if plugin.level in _LEVELS else []
    needs = [*reads, *(f"a {name} column" for name in plugin.needs)]
    facts = [
        plugin.summary.replace("`", ""),
        "Learns from other experiments." if plugin.fits else "",
        f"Needs {series(needs)}." if needs else "",
        f"Parameters: {', '.join(map(_rounded, plugin.usage))}." if plugin.usage else "",
    ]
    origin = " ".join(filter(None, (plugin.distribution, plugin.version)))
    return plugin.name, " ".join(filter(None, facts)), origin


def _rounded(usage: str) -> str:
    """``z=1.959963984540054`` as ``z≈1.96``."""
    return re.sub(r"=(-?\d+\.\d{9,})$", lambda long: f"≈{float(long[1]):.4g}", usage)
