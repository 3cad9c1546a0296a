import importlib.util
import os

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
