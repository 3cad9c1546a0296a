"""The last stage of every corpus: exclusions, scale, weights, signs, groups, notes and checks."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.errors import InputError
from splitbench.corpus import a_a_tests, notes
from splitbench.corpus.candidates import TOO_FEW_UNITS, Candidates, unusable
from splitbench.corpus.checks import checked
from splitbench.corpus.choices import natural_order
from splitbench.corpus.corpus import Corpus, GroupName, LeftOut, SummaryCorpus
from splitbench.corpus.correlation import correlate
from splitbench.corpus.forms import SIDES
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.pooling import pool_metrics
from splitbench.corpus.repairs.experiments import leave_out_copied_experiments
from splitbench.corpus.tests import Tests
from splitbench.corpus.units_of_measure import require_one_currency
from splitbench.phrases import counted
from splitbench.policy import has_heavy_tails
from splitbench.storage import keys

#: What ``has_heavy_tails`` reads, where units give it.
TAILS = ("concentration", "kurtosis", "denominator_noise")
_NAME_FIELDS = {"experiment": "experiment_id", "arm": "arm", "control": "control"}


def assemble(
    source: Corpus, found: Candidates, metrics: Sequence[str], rows: int, filtered: int
) -> SummaryCorpus:
    """Make the corpus of the tests that were ``found`` in ``source``.

    Parameters
    ----------
    metrics
        All of the table's, whether or not they were read.
    rows, filtered
        How many rows were read, and how many more failed ``where``.
    """
    options = source.options
    with np.errstate(all="ignore"):
        _leave_out_unusable(found)
        leave_out_copied_experiments(found, source)
        if "currency" in found:
            require_one_currency(found, options.scale != "absolute", source.roles.get("currency"))
        measured = a_a_tests.set_aside(found, source)
        _scale_and_weigh(found, source)
    if "splittable" in found:
        found.take(found["splittable"])
    if not len(found):
        said = [note for own in found.group_notes.values() for note in own]
        raise nothing_usable(source.name, found.left_out, [*said[:2], *found.notes])
    for left in found.left_out:
        found.group_notes.setdefault((left.metric, left.segment), []).append(str(left))
    groups = _with_covariances({(t.metric, t.segment): t for t in _groups(found, options)})
    absent = [
        f"No board for {', '.join(filter(None, name))}. {' '.join(own)}"
        for name, own in found.group_notes.items()
        if name not in groups
    ]
    ordered = [groups[k] for k in sorted(groups, key=lambda name: [*map(natural_order, name)])]
    said = [*notes.about_table(source), *found.notes, *notes.about_tests(found)]
    said += notes.about_directions(source, found)
    corpus = SummaryCorpus(
        name=source.name,
        table=source.table,
        roles=source.roles,
        options=options,
        notes=tuple(dict.fromkeys([*said, *absent])),
        groups=correlate(ordered, metrics, options) if options.correlation else tuple(ordered),
        left_out=tuple(found.left_out),
        rows=rows,
        filtered=filtered,
    )
    corpus = a_a_tests.allow_for(checked(corpus), measured)
    return pool_metrics(corpus) if options.pool_metrics else corpus


def _leave_out_unusable(found: Candidates) -> None:
    sizes = [size for size in ("n_control", "n_treatment") if size in found]
    for size in sizes:
        found.leave_out(found[size] < 2, TOO_FEW_UNITS)
    kept = np.ones(len(found), dtype=bool)
    for reason, holds in unusable(found["estimate"], found["variance"], found["weight"]).items():
        if holds.any():
            found.leave_out(holds[kept], reason)
            kept &= ~holds
    for size in sizes:
        if unknown := int(np.isnan(found[size]).sum()):
            del found.arrays[size]
            found.notes.append(f"{size} is not used: it is empty for {counted(unknown, 'test')}.")


def _scale_and_weigh(found: Candidates, source: Corpus) -> None:
    options = source.options
    if "key" not in found:
        found.arrays["key"] = keys.result_keys(found["estimate"], found["variance"])
    found.arrays["factor"] = np.broadcast_to(1.0, len(found))
    if options.scale == "relative":
        _make_relative(found)
    elif options.scale == "standardized":
        found.rescale(found.pooled_variance() ** -0.5)
        found.notes.append("Each test is divided by its standard error, pooled over its arms.")
    if options.weight == "precision":
        found.arrays["weight"] = found["weight"] / found.pooled_variance()
        found.notes.append("Tests are weighted by their precision.")
    elif source.board_columns.weight:
        found.notes.append(f"Tests are weighted by the column {source.board_columns.weight!r}.")
    if options.lower_is_better:
        signs = np.array([options.sign(metric) for metric, _ in found.group_names])
        found.rescale(signs[found["group"]])


def _make_relative(found: Candidates) -> None:
    """Divide by the mean over all arms. The control's alone shares the estimate's noise."""
    if "mean_control" not in found:
        raise InputError(
            "--scale relative needs the metric's level. Give a row for each arm, or add "
            "--column mean_control=NAME. Estimates that are already relative need no --scale."
        )
    found.leave_out(~np.isfinite(found["mean_control"]), "the control's mean is missing")
    found.arrays["level"] = np.abs(found.pooled(*(found[f"mean_{side}"] for side in SIDES)))
    noise = np.sqrt(found.pooled(found["variance"], found["variance"]))
    if "is_relative" in found:
        found.arrays["level"], noise = np.where(
            found["is_relative"], [[1], [0]], [found["level"], noise]
        )
    found.leave_out(
        found["level"] < 2 * noise,
        "the metric's mean is too near zero, for its noise, to divide by",
    )
    found.rescale(1 / found["level"])
    found.notes.append("Effects are relative to each experiment's mean over all its arms.")


def nothing_usable(name: str, left_out: Sequence[LeftOut], said: Sequence[str]) -> InputError:
    """Return the error that gives each reason once, however many boards it applies to."""
    merged: dict[str, LeftOut] = {}
    for left in left_out:
        if (first := merged.setdefault(left.reason, left)) is not left:
            merged[left.reason] = attrs.evolve(first, tests=first.tests + left.tests)
    return InputError(" ".join([f"{name} has no usable test.", *map(str, merged.values()), *said]))


def _groups(found: Candidates, options: ReadOptions) -> Iterator[Tests]:
    """Cut the tests into a group for each metric and segment, with experiments kept together."""
    place = found["experiment"]
    if len(found.group_names) > 1:
        place = found["group"] * np.int64(place.max() + 1) + place
    if (place[1:] < place[:-1]).any():
        found.take(np.argsort(place, kind="stable"))
    fields = {name: found[name] for name in found.arrays.keys() & attrs.fields_dict(Tests).keys()}
    fields |= {_NAME_FIELDS[role]: names[found[role]] for role, names in found.names.items()}
    mapped = {
        field: {name: values[found["origin"]] for name, values in columns.items()}
        for field, columns in found.by_origin.items()
    }
    every = Tests(
        **{"experiment_key": found["key"], **fields, **mapped},  # type: ignore[arg-type]
        control_variance=found.arrays.get("variance_control"),
        per_success=found["factor"] if "successes_control" in found else None,
        every_snapshot=found.snapshots,
    )
    codes = np.arange(len(found.group_names) + 1, dtype=found["group"].dtype)
    bounds = np.searchsorted(found["group"], codes)
    for name, start, stop in zip(found.group_names, bounds, bounds[1:], strict=False):
        if stop > start:
            tails = [np.median(found[field][start:stop]) for field in TAILS if field in found]
            turned = ["Lower is better for this metric, so its signs are turned."]
            yield attrs.evolve(
                every.take(slice(start, stop)),
                position=every.position[: stop - start],
                metric=name[0],
                segment=name[1],
                concerns=(found.concerns[name],) if name in found.concerns else (),
                heavy_tails=bool(tails) and has_heavy_tails(*tails),
                notes=(*found.group_notes.get(name, ()), *turned * (options.sign(name[0]) < 0)),
            )


def _with_covariances(groups: dict[GroupName, Tests]) -> dict[GroupName, Tests]:
    """Put the covariances between metrics in the scale and sign of both."""

    def scaled(tests: Tests) -> Tests:
        factors = {}
        for metric, values in tests.covariance.items():
            if np.isfinite(values).any() and (other := groups.get((metric, tests.segment))):
                theirs = np.append(other.factor, np.nan)  # type: ignore[arg-type]
                factors[metric] = tests.factor * theirs[pd.Index(other.key).get_indexer(tests.key)]
        return attrs.evolve(
            tests,
            covariance={m: tests.covariance[m] * by for m, by in factors.items()},
            control_covariance={m: tests.control_covariance[m] * by for m, by in factors.items()},
        )

    return {name: scaled(tests) if tests.covariance else tests for name, tests in groups.items()}
