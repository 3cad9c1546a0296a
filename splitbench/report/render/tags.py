"""HTML built from elements, so that all text is escaped unless it was made here."""

from collections.abc import Iterable
from typing import TypeAlias

from splitbench.report.render.escaping import for_markup


class Html(str):
    """Markup, which `tag` passes through as it is."""


Content: TypeAlias = str | Iterable["Content"] | None


def tag(element: str, /, *children: Content, **attributes: object) -> Html:
    """Build ``"name.class.class"`` around its children.

    ``tone`` adds a class. Attributes that are ``None`` or empty are left out, and underscores in
    their names become hyphens.
    """
    name, *classes = element.split(".")
    if tone := attributes.pop("tone", None):
        classes.append(str(tone))
    written = "".join(
        f' {key.replace("_", "-")}="{for_markup(str(value))}"'
        for key, value in {"class": " ".join(classes), **attributes}.items()
        if value is not None and value != ""
    )
    return Html(f"<{name}{written}>{joined(children)}</{name}>")


def optional(element: str, text: str) -> Html | None:
    """An element around ``text``, or nothing if there is no text."""
    return tag(element, text) if text else None


def joined(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return Html(for_markup(content))
    return Html("".join(map(joined, content or ())))
