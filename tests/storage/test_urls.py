"""A URL is shown without its secrets, and connected to with them."""

from pathlib import Path

import pytest

from splitbench import InputError, read_corpus
from splitbench.storage.urls import Url, public, public_word, without_secrets

SHOWN = {
    "postgresql://me:hunter2@db:5432/ab": "postgresql://me@db:5432/ab",
    "postgresql://me:hun/te#r@2?@db/ab": "postgresql://me@db/ab",
    "postgresql://me:123/hunter2@db/ab": "postgresql://me@db/ab",
    "snowflake://me@corp.com:hunter2@acct/ab?role=r": "snowflake://me@corp.com@acct/ab?role=r",
    "postgres://db:5432/ab?user=me@corp&password=hunter2": "postgres://db:5432/ab?user=me@corp",
    "postgres://me:hunter2@db/ab?application_name=a@b": "postgres://me@db/ab?application_name=a@b",
    "databricks://?access_token=hunter2&catalog=c": "databricks://?catalog=c",
    "jdbc:sqlserver://db;user=me;password=hunter2": "jdbc:sqlserver://db",
    "s3://AKIA:hun/ter+2@lake/a.csv?region=r": "s3://lake/a.csv?region=r",
    "s3://lake/me@corp/a.csv": "s3://lake/me@corp/a.csv",
    "abfs://box@account/a.csv?sv=1&sig=hunter2": "abfs://box@account/a.csv?sv=1",
    "https://hunter2@site/a.csv?code=hunter2": "https://site/a.csv",
    "postgres://me:${PW}@db/ab": "postgres://me:${PW}@db/ab",
}


@pytest.mark.parametrize("url", SHOWN)
def test_what_is_shown(url):
    assert public(url) == public(public(url)) == SHOWN[url]
    assert public_word(f"Acme={url}") == f"Acme={SHOWN[url]}"
    assert "hunter2" not in without_secrets(f"unknown name {url!r}. Try again")


@pytest.mark.parametrize(
    "source", [Path("postgres://me:hunter2@db/ab"), "host=db password=hunter2"]
)
def test_a_login_that_is_taken_for_a_file_is_not_repeated(source):
    with pytest.raises(InputError, match="no such file") as caught:
        read_corpus(source)
    assert "hunter2" not in str(caught.value)


def test_a_password_is_escaped_for_the_driver_and_hidden_in_its_messages(monkeypatch):
    monkeypatch.setenv("PW", "a/b+c%20")
    assert Url.parse("x1://me:a/b#@h/d").revealed() == "x1://me:a%2Fb%23@h/d"
    url = Url.parse("x1://me:${PW}@h/d")
    assert url.revealed() == "x1://me:a%2Fb%2Bc%2520@h/d"
    assert url.conceal("bad login a/b+c%20, a%2Fb%2Bc%2520") == "bad login ***, ***"
    monkeypatch.delenv("PW")
    with pytest.raises(InputError, match="variable is not set"):
        url.revealed()
