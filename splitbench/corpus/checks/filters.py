"""Whether ``--where`` chose the tests by their verdicts, which is a file drawer of its own."""

import re
from collections.abc import Iterator

from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.tests import Concern, Tests

_VERDICTS = ("winner", "first_place", "significant", "is_significant", "launched", "shipped")


def check(_tests: Tests, corpus: SummaryCorpus) -> Iterator[Concern]:
    table = corpus.table
    if corpus.filtered <= corpus.rows / 9:
        return
    verdicts = {*map(table.find, _VERDICTS), *corpus.roles.all("p_value", "z_score")}
    sql = " ".join(condition.sql for condition in table.conditions)
    for name, column in table.condition_columns.items():
        only_filled = re.search(rf"(?i){re.escape(name)}\W+is\s+not\s+null", sql)
        if column in verdicts and not only_filled:
            yield Concern(
                "filter",
                f"--where keeps tests by {column!r}, and so by their luck, which splitting would "
                "take for real effects. Filter only on what was known before each test ran.",
                fatal=True,
            )
