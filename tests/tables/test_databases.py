"""A database gives the file's corpus, is never written to, and its password is never shown."""

import json
import traceback
from pathlib import Path

import duckdb
import ibis
import pandas as pd
import psycopg
import pytest

import splitbench as sb
from tests import servers
from tests.sources import endpoint


def frame_of(source, **options):
    return sb.read_corpus(source, **options).to_frame()


def test_a_table_a_query_and_a_filter(store, tests_frame):
    source = store("Past tests", tests_frame)
    search = frame_of(tests_frame, where="team = 'search'")
    pd.testing.assert_frame_equal(frame_of(source, table="past_tests"), frame_of(tests_frame))
    for options in (
        {"table": "Past tests", "where": "team = 'search'"},
        {"query": """SELECT * FROM "Past tests" WHERE team LIKE 's%'; -- the rest are old"""},
        {"query": """WITH t AS (SELECT * FROM "Past tests") SELECT * FROM t WHERE team > 'd'"""},
    ):
        pd.testing.assert_frame_equal(frame_of(source, **options), search)


def test_the_table_is_asked_for_and_misspellings_are_met(store, tests_frame):
    store("first", tests_frame)
    source = store("second", tests_frame)
    for options, message in (
        ({}, "has the tables .*Choose with --table"),
        ({"table": "secnod"}, "Did you mean 'second'"),
        ({"table": 'first"; DROP TABLE "second'}, "table in"),
        ({"table": "first", "query": "SELECT 1"}, "not both"),
        ({"query": "SELECT absent FROM first"}, "absent"),
    ):
        with pytest.raises(sb.InputError, match=message):
            sb.read_corpus(source, **options)
    assert len(frame_of(source, table="second")) == 400


def test_a_query_can_only_read(store, tests_frame, tmp_path):
    source = store("kept", tests_frame)
    for query in (
        "DELETE FROM kept",
        "SELECT * FROM kept; DROP TABLE kept",
        "WITH gone AS (DELETE FROM kept RETURNING *) SELECT * FROM gone",
        "SELECT * INTO other FROM kept",
        f"COPY kept TO '{tmp_path}/out.csv'",
    ):
        with pytest.raises(sb.InputError):
            sb.read_corpus(source, query=query)
    assert len(frame_of(source, table="kept")) == 400
    assert not (tmp_path / "out.csv").exists()


def test_postgres_refuses_a_function_that_writes_and_hands_over_its_own_types(postgres):
    url, _ = postgres
    with psycopg.connect(url) as connection:
        connection.execute(
            "CREATE SCHEMA lab; CREATE SEQUENCE counter; CREATE TYPE side AS ENUM ('control', 'b');"
            "CREATE TABLE lab.units AS SELECT md5((k % 3)::text)::uuid AS experiment, "
            "md5(k::text)::uuid AS unit, (enum_range(NULL::side))[1 + k % 2] AS arm, "
            "(k % 7 / 4.0)::numeric AS outcome, ARRAY[k] AS tags FROM generate_series(1, 600) k"
        )
        expected = connection.execute(
            "SELECT avg(outcome) FILTER (WHERE arm = 'b') - avg(outcome) FILTER (WHERE arm <> 'b') "
            "FROM lab.units GROUP BY experiment ORDER BY experiment"
        ).fetchall()
    for options in ({"table": "lab.units"}, {"query": "SELECT * FROM lab.units"}):
        found = frame_of(url, **options)["estimate"].tolist()
        assert found == pytest.approx([float(value) for [value] in expected])
    with pytest.raises(sb.InputError, match="read-only"):
        sb.read_corpus(url, query="SELECT nextval('counter') AS estimate, 1 AS variance")


def test_ibis_tables_and_connections(tests_frame):
    connection = ibis.duckdb.connect(autoinstall_known_extensions=False)
    connection.con.from_df(tests_frame).create("t")
    table = connection.table("t")
    expected = frame_of(tests_frame, where="team = 'search'")
    pd.testing.assert_frame_equal(frame_of(table.filter(table.team == "search")), expected)
    pd.testing.assert_frame_equal(frame_of(connection, where="team = 'search'"), expected)
    assert table.count().execute() == 400


