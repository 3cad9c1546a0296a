"""A check as JUnit XML, which CI services show as test results."""

from collections.abc import Iterator
from xml.etree import ElementTree

from splitbench.regression.outcomes import Change, Check, CheckedBoard
from splitbench.report.builders.regression import advice, flips_of, sentence, title
from splitbench.report.render import numbers
from splitbench.report.render.escaping import printable

#: The element that marks a case which did not pass, by status.
_OUTCOMES = {
    "failed": "error",
    "gone": "failure",
    "regressed": "failure",
    "inconclusive": "failure",
    "new": "skipped",
}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(result: Check) -> str:
    """Return a suite for each board, with a case for each methodology."""
    root = ElementTree.Element("testsuites", name="splitbench check")
    for board in result.boards:
        suite = _add(root, "testsuite", name=title(board, with_corpus=True))
        for row in board.rows:
            _case(suite, row.methodology, row.status, list(_lines(board, row)))
    troubles = {"record and corpus": result.error, "plugins": "\n".join(result.problems)}
    for name, trouble in troubles.items():
        if trouble:
            _case(_add(root, "testsuite", name="setup"), name, "failed", trouble.splitlines())
    for element in (root, *root):
        element.attrib |= {k: str(len(element.findall(f".//{tag}"))) for k, tag in _COUNTS.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: printable(v) for k, v in attributes.items()})


def _case(suite: ElementTree.Element, name: str, status: str, lines: list[str]) -> None:
    case = _add(suite, "testcase", classname=suite.attrib["name"], name=name, time="0")
    if status in _OUTCOMES:
        body = _add(case, _OUTCOMES[status], type=status, message=lines[0])
    else:
        body = _add(case, "system-out")
    body.text = "\n".join(map(printable, lines))


def _lines(board: CheckedBoard, row: Change) -> Iterator[str]:
    yield f"{sentence(board, row, with_corpus=False)} {advice(row)}".strip()
    if row.edits:
        yield f"Edited: {'; '.join(row.edits)}."
    if row.decisions and row.decisions.flipped:
        yield flips_of(row.decisions)
    if row.movers:
        parts = (f"{m.experiment} ({numbers.number(m.part, signed=True)})" for m in row.movers)
        yield f"Moved most: {', '.join(parts)}."
