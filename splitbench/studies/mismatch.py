"""Sample-ratio mismatches: arms whose sizes chance cannot explain, and when they happened."""

import re

import attrs
import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.identity import least
from splitbench.corpus.tests import Tests

THRESHOLD = 0.001

#: A table does not say what split was planned. These are an arm's usual sizes over the smallest's.
_PLANS = np.array([1, 3 / 2, 2, 7 / 3, 3, 4, 5, 17 / 3, 8, 9, 10, 18, 19, 49, 99])
_LISTED = 10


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


def sample_ratios(corpus: Corpus) -> SampleRatios | None:
    """Test each experiment whose sizes are known. It fails only if it does on every metric."""
    frames = [_by_experiment(tests) for tests in corpus.groups if len(tests.sizes) == 2]
    if not frames:
        return None
    found = pd.concat(frames).sort_values("p_value").drop_duplicates("experiment", keep="last")
    failed = found[found["p_value"] < THRESHOLD]
    worst = failed.nsmallest(_LISTED, "p_value", keep="all").sort_values(["p_value", "experiment"])
    return SampleRatios(
        experiments=len(found),
        mismatched=len(failed),
        worst=tuple(Mismatch(*row) for row in worst[:_LISTED].itertuples(index=False)),
        stretch=_stretch(corpus, found) if len(failed) else None,
    )


def _by_experiment(tests: Tests) -> pd.DataFrame:
    count = len(tests)
    experiment = np.repeat(np.arange(len(tests.starts)), np.diff(tests.starts, append=count))
    names = [
        np.full(count, side, dtype=object) if labels is None else labels
        for side, labels in enumerate((tests.control, tests.arm))
    ]
    arms = pd.DataFrame(
        {
            "of": np.tile(experiment, 2),
            "name": pd.factorize(np.concatenate(names))[0],
            "size": np.concatenate(list(tests.sizes.values())),
        }
    ).drop_duplicates()
    of, size = arms["of"].to_numpy(), arms["size"].to_numpy(dtype=float)
    smallest = least(of, size)
    plan = _PLANS[np.searchsorted(np.sqrt(_PLANS[1:] * _PLANS[:-1]), size / smallest)]
    misfit = np.minimum(_chi_squared(of, size, plan), _chi_squared(of, size, np.ones(len(of))))
    sizes = arms.groupby("of")["size"]
    ids = tests.experiment_id
    labels = list(map(tests.experiment_label, tests.starts)) if ids is None else ids[tests.starts]
    return pd.DataFrame(
        {
            "experiment": labels,
            "smallest": sizes.min(),
            "largest": sizes.max(),
            "p_value": chdtrc(np.maximum(np.bincount(of) - 1, 1), misfit),
        }
    )


def _chi_squared(of: Array, size: Floats, plan: Floats) -> Array:
    expected = plan * (np.bincount(of, size) / np.bincount(of, plan))[of]
    return np.bincount(of, (size - expected) ** 2 / expected)


def _tail(count: int, trials: int, chance: float) -> float:
    return float(bdtrc(count - 1, trials, chance))


def _stretch(corpus: Corpus, found: pd.DataFrame) -> Stretch | None:
    """Find the run of dates that looks most broken, if it stands out from all the others."""
    roles, table = corpus.roles, corpus.table
    if table is None or roles is None or roles.shape in ("units", "buckets"):
        return None
    if "date" not in roles or "experiment" not in roles:
        return None
    rows = table.read(roles.all("experiment", "date"))
    try:
        dates = rows.ordered(roles["date"])
    except InputError:
        return None
    start = pd.Series(dates).groupby(rows.labels(roles["experiment"]).text()).min()
    failed = (found["p_value"] < THRESHOLD).to_numpy()
    periods = pd.Series(failed).groupby(start.reindex(found["experiment"]).to_numpy())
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
