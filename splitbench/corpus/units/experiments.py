"""From a batch of rows to experiments: samples, paired with their controls."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.errors import InputError
from splitbench.corpus import choices
from splitbench.corpus.candidates import NO_CONTROL, ONE_ARM, TOO_FEW_UNITS, parted_by, unusable
from splitbench.corpus.forms import SIDES
from splitbench.corpus.units.cells import Cells
from splitbench.corpus.units.covariances import between_metrics
from splitbench.corpus.units.index import (
    Index,
    by_code,
    first_of,
    one_row,
    positions,
    size_of,
    within,
)
from splitbench.corpus.units.labels import labels_of
from splitbench.corpus.units.missing import without_uneven_covariates
from splitbench.corpus.units.records import Record, Summary
from splitbench.corpus.units.samples import Kept, Measured, Sample, Sampler
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.screening import Screen
from splitbench.corpus.units_of_measure import currencies, written_signs
from splitbench.tables import Labels, Rows
from splitbench.tables.names import alike

#: The id of the one experiment in a table that has no column for them.
ONLY_EXPERIMENT = "all"
MAX_ARMS = 200

#: A difference below this share of the means is rounding.
ROUNDING = 1e-13


@attrs.frozen(eq=False)
class Test:
    """A record with the samples behind it. Tests of one experiment may share a control's."""

    __test__ = False

    record: Record
    control: Sample
    treatment: Sample
    covariate_names: tuple[str, ...]
    has_strata: bool
    sign: float
    key: int


@attrs.frozen(eq=False)
class Experiment:
    """An experiment in memory. ``tests`` are in the order of its summary's records."""

    summary: Summary
    tests: Sequence[Test]


def experiment_labels(rows: Rows, schema: Schema) -> Labels:
    if column := schema.roles.get("experiment"):
        return labels_of(rows, column).without_na()
    return Labels(np.zeros(len(rows), dtype=np.int8), np.array([ONLY_EXPERIMENT], dtype=object))


def read_experiments(
    rows: Rows, schema: Schema, places: Mapping[str, Index], seed: int, kept: Kept
) -> Iterator[Experiment]:
    """Yield the experiments at these places among the rows, each made when it is wanted."""
    with np.errstate(all="ignore"):
        reader = _Reader(Cells.of(rows, schema, places.values()), seed, kept)
    for name, index in places.items():
        with np.errstate(all="ignore"):
            experiment = reader.experiment(name, index)
        yield experiment


