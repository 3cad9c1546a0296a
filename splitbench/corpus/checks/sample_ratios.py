"""Sample-ratio mismatches: arms whose sizes chance cannot explain, and when they happened."""

import re
from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.identity import least
from splitbench.corpus.tests import Concern, Tests, run_members, run_starts
from splitbench.phrases import counted

THRESHOLD = 0.001

#: A table does not say what split was planned. These are an arm's usual sizes over the smallest's.
_PLANS = np.array([1, 3 / 2, 2, 7 / 3, 3, 4, 5, 17 / 3, 8, 9, 10, 18, 19, 49, 99])
_LISTED = 10
#: No smaller chi-squared has a p-value under the threshold.
_LEAST_MISFIT = 10.8


@attrs.frozen
class Mismatch:
    """An experiment, the sizes of its smallest and largest arms, and its chi-squared p-value."""

    experiment: str
    smallest: float
    largest: float
    p_value: float


@attrs.frozen
class Stretch:
    """A run of dates in which mismatches gather, and the ``--where`` that leaves it out."""

    column: str
    first: str
    last: str
    experiments: int
    mismatched: int
    where: str


@attrs.frozen
class SampleRatios:
    """How many experiments were tested, and how many fit no usual split at p < 0.001."""

    experiments: int
    mismatched: int
    worst: tuple[Mismatch, ...]
    stretch: Stretch | None

    @property
    def beyond_chance(self) -> bool:
        """Whether there are more mismatches than sound experiments would give."""
        return self.mismatched > 0 and _tail(self.mismatched, self.experiments, THRESHOLD) < 0.01


def with_sample_ratios(corpus: SummaryCorpus) -> SummaryCorpus:
    """Test each experiment whose sizes are known. It fails only if it does on every metric."""
    if len(corpus.groups[0].sizes) < 2:
        return corpus
    p_value = np.full(max(int(tests.experiment.max()) for tests in corpus.groups) + 1, -1.0)
    suspects: list[tuple[int, Mismatch]] = []
    for tests in corpus.groups:
        own, codes = _p_values(tests), tests.experiment[tests.starts]
        p_value[codes] = np.maximum(p_value[codes], own)
        if len(low := np.flatnonzero(own < THRESHOLD)):
            members = run_members(tests.starts, len(tests), low)
            sizes = np.sort([size[members] for size in tests.sizes.values()], axis=0)
            starts = run_starts(tests.experiment[members])
            ends = np.minimum.reduceat(sizes[0], starts), np.maximum.reduceat(sizes[1], starts)
            labels = map(tests.experiment_label, tests.starts[low])
            found = map(Mismatch, labels, *(x.tolist() for x in (*ends, own[low])))
            suspects += zip(codes[low].tolist(), found, strict=True)
    failed = {code: found for code, found in suspects if found.p_value == p_value[code]}
    worst = sorted(failed.values(), key=lambda found: (found.p_value, found.experiment))
    stretch = _stretch(corpus, {found.experiment for found in worst}) if worst[4:] else None
    ratios = SampleRatios(int((p_value >= 0).sum()), len(worst), tuple(worst[:_LISTED]), stretch)
    groups = corpus.groups
    if ratios.beyond_chance:
        groups = tuple(
            attrs.evolve(t, mismatched=p_value[t.experiment] < THRESHOLD) for t in groups
        )
    return attrs.evolve(corpus, groups=groups, sample_ratios=ratios)


def check(tests: Tests, corpus: SummaryCorpus) -> Iterator[Concern]:
    ratios = corpus.sample_ratios
    if ratios is None or tests.mismatched is None or not tests.mismatched.any():
        return
    if stretch := ratios.stretch:
        text = (
            f"Randomisation looks broken from {stretch.column} {stretch.first} to {stretch.last}: "
            f"{stretch.mismatched:,} of those {stretch.experiments:,} experiments have mismatched "
            f'arm sizes. Leave them out with --where "{stretch.where}".'
        )
    else:
        text = (
            f"A sample-ratio mismatch may bias {ratios.mismatched:,} of "
            f"{counted(ratios.experiments, 'experiment')}, such as {ratios.worst[0].experiment}. "
            "Unless their splits were planned, leave them out with --where."
        )
    yield Concern("sample ratios", text)


