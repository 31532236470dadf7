"""Redis and PostgreSQL, started on loopback from the programs on this machine."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import redis

from label_studio_dav.local.processes import free_port
from tests.live.harness import running


def find_program(name):
    """Debian keeps PostgreSQL's server programs off the path."""
    return shutil.which(name) or max(map(str, Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), default=None)


@contextmanager
def redis_server(folder, port=None):
    """The URL of an empty Redis that saves nothing."""
    port = port or free_port()
    url = f"redis://127.0.0.1:{port}/0"
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
    with running(command, folder / "redis.log", lambda: _answers(redis.Redis.from_url(url).ping, redis.RedisError)):
        yield url


@contextmanager
def postgres_server():
    """A function that makes an empty database and returns its URL."""
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        if user:
            shutil.chown(folder, user)
        setup = [find_program("initdb"), "-D", folder / "data", "-U", "dav", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, user=user, cwd=folder, check=True, capture_output=True)
        command = [find_program("postgres"), "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"]
        server = f"postgresql://dav@127.0.0.1:{port}"

        def execute(statement):
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(statement)

        def new_database():
            database = f"dav_{secrets.token_hex(4)}"
            execute(f"CREATE DATABASE {database}")
            return f"{server}/{database}"

        def is_up():
            return _answers(lambda: execute("SELECT 1"), psycopg.OperationalError)

        with running(command, folder / "postgres.log", is_up, user=user, cwd=folder) as process:
            try:
                yield new_database
            finally:
                process.send_signal(signal.SIGINT)  # without waiting for clients
                process.wait()


def _answers(ask, failure):
    try:
        ask()
    except failure:
        return False
    return True