class _Reader:
    def __init__(self, cells: Cells, seed: int, kept: Kept) -> None:
        self.cells, self.seed, self.kept = cells, seed, kept
        self.rows, self.schema = rows, schema = cells.rows, cells.schema
        roles, options, extra = schema.roles, schema.options, schema.extra
        self.arm, self.screen = cells.arm, Screen(cells)
        stated = labels_of(rows, roles["currency"]) if "currency" in roles else None
        self.currency = {
            outcome: currencies(
                rows, written_signs(rows, (schema.sums.get((outcome,), outcome),)), stated
            )
            for outcome in schema.outcomes
        }
        self.metric = labels_of(rows, roles["metric"]) if "metric" in roles else None
        self.segment = extra.segments(rows)
        self.weight = extra.weights(rows, self.arm.codes >= 0)
        self.context = {name: labels_of(rows, column) for name, column in extra.context.items()}
        self.typed: dict[tuple[str, int], Any] = {}
        self.options = options

    def experiment(self, name: str, index: Index) -> Experiment:
        tally: Counter[str] = Counter()
        arms = self._named(self.arm, index, tally, "arm")
        if len(arms) > MAX_ARMS:
            raise InputError(
                f"Experiment {name} has {len(arms):,} arms, and the limit is {MAX_ARMS}. Is "
                f"{self.schema.roles['arm']!r} the right column? Choose one with --column arm=NAME."
            )
        if (real := self.screen.of_arms(index, arms, tally)) is not index:
            index, arms = real, self._named(self.arm, real, Counter(), "arm")
        summary = Summary(experiment=name, tally=tally, arms=sorted(map(str, arms)))
        controls = self._controls({str(arm): rows for arm, rows in arms.items()})
        tests = []
        for segment, rows in self._named(self.segment, index, tally, "").items():
            by_metric: dict[str | None, dict[str, Measured | None]] = {}
            covariates = {}
            for label, part in self._named(self.metric, rows, tally, "metric").items():
                summary.metrics.extend([] if label is None else [label])
                if label and self.options.metric and not alike(label, self.options.metric):
                    continue
                part, repeats = self.screen.of_rows(part, tally)
                own = arms if part is index else self._named(self.arm, part, Counter(), "arm")
                named = {str(arm): at for arm, at in own.items()}
                salt = _salt(self.seed, name)
                salts = [_salt(salt, segment, arm) for arm in named]
                sampler = Sampler.of(
                    self.cells,
                    part,
                    salt=salt,
                    kept=self.kept,
                    tally=tally,
                    repeats=repeats,
                )
                for outcome in self.schema.outcomes:
                    metric = outcome if self.schema.named_metrics else label
                    covariates[metric] = sampler.covariate_names
                    measured = sampler.arms(part, named, outcome, salts)
                    by_metric[metric] = without_uneven_covariates(
                        measured, covariates[metric], tally
                    )
            covariance = between_metrics(by_metric, self.cells)
            for metric, found in by_metric.items():
                for record in self._records(summary, metric, segment, found, controls, covariance):
                    control, treatment = found[record.control], found[record.arm]
                    assert control is not None and treatment is not None
                    summary.records.append(record)
                    shown = covariates[metric], bool(self.schema.stratum), self.options.sign(metric)
                    key = _salt(name, segment, record.arm, record.control)
                    tests.append(Test(record, control.sample, treatment.sample, *shown, key))
        return Experiment(summary, tests)

    def _named(
        self, labels: Labels | None, index: Index, tally: Counter[str], role: str
    ) -> dict[str | None, Index]:
        """Group rows by their label, in order of name, and tally those that have none."""
        if labels is None:
            return {None: index}
        found = by_code(labels.codes[index])
        if -1 in found:
            tally[f"empty:{self.schema.roles[role]}"] += size_of(found.pop(-1))
        ordered = sorted(found, key=labels.names.__getitem__)
        return {labels.names[code]: within(index, found[code]) for code in ordered}

    def _controls(self, arms: Mapping[str, Index]) -> list[str]:
        names = list(arms)
        mode = choices.control_mode(names, self.options)
        if mode == "each" or not names:
            return names
        if mode == "first":
            return [min(names, key=lambda name: first_of(arms[name]))]
        ranks = choices.control_ranks(names, self.options)
        best = [
            name for name, rank in zip(names, ranks, strict=True) if rank == ranks.min() < np.inf
        ]
        if len(best) > 1:
            problem = f"is one of two controls in its experiment, beside {best[0]!r}. Keep one name"
            raise self.rows.error(first_of(arms[best[1]]), self.schema.roles["arm"], problem)
        return best

    def _records(
        self,
        summary: Summary,
        metric: str | None,
        segment: str | None,
        arms: Mapping[str, Measured | None],
        controls: Sequence[str],
        covariance: Mapping[tuple[str, str | None, str | None], float],
    ) -> Iterator[Record]:
        usable = {name: arm for name, arm in arms.items() if arm is not None and arm.n > 1}
        chosen = [name for name in controls if name in arms]
        if len(arms) == 1 or not chosen:
            reason = ONE_ARM if len(arms) == 1 else NO_CONTROL
            if segment is not None and controls and len(arms) < len(summary.arms):
                reason = parted_by(self.options.by)
            summary.left_out.extend([(metric, segment, reason)] * len(arms))
            return
        tails = {name: arm.sample.sums.tails(arm.whole) for name, arm in usable.items()}
        turns = max(len(usable), 1) if len(controls) > 1 else 1
        for base, name in ((c, name) for c in chosen for name in arms if name != c):
            if base not in usable or name not in usable:
                summary.left_out.append((metric, segment, TOO_FEW_UNITS))
                continue
            control, treatment = usable[base], usable[name]
            estimate, variance = treatment.mean - control.mean, control.noise + treatment.noise
            weight = self._weight(treatment) / turns
            reasons = unusable(estimate, variance, weight)
            if reason := next((why for why, holds in reasons.items() if holds), ""):
                summary.left_out.append((metric, segment, reason))
                continue
            numbers = {
                "weight": weight,
                "turns": float(turns),
                "concentration": (tails[base][0] + tails[name][0]) / 2,
                "kurtosis": (tails[base][1] + tails[name][1]) / 2,
                "denominator_noise": max(control.denominator_noise, treatment.denominator_noise),
            }
            for side, arm in zip(SIDES, (control, treatment), strict=True):
                numbers |= {f"n_{side}": arm.n, f"mean_{side}": arm.mean}
                numbers[f"variance_{side}"] = arm.noise
            yield Record(
                metric=metric,
                segment=segment,
                arm=name,
                control=base,
                estimate=estimate if abs(estimate) > ROUNDING * abs(control.mean) else 0.0,
                variance=variance,
                buckets=min(control.sample.sums.buckets, treatment.sample.sums.buckets),
                numbers=numbers,
                currencies=[self._currency(metric, arm) for arm in (control, treatment)],
                checksums=_checksums(control, treatment, self.schema),
                context={key: self._context(key, treatment) for key in self.context},
                covariance={
                    str(other): [shared + covariance[name, metric, other], shared]
                    for (arm, one, other), shared in covariance.items()
                    if arm == base and one == metric and (name, metric, other) in covariance
                },
            )

    def _currency(self, metric: str | None, arm: Measured) -> str:
        outcome = str(metric) if self.schema.named_metrics else self.schema.outcomes[0]
        if (each := self.currency[outcome]) is None:
            return ""
        rows = positions(arm.index)[each[arm.index] != ""]
        if (differs := each[rows] != each[rows[:1]]).any():
            stated = self.schema.roles.get("currency")
            raise self.rows.error(
                rows[differs.argmax()],
                stated or self.schema.sums.get((outcome,), outcome),
                f"is in another currency than the {each[rows[0]]} of its arm's first row. Convert "
                "them to one" + ", or add --column currency= if they were converted" * bool(stated),
            )
        return "".join(each[rows[:1]])

    def _weight(self, arm: Measured) -> float:
        if self.weight is None:
            return 1.0
        self._require_constant(self.weight, arm, str(self.schema.extra.weight), "--weight")
        return float(self.weight[arm.first_row])

    def _context(self, name: str, arm: Measured) -> list[Any]:
        labels, column = self.context[name], self.schema.extra.context[name]
        self._require_constant(labels.codes, arm, column, "--context")
        code = int(labels.codes[arm.first_row])
        if code < 0:
            return [None, None]
        if (name, code) not in self.typed:
            [value] = one_row(self.rows, arm.first_row).values(column)
            typed = {np.datetime64: str, np.float64: float}.get(type(value), lambda _: None)
            is_flag = labels.names[code].lower() in ("true", "false")
            self.typed[name, code] = bool(value) if is_flag else typed(value)
        return [labels.names[code], self.typed[name, code]]

    def _require_constant(self, values: Any, arm: Measured, column: str, flag: str) -> None:
        if (differs := values[arm.index] != values[arm.first_row]).any():
            raise self.rows.error(
                positions(arm.index)[np.argmax(differs)],
                column,
                f"differs from an earlier row of its arm, but {flag} takes one value for each "
                "test. What describes a unit is a covariate or a stratum"
                + (", and --weight equal ignores this column" if flag == "--weight" else ""),
            )


def _salt(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8])


def _checksums(control: Measured, treatment: Measured, schema: Schema) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for factor, arm in enumerate((control, treatment), 1):
        whole, variance = arm.whole, arm.noise * arm.n or 1.0
        for k, name in enumerate(schema.covariates):
            mean, spread = whole.covariate_mean[0, k], whole.covariate_covariance[0, k, k]
            tie = whole.cross_covariance[0, k] * math.sqrt(spread / variance)
            found[f"covariate {name}"] += factor * float(mean**2 + 2 * spread + tie)
        if arm.sample.arrivals:
            found["arrivals"] += factor * arm.sample.entry_checksum
        if schema.stratum:
            strata = arm.sample.sums.whole(by_stratum=True)
            within = strata.covariance[0, :, 0, 0] / (whole.covariance[0, 0, 0] or 1.0)
            found["stratum"] += factor * float(strata.n[0] @ (strata.n[0] + arm.n * within))
    return dict(found)
