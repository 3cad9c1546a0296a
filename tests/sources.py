"""Fixtures for databases and object storage."""

import contextlib
import importlib.util
import os
import sqlite3

import duckdb
import pytest

from tests import servers


def require(present, reason):
    """Skip without a server, except in CI, which installs them all."""
    if not present:
        (pytest.fail if os.environ.get("SPLITBENCH_REQUIRE_SERVERS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgres():
    """The URL of a database, and the server's log of every statement."""
    require(servers.postgres_programs(), "no PostgreSQL server is installed: initdb was not found")
    require(importlib.util.find_spec("psycopg"), "the driver psycopg is not installed")
    with servers.postgres("log_statement=all") as started:
        yield started


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def store(request, tmp_path):
    """Put a frame in a table of each kind of database, and return the database's name."""
    url = request.getfixturevalue("postgres")[0] if request.param == "postgres" else None
    path = tmp_path / "data.db"

    def store(name, frame):
        if url:
            servers.copy_to_postgres(url, name, frame)
        elif request.param == "sqlite":
            with contextlib.closing(sqlite3.connect(path)) as connection:
                frame.to_sql(name, connection, index=False, if_exists="replace")
        else:
            with duckdb.connect(path, config={"autoinstall_known_extensions": False}) as connection:
                connection.register("frame", frame)
                connection.execute(f'CREATE OR REPLACE TABLE "{name}" AS FROM frame')
        return url or str(path)

    return store


@pytest.fixture(scope="session")
def s3_address():
    require(importlib.util.find_spec("moto"), "the S3 mock moto is not installed")
    with pytest.MonkeyPatch.context() as patch, servers.s3() as address:
        for name, value in (
            servers.S3_SETTINGS | {"AWS_ENDPOINT_URL": f"http://{address}"}
        ).items():
            patch.setenv(name, value)
        patch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        yield address


@pytest.fixture
def put(s3_address):
    """Store bytes in the bucket ``lake``, and return their URL."""
    import boto3

    client = boto3.client("s3", endpoint_url=f"http://{s3_address}", region_name="us-east-1")
    client.create_bucket(Bucket="lake")

    def put(key, data):
        client.put_object(Bucket="lake", Key=key, Body=data)
        return f"s3://lake/{key}?{endpoint(s3_address)}"

    return put


def endpoint(address):
    return f"endpoint_override={address}&scheme=http&region=us-east-1"
