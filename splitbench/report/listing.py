"""The list of plugins."""

from splitbench.report.document import Column, Document, Notes, Section, Table
from splitbench.studies.listing import Listed, Listing

_TITLES = {
    "estimator": "Estimators",
    "rule": "Launch rules",
    "performance function": "Performance functions",
    "protocol": "Head-to-head protocols",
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
    facts = [
        plugin.summary.replace("`", ""),
        "Learns from other experiments." if plugin.fits else "",
        f"Needs {', '.join([*reads, *plugin.needs])}." if reads or plugin.needs else "",
        f"Takes {', '.join(plugin.usage)}." if plugin.usage else "",
    ]
    origin = " ".join(filter(None, (plugin.distribution, plugin.version)))
    return plugin.name, " ".join(filter(None, facts)), origin
