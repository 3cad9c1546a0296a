"""What a new plugin is called, in each place that needs a name."""

import builtins
import importlib.util
import keyword
import re
from typing import Self

import attrs

from splitbench.contract.errors import InputError
from splitbench.loading.discovery import discover

#: Longer names would push generated lines past the formatter's width.
_LONGEST = 32
_USABLE = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_IMPORTED = ("np", "sb", "splitbench")


@attrs.frozen
class Names:
    """The spellings of one name, such as ``soft-shrink``."""

    plugin: str

    @classmethod
    def of(cls, given: str) -> Self:
        """Accept any case, underscores and a leading ``splitbench-``. Refuse what cannot work."""
        names = cls(given.lower().replace("_", "-").removeprefix("splitbench-"))
        usable = _USABLE.fullmatch(given) and _USABLE.fullmatch(names.plugin)
        if not usable or not 2 <= len(names.plugin) <= _LONGEST:
            raise InputError(
                f"{given!r} cannot name a package. Use 2 to {_LONGEST} English letters, digits and "
                "single hyphens, starting with a letter, as in soft-shrink. To choose the folder, "
                "use --directory."
            )
        for word in (names.function, names.cls):
            if keyword.iskeyword(word) or hasattr(builtins, word) or word in _IMPORTED:
                raise InputError(
                    f"{word} already means something in Python code. Choose another name, such as "
                    f"our-{names.plugin}."
                )
        for plugin in discover().plugins:
            if plugin.name == names.plugin:
                raise InputError(f"{plugin.origin} already has a plugin named {plugin.name}.")
        if importlib.util.find_spec(names.module):
            raise InputError(f"The module {names.module} already exists. Choose another name.")
        return names

    @property
    def distribution(self) -> str:
        return f"splitbench-{self.plugin}"

    @property
    def module(self) -> str:
        return f"splitbench_{self.function}"

    @property
    def function(self) -> str:
        return self.plugin.replace("-", "_")

    @property
    def cls(self) -> str:
        return "".join(word.capitalize() for word in self.plugin.split("-"))
