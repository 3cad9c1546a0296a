"""Hold plugins to their contract."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from splitbench.loading.discovery import PluginFiles
from splitbench.results import Result
from splitbench.testing.selection import select
from splitbench.testing.subject import DEFAULT_TIMEOUT, Outcome

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen
class Verification(Result):
    """The outcome of each check of each plugin. It is true if none failed."""

    report: ClassVar[str] = "verification"

    checks: tuple[Outcome, ...]
    notes: tuple[str, ...] = ()

    @property
    def failures(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.checks if outcome.status == "failed")

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"passed": self.passed}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(attrs.asdict, self.checks))


def verify(
    *names: Any,
    plugins: PluginFiles = (),
    context: Mapping[str, Any] | None = None,
    metrics: str | Sequence[str] = (),
    seed: int = 0,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Verification:
    """Check methodologies, performance functions and protocols on made-up data.

    Parameters
    ----------
    *names
        Marked functions and classes, text such as ``"bayes:prior_variance=2+positive"``, names of
        distributions, or lists of these. By default all that ``plugins`` define, or else all that
        is installed. A required parameter that has no value is guessed from its annotation.
    plugins
        Files to load plugins from.
    context
        Values for the columns that a methodology ``needs``, such as ``{"team": ["ads", "web"]}``.
        By default numbers, text and dates are tried in turn.
    metrics
        The metrics of whole experiments, the reward first.
    seed
        For the made-up data.
    timeout
        Seconds that one check may take.

    Returns
    -------
    Verification
        The outcome of each check of each plugin. It is true if none failed.

    Examples
    --------
    >>> import splitbench as sb
    >>> @sb.estimator
    ... def centred(split):
    ...     return split.estimate - split.estimate.mean()
    >>> [failure.check for failure in verify(centred).failures]
    ['element-wise']
    """
    chosen = select(
        names, plugins=plugins, context=context, metrics=metrics, seed=seed, timeout=timeout
    )
    outcomes = (subject.outcome(check) for subject in chosen.subjects for check in subject.checks)
    return Verification((*chosen.unloaded, *outcomes), chosen.notes)
