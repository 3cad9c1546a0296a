"""``read_corpus``: from a user's table to a corpus."""

import functools
from typing import Any, Unpack

import attrs

from splitbench.contract.errors import InputError
from splitbench.corpus.corpus import Corpus, SummaryCorpus
from splitbench.corpus.options import DEMO, ReadOptions
from splitbench.corpus.repairs.ids import with_ids
from splitbench.corpus.roles import known_row_keys, match_roles
from splitbench.corpus.summaries import read_summaries
from splitbench.execution.memory import keep_freed_memory
from splitbench.loading.discovery import Catalog
from splitbench.options.fields import options_of, takes
from splitbench.options.keywords import ReadKeywords
from splitbench.tables import Table, open_table


@takes(options_of(ReadOptions))
def read_corpus(source: Any, **options: Unpack[ReadKeywords]) -> Corpus:
    """Read past experiments from a table whose rows are tests, arms, units or buckets of units.

    Parameters
    ----------
    source
        A CSV, Excel, Parquet or JSON file, or a folder, list or URL of them; a database's URL or
        file; or a pandas, Polars, Arrow or Ibis table. ``"demo"`` is a simulated corpus. One that
        has been read is returned as it is.

    Returns
    -------
    Corpus
        What every command takes in place of the table. Units are read anew for each run.

    Raises
    ------
    InputError
        If the table cannot be read in only one way. The message names the row and the fix.

    Examples
    --------
    >>> table = {"lift": [0.4, -0.1], "std_error": [0.2, 0.3], "year": [2023, 2024]}
    >>> read_corpus(table, columns={"estimate": "lift"}, where="year >= 2024")
    <Corpus 'the table': 1 test in 1 group>
    """
    return read(source, ReadOptions.from_dict(options))


def read(source: Any, chosen: ReadOptions, catalog: Catalog | None = None) -> Corpus:
    """Read a corpus, with the layouts of a run's plugins, or else of those that are installed."""
    if isinstance(source, Corpus):
        return _already_read(source, chosen)
    keep_freed_memory()
    table = _open(source, chosen, catalog).where(chosen.where)
    roles = match_roles(table, chosen, catalog)
    return _read(with_ids(Corpus(name=table.name, table=table, roles=roles, options=chosen)))


def read_again(corpus: Corpus, chosen: ReadOptions) -> Corpus:
    """Read a corpus's table again, with options that change neither its rows nor its columns."""
    return _read(Corpus(name=corpus.name, table=corpus.table, roles=corpus.roles, options=chosen))


def _read(opened: Corpus) -> Corpus:
    if opened.roles.shape in ("units", "buckets"):
        from splitbench.corpus.units import open_units

        return open_units(opened)
    return read_summaries(opened)


def _open(source: Any, chosen: ReadOptions, catalog: Catalog | None) -> Table:
    only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if not (isinstance(only, str) and only == DEMO):
        row_keys = functools.partial(known_row_keys, catalog=catalog)
        return open_table(source, **chosen.of_file(), row_keys=row_keys)
    from splitbench.simulation.corpora import demo

    name = "demo (simulated)"
    note = (
        "These experiments are simulated, and describe no real shop. For your own, name a CSV, "
        "Excel or Parquet file in place of demo; splitbench inspect FILE shows how it is read."
    )
    return Table(name, (attrs.evolve(open_table(demo()).sources[0], name=name, notes=(note,)),))


def _already_read(corpus: Corpus, chosen: ReadOptions) -> Corpus:
    earlier = corpus.options.to_dict()
    changed = {key for key, value in chosen.to_dict().items() if earlier.get(key) != value}
    if changed == {"metric"} and isinstance(corpus, SummaryCorpus):
        return corpus.select(chosen.metric)
    if changed:
        raise InputError(
            f"{corpus.name} has already been read, so {', '.join(sorted(changed))} cannot apply. "
            "Pass that to read_corpus with the table itself."
        )
    return corpus