def test_a_file_is_left_unlocked_and_is_never_created(tmp_path, tests_frame):
    with duckdb.connect(tmp_path / "t.duckdb") as connection:
        connection.execute("CREATE TABLE t AS FROM tests_frame")
    corpus = sb.read_corpus(tmp_path / "t.duckdb")
    duckdb.connect(tmp_path / "t.duckdb").close()
    assert len(corpus.to_frame()) == 400
    for scheme in ("duckdb", "sqlite"):
        with pytest.raises(sb.InputError, match="Cannot read"):
            sb.read_corpus(f"{scheme}://{tmp_path}/absent.db")
    assert not (tmp_path / "absent.db").exists()
    with pytest.raises(sb.InputError, match="are for databases"):
        sb.read_corpus(tests_frame, table="t")


def assert_no_trace(secret, folder, *texts):
    for text in texts:
        assert secret not in text
    for file in Path(folder).rglob("*"):
        assert not file.is_file() or secret.encode() not in file.read_bytes(), file


@pytest.fixture(params=["postgres", "s3"])
def guarded(request):
    """The words that name some units behind a secret, and that secret."""
    units = sb.simulate("units", experiments=12, units=300)
    if request.param == "postgres":
        url, _ = request.getfixturevalue("postgres")
        servers.copy_to_postgres(url, "guarded", units)
        return [url, "--table", "guarded"], servers.PASSWORD
    request.getfixturevalue("put")("guarded.parquet", units.to_parquet())
    query = endpoint(request.getfixturevalue("s3_address"))
    return [f"s3://dummy:{servers.PASSWORD}@lake/guarded.parquet?{query}"], servers.PASSWORD


def test_no_secret_is_shown_or_kept(guarded, run, tmp_path, monkeypatch):
    (source, secret), said = guarded, []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPLITBENCH_CACHE", str(tmp_path / "cache"))
    for words in (
        ["inspect"],
        ["leaderboard", "-m", "cuped", "-o", "board.json"],
        ["leaderboard", "-m", "cuped", "--format", "markdown"],
        ["record", "-m", "cuped", "-o", "r.record"],
        ["check", "--against", "r.record", "-o", "check.json"],
    ):
        status, *texts = run(words[0], *source, *words[1:])
        assert status == 0, texts
        said += texts
    said += run("leaderboard", *source, "--column", "outcome=absent")[1:]
    said += run("leaderboard", "--registry", source[0])[1:]
    with pytest.raises(SystemExit):
        run("plugins", source[0])
    said += run("plugins")[1:]
    assert "127.0.0.1" in json.loads(Path("board.json").read_text())["runs"][0]["sources"][0]
    assert_no_trace(secret, tmp_path, *said)
    monkeypatch.setenv("PGPASSWORD", secret)
    assert run("check", "--against", "r.record")[0] == 0


def test_a_wrong_password_is_not_repeated(postgres):
    wrong = "wr0ng/pa#ss@1"
    with pytest.raises(sb.InputError, match="password authentication failed") as caught:
        sb.read_corpus(postgres[0].replace(servers.PASSWORD, wrong))
    assert "wr0ng" not in "".join(traceback.format_exception(caught.value))


def test_a_registry_names_a_database_and_a_variable_its_password(
    postgres, tests_frame, run, tmp_path, monkeypatch
):
    servers.copy_to_postgres(postgres[0], "league", tests_frame)
    url = postgres[0].replace(servers.PASSWORD, "${AB_PASSWORD}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AB_PASSWORD", servers.PASSWORD)
    Path("registry.toml").write_text(
        f'format = 1\n[[corpora]]\npath = "{url}"\ntable = "league"\n'
        '[[entries]]\nmethodology = "shrinkage"\n'
    )
    assert run("record")[0] == 0
    status, *said = run("check")
    assert status == 0
    assert_no_trace(servers.PASSWORD, tmp_path, *said)
