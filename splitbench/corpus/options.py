"""How to read a corpus: the same choices on the command line, in Python and in a registry."""

from collections.abc import Mapping
from typing import Any, Self

import attrs

from splitbench.contract.errors import InputError
from splitbench.options.fields import (
    SWITCH,
    TEXT,
    TEXTS,
    Unfit,
    ValueType,
    as_texts,
    checked,
    number,
    one_of,
    option,
    options_of,
    pairs,
)

#: The name of the simulated corpus.
DEMO = "demo"
#: The key of ``correlation`` that stands for every pair of metrics not named.
EVERY_PAIR = "*"


def _columns(value: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping):
        raise Unfit("a mapping of roles to names, as estimate = 'lift'")
    return {
        str(role).strip().lower().replace("-", "_"): tuple(filter(None, as_texts(names)))
        for role, names in value.items()
    }


def _roles_and_names(texts: list[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for role, equals, name in (text.partition("=") for text in texts):
        if not equals:
            raise InputError(f"--column: write ROLE=NAME, such as estimate=lift, not {role!r}.")
        columns.setdefault(role, []).append(name)
    return columns


def _correlations(value: Any) -> dict[str, float]:
    size = number("between -1 and 1", lambda r: abs(r) <= 1, text=True).convert
    given = value if isinstance(value, Mapping) else {EVERY_PAIR: value}
    return {",".join(as_texts(pair)): size(r) for pair, r in given.items()}


_REPEATS = {"action": "append"}
_COLUMNS = ValueType("Mapping[str, str | Sequence[str]]", _columns, _REPEATS, _roles_and_names, {})
_CORRELATIONS = ValueType(
    "float | Mapping[str, float]",
    _correlations,
    _REPEATS,
    lambda texts: pairs("--correlation", texts, EVERY_PAIR),
    {},
)
_ALL_OR_SOME = ValueType(
    "bool | str | Sequence[str]",
    lambda value: value if isinstance(value, bool) else as_texts(value) or False,
    {**_REPEATS, "nargs": "?", "const": True},
    lambda names: True in names or names,
    False,
)


@attrs.frozen(kw_only=True)
class ReadOptions:
    """The keywords of ``read_corpus``, checked. Where several names are allowed, one will do."""

    columns: Mapping[str, tuple[str, ...]] = option(
        _COLUMNS,
        "the column that plays a role, such as estimate=lift; an empty name leaves it unfilled",
        "reading",
        flag="--column",
        metavar="ROLE=NAME",
    )
    where: str | None = option(
        TEXT, 'keep the rows that pass, such as "year >= 2024"', "reading", metavar="SQL"
    )
    aa_tests: str | None = option(
        TEXT,
        "the rows of A/A tests, against which the standard errors are measured and corrected",
        "reading",
        metavar="SQL",
    )
    control: tuple[str, ...] = option(
        TEXTS,
        "the control arm; first for each experiment's first row; each for every arm in turn",
        "reading",
        metavar="NAME",
    )
    context: tuple[str, ...] = option(
        TEXTS,
        "let methodologies read a column that was known before each test ran",
        "reading",
        metavar="COLUMN",
    )
    metric: tuple[str, ...] = option(TEXTS, "read only this metric", "reading", metavar="NAME")
    weight: str | None = option(
        TEXT,
        "weigh tests by a column, by precision, or equal (default: a column named weight, if any)",
        "reading",
        metavar="COLUMN",
    )
    scale: str = option(
        one_of("absolute", "relative", "standardized"),
        "divide each test by its experiment's mean (relative) or by its standard error "
        "(standardized) (default: absolute)",
        "reading",
        default="absolute",
    )
    pool_metrics: bool = option(
        SWITCH, "one board for all metrics, on the standardized or relative scale", "reading"
    )
    stopped_early: bool = option(
        SWITCH,
        "tests ended on their results, and all are here: rank under a fitted model",
        "reading",
    )
    lower_is_better: bool | tuple[str, ...] = option(
        _ALL_OR_SOME,
        "turn the signs of this metric, or of all if none is named",
        "reading",
        metavar="METRIC",
    )
    horizon: float | None = option(
        number(text=True),
        "read every test at this snapshot, not its last",
        "reading",
        metavar="AGE",
    )
    by: tuple[str, ...] = option(TEXTS, "a board for each value", "reading", metavar="COLUMN")
    interval_level: float | None = option(
        number("between 0.5 and 1, such as 0.95", lambda level: 0.5 < level < 1, text=True),
        "the level of the table's intervals, if it has no standard errors",
        "reading",
        metavar="LEVEL",
    )
    correlation: Mapping[str, float] = option(
        _CORRELATIONS,
        'how the noise of all metrics correlates, or that of a pair "first,second"',
        "reading",
        metavar="[A,B=]R",
    )
    repeats: str | None = option(
        one_of("sum", "drop", "keep"),
        "sum repeated rows that each hold their own units, drop exact copies, or keep them",
        "reading",
    )
    percent: tuple[str, ...] = option(
        TEXTS,
        "a column of summaries that is in percent but has no % sign",
        "reading",
        metavar="COLUMN",
    )
    sheet: str | None = option(TEXT, "the sheet of a workbook", "file", metavar="NAME")
    table: str | None = option(TEXT, "the table or view of a database", "file", metavar="NAME")
    query: str | None = option(
        TEXT, "a SELECT statement to read from a database", "file", metavar="SQL"
    )
    decimal: str | None = option(
        attrs.evolve(TEXT, argparse={"choices": (".", ",")}),
        "the decimal mark: . or ,",
        "file",
        metavar="MARK",
    )
    date_order: str | None = option(
        attrs.evolve(TEXT, argparse={"choices": ("dmy", "mdy", "ymd")}),
        "how to read 01/02/2024",
        "file",
    )

    def __attrs_post_init__(self) -> None:
        if self.pool_metrics and self.scale == "absolute":
            raise InputError(
                "Metrics have their own units, so --pool-metrics needs --scale standardized or "
                "--scale relative."
            )

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Self:
        """Build the options from stored or typed keys, and refuse any that is misspelt."""
        return cls(**checked(given, options_of(cls), "reading option"))

    def to_dict(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, in types that JSON and TOML hold."""
        defaults, given = attrs.asdict(ReadOptions()), attrs.asdict(self)
        return {key: _listed(value) for key, value in given.items() if value != defaults[key]}

    def of_file(self) -> dict[str, Any]:
        """Return the keywords of ``open_table``."""
        return {name: getattr(self, name) for name in options_of(ReadOptions, topics=["file"])}

    def sign(self, metric: str | None) -> float:
        """Return −1 if lower is better for this metric, and otherwise 1."""
        from splitbench.tables.names import alike  # --help must not load pandas

        if isinstance(self.lower_is_better, bool):
            return -1.0 if self.lower_is_better else 1.0
        return -1.0 if metric is not None and alike(metric, self.lower_is_better) else 1.0


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return value[0] if len(value) == 1 else list(value)
    return value
