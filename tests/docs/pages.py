"""Read the examples out of a page of the manual."""

import re
from pathlib import Path

import attrs
from markdown_it import MarkdownIt

DOCS = Path(__file__).resolve().parents[2] / "docs"

_OPTION = re.compile(r":([\w-]+):\s*(.*)")
_FILE_NAME = re.compile(r"[\w./-]+\.\w+")
_EXITS = re.compile(r"#\s*exits (\d+)\s*$")


@attrs.frozen
class Block:
    """Fenced code that starts on ``line`` of its page. ``file`` is the name in its caption."""

    language: str
    text: str
    line: int
    file: str | None = None

    def save(self, folder):
        target = folder / self.file
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(self.text, encoding="utf-8")

    def commands(self):
        """Yield each shell command with the exit status that the page promises."""
        for command in self.text.replace("\\\n", " ").splitlines():
            if command.strip() and not command.lstrip().startswith("#"):
                promised = _EXITS.search(command)
                yield command.strip(), int(promised[1]) if promised else 0


def blocks(text, offset=0):
    """Yield the fenced blocks of MyST text in order, also those inside directives."""
    for token in MarkdownIt().parse(text):
        if token.type != "fence":
            continue
        first, second, *_ = [*token.info.split(), "", ""]
        line = offset + token.map[0] + 2
        if first in ("{code-block}", "{code}"):
            yield _with_options(second, token.content, line)
        elif first.startswith("{"):
            yield from blocks(token.content, line - 1)
        else:
            yield Block(first, token.content, line)


def _with_options(language, content, line):
    lines, options = content.splitlines(keepends=True), {}
    while lines and ((option := _OPTION.match(lines[0])) or not lines[0].strip()):
        options |= dict([option.groups()]) if option else {}
        lines, line = lines[1:], line + 1
    caption = options.get("caption", "").strip("` ")
    return Block(language, "".join(lines), line, caption if _FILE_NAME.fullmatch(caption) else None)
