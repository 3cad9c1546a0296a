"""A formula as one SQL expression, with no subquery."""

import functools
import re
from typing import NamedTuple

from splitbench.contract.errors import InputError
from splitbench.formulas.formula import INPUTS, Formula

#: Characters. Steps that are used twice are written twice, so a loop's expression soon explodes.
LONGEST = 900_000
#: Parsers limit both nesting and the length of a chain, so long sums are written in groups.
_GROUP = 25

_NUMBERS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "negative": "(- {})",
    "power": "power({}, {})",
    "absolute": "abs({})",
    "sign": "sign({})",
    "sqrt": "sqrt({})",
    "exp": "exp({})",
    "log": "ln({})",
    # SQLite has no GREATEST, and others no MAX of two.
    "maximum": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
    "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
    "minimum": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
}
_COMPARISONS = {
    "greater": ">",
    "greater_equal": ">=",
    "less": "<",
    "less_equal": "<=",
    "equal": "=",
    "not_equal": "<>",
}
_LOGIC = {"logical_and": "({} AND {})", "logical_or": "({} OR {})", "logical_not": "(NOT {})"}
_NEED_NO_FACTOR = {"add", "subtract", "multiply", "divide", "power", *_COMPARISONS}
_PART = r'[A-Za-z_][A-Za-z0-9_]*|"(?:[^"]|"")+"'
_ZERO = "0e0"


class _Term(NamedTuple):
    text: str
    is_condition: bool = False

    @property
    def number(self) -> str:
        return f"CASE WHEN {self.text} THEN 1e0 ELSE 0e0 END" if self.is_condition else self.text

    @property
    def condition(self) -> str:
        return self.text if self.is_condition else f"({self.text} <> 0)"


def to_sql(formula: Formula, estimate: str = "estimate", std_error: str = "std_error") -> str:
    """Return the expression. It is NULL without an estimate, or a standard error above zero."""
    estimate, std_error = _column(estimate), _column(std_error)
    columns = {"estimate": estimate, "std_error": std_error}
    # The factor keeps columns of integers or decimals from being divided as such.
    values = {key: [_Term(f"(1e0 * {column})")] for key, column in columns.items()}
    for index, (name, *operands) in enumerate(formula.steps):
        given = [values[each] if isinstance(each, str) else _literals(each) for each in operands]
        if name in _NEED_NO_FACTOR and not columns.keys() >= set(operands):
            given = [
                [_Term(columns[o])] if o in columns else g
                for o, g in zip(operands, given, strict=True)
            ]
        if name == "term":
            found = [given[0][int(operands[1])]]
        elif name == "sum":
            found = [_sum([term.number for term in given[0]])]
        else:
            count = max(map(len, given))
            found = [_written(name, *(each[k % len(each)] for each in given)) for k in range(count)]
        if sum(len(term.text) for term in found) > LONGEST:
            raise InputError(f"The SQL would have over {LONGEST:,} characters.")
        values[f"#{index}"] = found
    answer = found[0]
    body = f"CASE WHEN {answer.text} THEN 1 ELSE 0 END" if answer.is_condition else answer.text
    return f"CASE WHEN {std_error} > 0 AND {estimate} IS NOT NULL THEN {body} END"


def _literals(numbers: float | tuple[float, ...]) -> list[_Term]:
    """With an exponent a literal is a floating-point number, and without one a decimal."""
    texts = map(repr, numbers if isinstance(numbers, tuple) else [numbers])
    return [_Term(text if "e" in text else f"{text.removesuffix('.0')}e0") for text in texts]


def _written(name: str, *terms: _Term) -> _Term:
    if name in _LOGIC:
        return _Term(_LOGIC[name].format(*(term.condition for term in terms)), True)
    numbers = [term.number for term in terms]
    if name in _COMPARISONS:
        return _Term(f"({numbers[0]} {_COMPARISONS[name]} {numbers[1]})", True)
    if name == "where":
        return _Term(f"CASE WHEN {terms[0].condition} THEN {numbers[1]} ELSE {numbers[2]} END")
    if name == "multiply" and _ZERO in numbers:
        return _Term(_ZERO)
    if name == "add" and _ZERO in numbers:
        return _Term(numbers[numbers[0] == _ZERO])
    return _Term(_NUMBERS[name].format(*numbers))


def _sum(texts: list[str]) -> _Term:
    groups = [f"({' + '.join(texts[k : k + _GROUP])})" for k in range(0, len(texts), _GROUP)]
    return _sum(groups) if groups[1:] else _Term(groups[0])


def _column(name: str) -> str:
    """Quote a column's name, unless it is plain, such as ``lift`` or ``t.lift``, or quoted."""
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError(f"Give the name of a column, not {name!r}.")
    parts = re.findall(_PART, name)
    if ".".join(parts) != name:
        return '"{}"'.format(name.replace('"', '""'))
    return ".".join(f'"{part}"' if _is_keyword(part) else part for part in parts)


def _is_keyword(word: str) -> bool:
    return word not in INPUTS and word.lower() in _keywords()  # the usual names need no database


@functools.cache
def _keywords() -> set[str]:
    import duckdb

    with duckdb.connect() as database:
        return {
            word
            for (word,) in database.sql("SELECT keyword_name FROM duckdb_keywords()").fetchall()
        }
