"""What is installed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from splitbench.contract.methodology import Methodology
from splitbench.contract.plugin import REQUIRED, Plugin, spell
from splitbench.loading.discovery import KINDS, PluginFiles, discover
from splitbench.results import Result

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen(kw_only=True)
class Listed:
    """One plugin. ``parameters`` holds the defaults, and ``required`` those that have none."""

    name: str
    kind: str
    level: str | None
    fits: bool
    needs: tuple[str, ...]
    parameters: Mapping[str, Any]
    required: tuple[str, ...]
    summary: str
    distribution: str
    version: str | None

    @property
    def usage(self) -> list[str]:
        """Each parameter as one would type it."""
        optional = (k if v is None else f"{k}={spell(v)}" for k, v in self.parameters.items())
        return [*(f"{key}=…" for key in self.required), *optional]


@attrs.frozen
class Listing(Result):
    """Every plugin that loaded, and why any did not."""

    report: ClassVar[str] = "listing"

    plugins: tuple[Listed, ...]
    problems: tuple[str, ...]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            attrs.asdict(p, filter=lambda field, _: field.name != "required")
            | {"parameters": ":".join(p.usage), "needs": " ".join(p.needs)}
            for p in self.plugins
        )


def plugins(files: PluginFiles = ()) -> Listing:
    """List the installed methodologies, performance functions and protocols, and those in files."""
    catalog = discover(files)
    listed = (_listed(*named) for kind in KINDS for named in catalog.of_kind(kind).items())
    return Listing(tuple(listed), catalog.problems)


def _listed(name: str, plugin: Plugin) -> Listed:
    step = plugin if isinstance(plugin, Methodology) else None
    values = plugin.defaults | dict(plugin.parameters)
    return Listed(
        name=name,
        kind=step.kind if step else KINDS[type(plugin)][0],
        level=step.level if step else None,
        fits=bool(step and step.fits),
        needs=step.needs if step else (),
        parameters={key: value for key, value in values.items() if value is not REQUIRED},
        required=tuple(plugin.missing),
        summary=plugin.summary,
        distribution=plugin.origin.distribution,
        version=plugin.origin.version,
    )
