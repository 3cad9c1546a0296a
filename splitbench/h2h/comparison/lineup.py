"""Which protocols a comparison replays, and what it calls them."""

from collections.abc import Iterable
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.contract.protocol import Protocol
from splitbench.h2h.protocols.calls import DEFAULT_PROTOCOL
from splitbench.loading.discovery import Catalog
from splitbench.runs.registry import Entry, Registry
from splitbench.runs.resolver import MissingPlugin, identity, resolve_entry
from splitbench.runs.specification import as_list


@attrs.frozen
class Unranked:
    """A protocol that is on no board, and why."""

    protocol: str
    reason: str


def choose_protocols(
    catalog: Catalog,
    protocols: Iterable[Any] | None,
    baseline: Any,
    registry: Registry,
) -> tuple[dict[str, Protocol], list[Unranked], list[Unranked], str]:
    """Return the protocols by name, those that lack a parameter or a package, and the baseline."""
    ours = DEFAULT_PROTOCOL in catalog.protocols  # unless a plugin has taken the name too
    default = DEFAULT_PROTOCOL if ours else f"splitbench/{DEFAULT_PROTOCOL}"
    entries = list(registry.protocols)
    if registry.path and not entries:
        raise InputError(f"{registry.path} lists no [[protocols]].")
    if protocols is None and not registry.path:
        # How often the default should swap is the choice that matters most.
        protocols = [*catalog.protocols, f"{default}:period=1"]
    entries += [Entry(methodology=choice) for choice in as_list(protocols)]

    chosen: dict[str, Protocol] = {}

    def add(entry: Entry) -> str:
        name, (protocol,) = resolve_entry(catalog, Protocol, entry)
        if identity([chosen.setdefault(name, protocol)]) != identity([protocol]):
            raise InputError(f"Two protocols are called {name}. Rename one.")
        return name

    missing = []
    for entry in entries:
        try:
            add(entry)
        except MissingPlugin as error:
            if not entry.listed:
                raise
            missing.append(Unranked(entry.label, f"cannot be run: {error}"))
    if baseline is not None and not (isinstance(baseline, str) and baseline in chosen):
        baseline = add(Entry(methodology=baseline))
    skipped = [
        Unranked(name, f"needs a value for {', '.join(protocol.missing)}")
        for name, protocol in chosen.items()
        if protocol.missing
    ]
    ready = {name: protocol for name, protocol in chosen.items() if not protocol.missing}
    return ready, skipped, missing, baseline or default
