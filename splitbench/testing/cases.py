"""The checks of ``verify`` as pytest cases."""

from functools import partial
from typing import Any

from splitbench.testing.selection import select
from splitbench.testing.subject import Outcome, Subject


def parametrize_with_checks(*names: Any, **options: Any) -> Any:
    """Return a decorator that makes a pytest case of each check of each plugin.

    The parameters are those of :func:`splitbench.verify`. The test takes ``plugin`` and ``check``::

        @parametrize_with_checks("splitbench-acme")
        def test_contract(plugin, check):
            check(plugin)
    """
    import pytest

    chosen = select(names, **options)
    cases = [pytest.param(failure, _settle, id="loads") for failure in chosen.unloaded]
    for subject in chosen.subjects:
        for check in subject.checks:
            cases.append(pytest.param(subject, partial(_run, check), id=f"{subject}-{check}"))
    return pytest.mark.parametrize(("plugin", "check"), cases)


def _run(check: str, subject: Subject[Any]) -> None:
    __tracebackhide__ = True
    _settle(subject.outcome(check))


def _settle(outcome: Outcome) -> None:
    __tracebackhide__ = True
    import pytest

    if outcome.status == "failed":
        pytest.fail(outcome.message, pytrace=False)
    if outcome.status == "skipped":
        pytest.skip(outcome.message)
