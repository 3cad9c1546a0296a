"""The one way from a name, a chain or a marked object to the plugins that it stands for."""

from collections.abc import Sequence
from importlib import metadata
from typing import Any

from splitbench.contract.errors import InputError, unknown_name
from splitbench.contract.methodology import Methodology
from splitbench.contract.plugin import Plugin, spell
from splitbench.loading import specs
from splitbench.loading.discovery import Catalog, P
from splitbench.runs.registry import Entry

FIRST_PARTY = "splitbench"


class MissingPlugin(InputError):
    """An entry's package or file is not in this environment, which need not stop the others."""


def resolve_entry(
    catalog: Catalog, kind: type[P], entry: Entry, prefer: str | None = None
) -> tuple[str, tuple[P, ...]]:
    """Return an entry's label and steps. Only a methodology can have several steps.

    Of plugins that share a name, that of the distribution ``prefer`` is taken, or else that of the
    entry's first requirement.
    """
    required = [_installed(requirement, entry) for requirement in entry.requires]
    choice, prefer = entry.methodology, prefer or next(iter(required), None)
    if isinstance(choice, str):
        parsed, label = specs.parse(choice), choice.strip()
        if parsed[1:] and kind is not Methodology:
            catalog.resolve(kind, choice)  # refuses the chain
        names = [name for name, _ in parsed]
        try:
            found = [catalog.find(kind, name, prefer) for name in names]
        except InputError as error:
            # With all that it requires installed and loaded, the name itself must be wrong.
            raise (
                error if required and not catalog.load_problems else MissingPlugin(error)
            ) from None
        steps = [
            step.with_parameters(given) for step, (_, given) in zip(found, parsed, strict=True)
        ]
    else:
        steps = [catalog.resolve(kind, choice)]
        names, label = [steps[0].name], steps[0].label
    for key, value in entry.parameters.items():
        owners = [index for index, step in enumerate(steps) if key in step.defaults]
        if not owners:
            known = [name for step in steps for name in step.defaults]
            raise unknown_name(f"parameter of {label}:", key, known)
        if len(owners) > 1:
            raise InputError(f"Several steps of {label} have {key}. Write it inline: name:{key}=….")
        steps[owners[0]] = steps[owners[0]].with_parameters({key: value})
    if entry.parameters:
        label = "+".join(
            n + s.label.removeprefix(s.name) for n, s in zip(names, steps, strict=True)
        )
    return entry.name or label, tuple(steps)


def needs_parameters(plugin: Plugin) -> str:
    example = "".join(f":{key}=…" for key in plugin.missing)
    return f"needs a value: write {plugin.name}{example}"


def identity(steps: Sequence[Plugin]) -> list[Any]:
    """Return what is equal for two entries exactly if they run the same code on the same values."""
    return [(step.target, spell(step.defaults | dict(step.parameters))) for step in steps]


def _installed(text: str, entry: Entry) -> str:
    """Return the distribution that a requirement names, once it is known to be installed."""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(text)
        version = metadata.version(requirement.name)
    except InvalidRequirement:
        raise InputError(f"{text!r} is not a requirement. Write one as 'name>=1.2'.") from None
    except metadata.PackageNotFoundError:
        found = "it is not installed"
    else:
        if requirement.specifier.contains(version, prereleases=True):
            return requirement.name
        found = f"version {version} is installed"
    raise MissingPlugin(
        f"{entry.methodology} requires {text}, but {found}. Install it from where its owner"
        f"{f' ({entry.owner})' if entry.owner else ''} publishes it."
    )
