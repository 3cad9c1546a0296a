"""Work out what a row of a table is, and which column plays which role."""

import functools
import re
from collections.abc import Mapping, Sequence

import attrs

from splitbench.contract.errors import InputError, PluginError, unknown_name
from splitbench.contract.layouts import Layout, TableLayout
from splitbench.corpus import forms, layouts
from splitbench.corpus.forms import FORMS, OPTIONAL
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.suggestions import CHOICES, unknown_layout
from splitbench.execution import guard
from splitbench.loading import discovery
from splitbench.loading.discovery import Catalog
from splitbench.phrases import listing
from splitbench.tables import Table
from splitbench.tables.names import alike

PLAIN = Layout("plain", {})


@attrs.frozen
class Roles:
    """How a table was understood. ``roles["arm"]`` is the name of a column.

    Attributes
    ----------
    shape
        What a row is: ``tests``, ``pairs``, ``arms``, ``units`` or ``buckets``.
    columns
        The columns of each role. Only ``outcome`` and ``covariate`` can have several.
    required
        The roles that make it that shape.
    """

    shape: str
    columns: Mapping[str, tuple[str, ...]]
    layout: Layout = PLAIN
    required: tuple[str, ...] = ()

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def __getitem__(self, role: str) -> str:
        return self.columns[role][0]

    def get(self, role: str) -> str | None:
        return next(iter(self.all(role)), None)

    def all(self, *roles: str) -> tuple[str, ...]:
        """Return the columns of these roles, or of every role."""
        return tuple(name for role in roles or self.columns for name in self.columns.get(role, ()))

    @property
    def amounts(self) -> list[str]:
        """The required roles that are no counts, and so are in the metric's unit or its square."""
        return [role for role in self.required if not forms.is_count(role)]

    def results(self, table: Table) -> set[str]:
        """Return the columns that are known to depend on the tests' outcomes."""
        named = map(table.find, (*self.layout.results, *forms.RESULT_NAMES))
        return {*self.all(*forms.RESULTS), *filter(None, named)}


def match_roles(table: Table, options: ReadOptions, catalog: Catalog | None = None) -> Roles:
    """Match by the user's ``--column``, then by a known layout, then by plain names."""
    chosen = _chosen(table, options)
    layout = _layout_of(table.columns, catalog)
    found = {role: names for role, names in chosen.items() if names}
    taken = {name for names in found.values() for name in names}
    for role, name in {**layout.required, **layout.optional}.items():
        if role not in chosen and (column := table.find(name)) and column not in taken:
            found[role] = (column,)
    taken = {name for names in found.values() for name in names}
    for role in forms.ROLES:
        if role in chosen or role in found or role in (*layout.ignored, "pair"):
            continue
        column = table.find(role, *forms.SYNONYMS.get(role, ()))
        if column and column not in taken:
            found[role] = (column,)

    asked = {role for role, names in chosen.items() if names}
    possible = [form for form in FORMS if asked <= {*form[1], *OPTIONAL[form[0]]}]
    if not possible:
        raise InputError(
            f"No kind of table has all of the roles {listing(sorted(asked))}. {CHOICES}"
        )
    complete = [form for form in possible if found.keys() >= set(form[1])]
    if not complete:
        raise unknown_layout(table, found, possible)
    shape, required = complete[0]
    reports = () if shape in ("units", "buckets") else ("low", "high")
    used = {role: found[role] for role in (*OPTIONAL[shape], *reports, *required) if role in found}
    for role in {"p_value", "z_score"} & used.keys() - chosen.keys():
        name = used[role][0]  # an arm's p is its rate, and so is p_t anywhere
        if (shape != "tests" and len(name) == 1) or re.fullmatch(r"(?i)p[ _.]?t", name):
            del used[role]
    return Roles(shape, used, layout, required)


def _chosen(table: Table, options: ReadOptions) -> dict[str, tuple[str, ...]]:
    for role, names in options.columns.items():
        if role not in forms.ROLES:
            raise unknown_name("role", role, forms.ROLES, "Write --column ROLE=NAME.")
        if len(names) > 1 and role not in forms.REPEATABLE:
            raise InputError(f"The role {role} takes one column, but was given {listing(names)}.")
    return {role: tuple(map(table.column, names)) for role, names in options.columns.items()}


def known_row_keys(keys: Sequence[str], catalog: Catalog | None) -> Sequence[str]:
    """Return the keys that make a row, if a JSON document with these keys is a known export."""
    return list(_layout_of(tuple(keys), catalog).required.values())


def _layout_of(columns: Sequence[str], catalog: Catalog | None) -> Layout:
    for plugin in discovery.each(TableLayout, layouts, catalog=catalog):
        offered: Sequence[Layout]
        offered = guard.call_named(plugin.name, functools.partial(plugin.target, columns))
        if not (isinstance(offered, Sequence) and all(isinstance(x, Layout) for x in offered)):
            raise PluginError(f"{plugin.name} must return a list of Layout, not {offered!r}.")
        for layout in offered:
            if all(alike(name, columns) for name in (*layout.required.values(), *layout.marks)):
                return layout
    return PLAIN
