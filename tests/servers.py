"""A PostgreSQL server and an S3 mock of our own, on loopback, for tests and benchmarks."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "s3cr3t-Pw"
#: With these, an S3 client looks for no instance metadata, profile or region.
S3_SETTINGS = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def postgres_programs():
    """The folder of the server's programs, or None. Debian keeps them off the path."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(program).resolve().parent for program in found if program), None)


@contextlib.contextmanager
def postgres(*settings):
    """Yield the URL of an empty database, and the path of the server's log."""
    programs = postgres_programs()
    # The server refuses to run as root, whose own temporary folder may be closed to others.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir=user and "/tmp") as name, socket.socket() as probe:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()

        def run(program, *words):
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "me",
            "-A",
            "password",
            "--pwfile=password",
            "-N",
            "-E",
            "UTF8",
            "--no-locale",
        )
        own = (
            f"port={port}",
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=off",
        )
        options = " ".join(f"-c {setting}" for setting in (*own, *settings))
        run("pg_ctl", "-l", "log", "-o", options, "-w", "start")
        try:
            yield f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/postgres", folder / "log"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def copy_to_postgres(url, name, frame):
    import psycopg
    from psycopg import sql

    kinds = {"f": "float8", "i": "int8", "b": "bool"}
    columns = sql.SQL(", ").join(
        sql.SQL("{} " + kinds.get(kind.kind, "text")).format(sql.Identifier(column))
        for column, kind in frame.dtypes.items()
    )
    table = sql.Identifier(name)
    with psycopg.connect(url) as connection:
        connection.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(table))
        connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, columns))
        statement = sql.SQL("COPY {} FROM STDIN (FORMAT csv)").format(table)
        with connection.cursor().copy(statement) as copy:
            copy.write(frame.to_csv(index=False, header=False))


@contextlib.contextmanager
def s3():
    """Yield the address of an empty S3 mock."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield f"127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()
