"""Measure the standard errors against A/A tests, whose true effects are zero, and allow for them.

The mean of their z² estimates f², where the true errors are f times those reported. It is the
variance of the "empirical null" of Efron, "Large-Scale Simultaneous Hypothesis Testing".
"""

from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np
import pandas as pd
from scipy import special

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.candidates import A_A_TEST, Candidates
from splitbench.corpus.corpus import Corpus, GroupName, SummaryCorpus
from splitbench.corpus.tests import Concern, Tests
from splitbench.phrases import counted
from splitbench.policy import FEWEST_A_A_EXPERIMENTS


@attrs.frozen
class MeasuredErrors:
    """The mean of z² over A/A tests, which is about f²·χ²/ν with ν ``degrees`` of freedom."""

    mean_square: float
    degrees: float
    experiments: int

    @classmethod
    def of(cls, z: Floats, experiment: Array) -> Self:
        """Each experiment counts once, and for less where errors are wrong by unequal factors."""
        squares = pd.Series(z * z).groupby(experiment).mean().to_numpy()
        count, mean = len(squares), max(float(squares.mean()), 1e-12)
        spread = squares.var(ddof=1) / mean**2 if count > 1 else 0.0
        return cls(mean, 2 * count / max(spread, 2.0), count)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of f."""
        low, high = self.mean_square * self.degrees / special.chdtri(self.degrees, [0.025, 0.975])
        return low**0.5, high**0.5

    @property
    def factor(self) -> float:
        """What the errors are multiplied by: 1 unless the A/A tests contradict them."""
        low, high = self.interval
        too_large = high < 1 and self.experiments >= FEWEST_A_A_EXPERIMENTS
        return self.mean_square**0.5 if low > 1 or too_large else 1.0

    @property
    def variance(self) -> float:
        """The variance of (true ÷ corrected standard error)² that spans its skewed interval."""
        if self.factor == 1 and self.experiments < FEWEST_A_A_EXPERIMENTS:
            return 0.0
        reach = max(abs((end / self.factor) ** 2 - 1) for end in self.interval)
        return float(reach / special.ndtri(0.975)) ** 2

    @property
    def finding(self) -> str:
        low, high = self.interval
        return (
            f"The A/A tests of {counted(self.experiments, 'experiment')} put the true standard "
            f"errors at {self.mean_square**0.5:.2f} times those reported ({low:.2f} to {high:.2f})."
        )

    def __str__(self) -> str:
        found = self.finding
        if self.factor != 1:
            return (
                f"{found} So every error is multiplied by {self.factor:.2f} here, and intervals "
                "allow for the doubt in that. Correct them too before you use any methodology."
            )
        if self.variance:
            return f"{found} They stand, and intervals allow for that range."
        return f"{found} It takes {FEWEST_A_A_EXPERIMENTS} experiments to allow for such a range."


def set_aside(found: Candidates, source: Corpus) -> dict[GroupName, MeasuredErrors]:
    """Remove the A/A tests, on which no launch is decided, and return what each group's show."""
    if not source.options.aa_tests or not len(found):
        return {}
    try:
        marked, measured = _marked(found, source), {}
    except InputError as error:
        raise InputError(str(error).replace("--where", "--aa-tests")) from None
    if not marked.any():
        raise InputError(
            f"No usable test of {source.name} passes --aa-tests {source.options.aa_tests!r}. It "
            "must hold on the rows of the arm that is compared with the control."
        )
    z, group = (found["estimate"] / np.sqrt(found["variance"]))[marked], found["group"][marked]
    for code in np.unique(group):
        own = group == code
        experiment = found["experiment"][marked][own]
        measured[found.group_names[code]] = MeasuredErrors.of(z[own], experiment)
    if marked.all():
        raise InputError(
            f"Every test of {source.name} passes --aa-tests, which leaves none to rank on. "
            f"{MeasuredErrors.of(z, found['experiment']).finding} To rank on them, drop the flag."
        )
    found.leave_out(marked, A_A_TEST)
    return measured


def _marked(found: Candidates, source: Corpus) -> Array:
    """Which tests have a row that passes the condition, matched by experiment and arm."""
    table, roles = source.table.where(source.options.aa_tests), source.roles
    named = [role for role in ("experiment", "arm") if role in roles and role in found.names]
    if "experiment" not in named:
        if len(table.sources) > 1 or "row" not in found:
            raise InputError("--aa-tests needs the experiments' names: --column experiment=NAME.")
        passing = [rows.row for rows in table.batches(())]
        return np.isin(found["row"], np.concatenate([[], *passing]))
    passed: set[tuple[str, ...]] = set()
    for rows in table.batches([roles[role] for role in named]):
        labels = pd.DataFrame({role: rows.labels(roles[role]).text("") for role in named})
        passed.update(labels.drop_duplicates().itertuples(index=False, name=None))

    def passes(**codes: Array) -> Array:
        names = (found.names[role][codes[role]] for role in named)
        return np.array([name in passed for name in zip(*names, strict=True)])

    marked = passes(**{role: found[role] for role in named})
    if "turns" in found:  # no arm is the control, so both must be marked
        marked &= passes(experiment=found["experiment"], arm=found["control"])
    return marked


def allow_for(corpus: SummaryCorpus, measured: Mapping[GroupName, MeasuredErrors]) -> SummaryCorpus:
    """Return the corpus with each group's standard errors corrected, and with what was found."""

    def factor(metric: str | None, segment: str | None) -> float:
        return measured[metric, segment].factor if (metric, segment) in measured else 1.0

    def corrected(tests: Tests) -> Tests:
        own = factor(tests.metric, tests.segment)
        for field in ("covariance", "control_covariance"):
            columns = getattr(tests, field).items()
            scaled = {k: values * own * factor(k, tests.segment) for k, values in columns}
            tests = attrs.evolve(tests, **{field: scaled})  # type: ignore[arg-type]
        errors = measured.get((tests.metric, tests.segment))
        factors, variances = np.outer([own, errors.variance if errors else 0], np.ones(len(tests)))
        tests = attrs.evolve(tests, error_factor=factors, error_variance=variances)
        if own == 1:
            return attrs.evolve(
                tests, notes=(*tests.notes, str(errors or "No A/A test is among these."))
            )
        control = tests.control_variance
        return attrs.evolve(
            tests,
            variance=tests.variance * own**2,
            control_variance=None if control is None else control * own**2,
            # The counts are not binomial after all, so they cannot be split as if they were.
            successes_control=None,
            successes_treatment=None,
            concerns=(*tests.concerns, Concern("a-a-tests", str(errors))),
        )

    return attrs.evolve(corpus, groups=tuple(map(corrected, corpus.groups))) if measured else corpus
