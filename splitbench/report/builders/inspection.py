"""The report of ``splitbench inspect``."""

import numpy as np
from scipy.special import ndtr

from splitbench.corpus.checks.sample_ratios import THRESHOLD, SampleRatios
from splitbench.corpus.forms import ROW_IS
from splitbench.phrases import counted, series
from splitbench.report.render.charts import Axis, Bar, Bars, Histogram, Line
from splitbench.report.render.document import (
    Column,
    Document,
    Facts,
    HtmlOnly,
    Notes,
    Paragraph,
    Section,
    Table,
)
from splitbench.report.render.numbers import number, p_value, percent
from splitbench.studies.inspection import Z_EDGES, Inspection, Profile

_CHARTED = 24


def document(result: Inspection) -> Document:
    charted = result.groups[:_CHARTED]
    sound = "Nothing was found that should keep you from ranking methodologies on this corpus."
    lead = f"{counted(len(result.concerns), 'thing')} to settle before you rank methodologies here."
    return Document(
        "Inspection",
        [
            _reading(result),
            _tests(result),
            _sample_ratios(result.sample_ratios),
            _dominant(result.groups),
            HtmlOnly([_charts(group, folded=group is not charted[0]) for group in charted]),
        ],
        subtitle=result.corpus,
        finding=(lead, *result.concerns) if result.concerns else sound,
        tone=None if result.concerns else "good",
    )


def _reading(result: Inspection) -> Section:
    filtered = f", and {result.filtered:,} more failed --where" if result.filtered else ""
    facts = {
        "Each row is": ROW_IS.get(result.shape or ""),
        "Recognised as": result.layout,
        "Rows read": None if result.rows is None else f"{result.rows:,}{filtered}",
        "Columns not used": series(result.unused_columns, 12),
    }
    roles = [(role, ", ".join(columns)) for role, columns in result.roles.items()]
    return Section(
        "How it was read",
        [
            Facts([(label, value) for label, value in facts.items() if value]),
            Table([Column("Role"), Column("Column")], roles),
            Notes(result.notes),
        ],
    )


def _named(groups: tuple[Profile, ...], table: Table) -> Table:
    """Drop the first column, which names the group, if no group has a name."""
    return table.keeping(lambda column: column is not table.columns[0] or bool(groups[0].name))


def _tests(result: Inspection) -> Section:
    columns = [
        Column("Board"),
        Column("Tests", "right"),
        Column("Experiments", "right"),
        Column("Left out", "right", drop=2),
        Column("Median error", "right", drop=3),
        Column("z spread", "right"),
        Column("Signal/noise", "right"),
        Column("Significant", "right", drop=1),
    ]
    rows = [
        (
            group.name,
            f"{group.tests:,}",
            f"{group.experiments:,}",
            f"{group.left_out:,}",
            number(group.median_std_error),
            number(group.z_spread),
            number(group.signal_to_noise, digits=2),
            percent(group.significant_up + group.significant_down),
        )
        for group in result.groups
    ]
    caption = (
        "If no test had an effect, the spread of z-scores would be 1, signal to noise 0, and 5% "
        "significant. Signal to noise is the mean of (effect / standard error)²."
    )
    notes = [
        f"For {group.name}: {note}" if group.name else note
        for group in result.groups
        for note in group.notes
    ]
    return Section("Tests", [_named(result.groups, Table(columns, rows, caption)), Notes(notes)])


def _sample_ratios(ratios: SampleRatios | None) -> Section:
    if ratios is None:
        return Section("Sample ratios", [Paragraph("Not checked: the sizes of arms are unknown.")])
    summary = (
        f"In {ratios.mismatched:,} of {counted(ratios.experiments, 'experiment')}, the sizes of "
        f"the arms fit neither an equal split nor a round one such as 90:10 (p < {THRESHOLD}). "
        f"Chance alone gives about {number(THRESHOLD * ratios.experiments, digits=1)}."
    )
    columns = [Column(title, "right") for title in ("Smallest arm", "Largest arm", "p")]
    rows = [
        (
            worst.experiment,
            f"{worst.smallest:,.0f}",
            f"{worst.largest:,.0f}",
            p_value(worst.p_value),
        )
        for worst in ratios.worst
    ]
    return Section(
        "Sample ratios",
        [
            Paragraph(summary, "bad" if ratios.beyond_chance else None),
            Table([Column("Clearest mismatches"), *columns], rows),
        ],
    )


def _dominant(groups: tuple[Profile, ...]) -> Section:
    rows = [
        (
            group.name,
            f"{group.half_of_noise:,} of {group.experiments:,}",
            ", ".join(f"{top.experiment} ({percent(top.share)})" for top in group.dominant[:3]),
        )
        for group in groups
    ]
    table = Table(
        [Column("Board"), Column("Experiments with half", "right"), Column("Largest shares")],
        rows,
        "How few experiments hold half of the plain estimate's squared error, and which hold most.",
    )
    return Section("Experiments that dominate", [_named(groups, table)])


def _charts(group: Profile, folded: bool) -> Section:
    middles = (Z_EDGES[1:] + Z_EDGES[:-1]) / 2
    histogram = Histogram(
        title="z-scores",
        caption="Tests beyond ±6 are counted in the end bars.",
        edges=Z_EDGES,
        counts=group.z_counts,
        lines=[Line("If no test had an effect", middles, group.tests * np.diff(ndtr(Z_EDGES)))],
        x_axis=Axis("Estimate / standard error"),
        y_axis=Axis("Tests"),
        main=not folded,
    )
    shares = Bars(
        title="Largest shares of the squared error",
        bars=[Bar(top.experiment, top.share) for top in group.dominant],
        axis=Axis(percent=True),
        main=not folded,
    )
    title = f"Charts for {group.name}" if group.name else "Charts"
    return Section(title, [histogram, shares], folded=folded)
