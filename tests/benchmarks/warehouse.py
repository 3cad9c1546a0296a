"""A board of 20 million units in a database, beside one GROUP BY with the same sums.

``python -m tests.benchmarks.warehouse postgres`` does the same in PostgreSQL, in several minutes.
"""

import sys
import tempfile
from pathlib import Path

import duckdb

import splitbench as sb
from tests import servers
from tests.benchmarks.timing import peak_megabytes, seconds, versus_floor

UNITS, EXPERIMENTS = 20_000_000, 100

CREATE = f"""
CREATE TABLE units AS
SELECT experiment, arm, unit, covariate * exp(noise) AS outcome, covariate
FROM (
    SELECT 'test-' || (unit % {EXPERIMENTS}) AS experiment,
           CASE WHEN random() < 0.5 THEN 'control' ELSE 'treated' END AS arm,
           unit,
           exp(sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())) AS covariate,
           random() AS noise
    FROM generate_series(1::bigint, {UNITS}) AS ids(unit)
) AS drawn
"""
GROUP_BY = """
SELECT experiment, arm, {bucket} AS bucket, count(*), sum(outcome), sum(outcome * outcome),
       sum(covariate), sum(covariate * covariate), sum(outcome * covariate)
FROM units GROUP BY 1, 2, 3
"""
RUNS = {
    "": ["cuped", "regression-adjusted", "shrinkage", "cuped+significant"],
    ", capped": ["winsorized", "winsorized+cuped"],
}


def compare(name, source, bucket, fetch, repeats):
    floor = seconds(lambda: fetch(GROUP_BY.format(bucket=bucket)), repeats)
    for kind, methodologies in RUNS.items():
        ours = seconds(lambda m=methodologies: sb.leaderboard(source, m, cache=False), repeats)
        title = f"20M units in {name}{kind}"
        versus_floor(title, ours, "one GROUP BY", floor, at_most=2)
        run = f"import splitbench as sb; sb.leaderboard({source!r}, {methodologies}, cache=False)"
        print(f"{title}: peak memory {peak_megabytes(run):,.0f} MB  [target ≤ 500 MB]", flush=True)


def in_duckdb():
    def run(sql, read_only=True):
        with duckdb.connect(path, read_only, {"autoinstall_known_extensions": False}) as database:
            return database.execute(sql).df()

    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "units.duckdb"))
        run(CREATE, read_only=False)
        compare("DuckDB", path, "hash(experiment, unit) % 256", run, 2)


def in_postgres():
    import psycopg

    with servers.postgres() as (url, _), psycopg.connect(url, autocommit=True) as database:
        database.execute(CREATE.replace("TABLE", "UNLOGGED TABLE"))
        database.execute("VACUUM ANALYZE units")
        bucket = "hashtext(experiment || unit) & 255"
        compare("PostgreSQL", url, bucket, lambda sql: database.execute(sql).fetchall(), 1)


if __name__ == "__main__":
    in_postgres() if sys.argv[1:] == ["postgres"] else in_duckdb()
