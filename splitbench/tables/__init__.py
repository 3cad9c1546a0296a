"""The one reader for every table that a command reads.

::

    table = open_table("tests.csv").where("year >= 2024")
    roles = table.match({"date": ["day"], "geo": ["city"], "outcome": []}, {"outcome": "sales"})
    rows = table.read(roles.values())                 # or: for rows in table.batches(...)
    rows.numbers(roles["outcome"]), rows.labels(roles["geo"]), rows.dates(roles["date"])
    raise rows.error(index, roles["outcome"], "is negative")
"""

from splitbench.tables.labels import Labels
from splitbench.tables.names import plain_name
from splitbench.tables.opening import open_table
from splitbench.tables.rows import Rows
from splitbench.tables.table import FILENAME, Table

__all__ = ["FILENAME", "Labels", "Rows", "Table", "open_table", "plain_name"]
