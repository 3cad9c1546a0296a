"""Keep names from users' files as text, wherever they are shown.

The renderers apply these to all that a document holds. They are for output made by other means.
"""

import html
import re

# Control codes, line separators, the marks that reorder text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"  # inline markup
    r"|:(?=//)|(?<=www)\.|@"  # what would become a link
    r"|^#|#$|^[-+=](?=[-+=\s]|$)"  # what opens a block, or closes a heading
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
#: Plain spellings, for a terminal that lacks the character.
_ASCII = {
    "α": "alpha", "θ": "theta", "κ": "k", "τ": "tau", "σ": "sigma", "δ": "delta", "ν": "nu",
    "¹": "1", "²": "2", "−": "-", "–": "-", "—": "-", "─": "-", "×": "x", "·": "|", "…": "...",
    "≥": ">=", "≤": "<=", "±": "+/-", "→": "->", "’": "'", "“": '"', "”": '"',
}  # fmt: skip


def encodable(text: str, encoding: str) -> str:
    """Spell out the characters that ``encoding`` lacks."""
    if text.isascii():
        return text
    spelt = "".join(c if c.encode(encoding, "ignore") else _ASCII.get(c, c) for c in text)
    return spelt.encode(encoding, "backslashreplace").decode(encoding)


def printable(text: str) -> str:
    """Spell out what a terminal would obey or hide, line ends included: ``\\x1b``, ``\\n``."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def for_markup(text: str) -> str:
    """Escape for HTML, SVG and XML, as content or as a quoted attribute."""
    return html.escape(printable(text))


def for_markdown(text: str) -> str:
    """Escape for a line or a table cell of GitHub's Markdown."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", printable(text).strip()))


def for_spreadsheet(text: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(text, str):
        return text
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def for_matplotlib(text: str) -> str:
    """Keep matplotlib from reading text between dollar signs as mathematics."""
    return printable(text).replace("$", r"\$")