def _p_values(tests: Tests) -> Floats:
    """Pearson's chi-squared against the better of an equal split and the nearest usual one.

    Arms that were read at different ages have controls of different sizes. Each such set is tested
    apart, with Bonferroni's correction.
    """
    control, treatment = tests.sizes.values()
    new = np.append(True, control[1:] != control[:-1])
    new[tests.starts] = True
    sets: Array
    if tests.turns is None or tests.control is None:
        sets, others, first = np.flatnonzero(new), treatment, control[new]
    else:  # each arm is a control, once for a run of tests
        new[1:] |= tests.control[1:] != tests.control[:-1]
        sets, others, first = tests.starts, np.where(new, control, 0), control[tests.starts]
        others[sets] = 0
    total = first + np.add.reduceat(others, sets)
    count = 1 + np.add.reduceat(others > 0, sets, dtype=np.intp)
    misfit = count * (first**2 + np.add.reduceat(others**2, sets)) / total - total
    p_value, uneven = np.ones(len(tests.starts)), np.flatnonzero(misfit > _LEAST_MISFIT)
    size = others[run_members(sets, len(tests), uneven)]
    of: Array = np.arange(len(uneven))
    of, size = np.append(of, of.repeat(count[uneven] - 1)), np.append(first[uneven], size[size > 0])
    plan = _PLANS[np.searchsorted(np.sqrt(_PLANS[1:] * _PLANS[:-1]), size / least(of, size))]
    own = chdtrc(count[uneven] - 1, np.minimum(misfit[uneven], _chi_squared(of, size, plan)))
    experiment = tests.starts.searchsorted(sets[uneven], side="right") - 1
    ends = np.append(tests.starts, len(tests))[[experiment, experiment + 1]]
    np.minimum.at(p_value, experiment, own * np.diff(sets.searchsorted(ends), axis=0)[0])
    return p_value


def _chi_squared(of: Array, size: Floats, plan: Floats) -> Array:
    expected = plan * (np.bincount(of, size) / np.bincount(of, plan))[of]
    return np.bincount(of, (size - expected) ** 2 / expected)


def _tail(count: int, trials: int, chance: float) -> float:
    return float(bdtrc(count - 1, trials, chance))


def _stretch(corpus: SummaryCorpus, failed: set[str]) -> Stretch | None:
    """Find the run of dates that looks most broken, if it stands out from all the others."""
    roles, table = corpus.roles, corpus.table
    if roles.shape in ("units", "buckets"):
        return None
    if "date" not in roles or "experiment" not in roles:
        return None
    rows = table.read(roles.all("experiment", "date"))
    try:
        dates = rows.ordered(roles["date"])
    except InputError:
        return None
    experiment = rows.labels(roles["experiment"])
    start = pd.Series(dates).groupby(experiment.codes).min().drop(-1, errors="ignore")
    periods = pd.Series([name in failed for name in experiment.names]).groupby(start.to_numpy())
    bad, every = periods.sum(), periods.size()
    if len(every) < 2:
        return None
    # The log-likelihood ratio of half of the experiments failing against one in a hundred.
    evidence = np.cumsum([0, *(bad * np.log(0.5 / 0.01) + (every - bad) * np.log(0.5 / 0.99))])
    stop = int(np.argmax(evidence - np.minimum.accumulate(evidence)))
    begin = int(np.argmin(evidence[: stop + 1]))
    inside, tested = int(bad.iloc[begin:stop].sum()), int(every.iloc[begin:stop].sum())
    elsewhere = (bad.sum() - inside + 1) / (every.sum() - tested + 1)
    if inside < 5 or _tail(inside, tested, elsewhere) > 1e-3 / len(every):
        return None
    first, last = (_text(bad.index[place]) for place in (begin, stop - 1))
    column, quote = roles["date"], "'" * (dates.dtype.kind == "M")
    name = column if re.fullmatch(r"\w+", column) else '"{}"'.format(column.replace('"', '""'))
    where = f"{name} not between {quote}{first}{quote} and {quote}{last}{quote}"
    return Stretch(column, first, last, tested, inside, where)


def _text(period: object) -> str:
    return str(period).removesuffix(" 00:00:00").removesuffix(".0")
