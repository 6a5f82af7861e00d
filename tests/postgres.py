"""A real PostgreSQL in a temporary folder, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from tests.processes import wait_for
from tests.tools import tool

# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, folder, fsync):
        self._fsync = "on" if fsync else "off"
        self._folder, self._port = folder, free_port()
        self._run("initdb", "--auth=trust", "--username=osdre", "--encoding=UTF8", "--no-sync")

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "--options", options)

    def stop(self):
        """As in a crash: the next start has to recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self, encoding="UTF8"):
        server, name = f"postgresql://osdre@127.0.0.1:{self._port}", f"db_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(
                f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0"
            )
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [tool(program), *arguments, "--pgdata", self._folder / "data"]
        subprocess.run(command, check=True, user=USER, cwd=self._folder, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres(fsync=True):
    """Without `fsync` it is faster, and loses nothing unless the machine itself stops."""
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(Path(folder), fsync)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pooled(store):
    """The URL of that store behind PgBouncer, in transaction mode and with two sessions."""
    url, port = make_url(store), free_port()
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        settings.write(
            f"[databases]\n* = host=127.0.0.1 port={url.port} user=osdre\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        settings.flush()
        Path(settings.name).chmod(0o644)
        with subprocess.Popen([tool("pgbouncer"), "-q", settings.name], user=USER) as process:
            try:
                wait_for(lambda: is_listening(port))
                yield str(url.set(port=port))
            finally:
                process.terminate()
