"""The three ways in which a run says no."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or name that the user must fix. The command line exits with status 2."""


class PluginError(RuntimeError):
    """A plugin broke its contract. It is listed as failed, and the exit status is 3."""


class NotApplicable(Exception):
    """Raised by a plugin that cannot run on this corpus. It is skipped, with this reason."""


def unknown_name(what: str, name: str, known: Iterable[str], advice: str = "") -> InputError:
    """Return the error for a name that is not among ``known``, with the alternatives."""
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    parts = [
        f"Unknown {what} {name!r}.",
        f"Did you mean {close[0]!r}?" if close else "",
        f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from.",
        advice,
    ]
    return InputError(" ".join(part for part in parts if part))
