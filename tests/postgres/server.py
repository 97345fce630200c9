"""A PostgreSQL server of the tests' own, on loopback, from Debian's binaries."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from knowledge.store.database import Database
from knowledge.store.location import Location, Server

OWNER = "tracker"  # an ordinary role, as the manual has it
GUARDED = "guarded"  # the one role that needs a password


def binaries():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    return found[-1] if found else None


def _in_memory():
    """On a disk, making and dropping a database for each test takes longer than the tests."""
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 2**31 else None


class Postgres:
    def __enter__(self):
        if not binaries():
            raise RuntimeError("PostgreSQL is not installed: apt-get install postgresql")
        self.folder = Path(tempfile.mkdtemp(prefix="topictrack-postgres-", dir=_in_memory()))
        self._user = "postgres" if os.getuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        # A locale that sorts as people do, so that nothing comes to rely on the server's.
        locale = ("--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en")
        self._run(
            "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", *locale
        )
        (self.folder / "data/pg_hba.conf").write_text(
            f"host all {GUARDED} 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n"
        )
        self.start()
        self.execute(f"CREATE ROLE {OWNER} LOGIN CREATEDB")
        self.execute(f"CREATE DATABASE migrated OWNER {OWNER}")
        Database(Location(self.folder, Server(self.url("migrated")))).close()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c max_connections=200"
        self._run("pg_ctl", "start", "--log", self.folder / "log", "--options", options)
        self._admin = psycopg.connect(self.url("postgres", "postgres"), autocommit=True)

    def stop(self):
        """As in a crash."""
        self._admin.close()
        self._run("pg_ctl", "stop", "--mode=immediate")

    def url(self, database, role=OWNER):
        return f"postgresql://{role}@127.0.0.1:{self.port}/{database}"

    def new_database(self, role=OWNER, options=""):
        """The URL of one with no table."""
        name = f"empty_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} OWNER {role} STRATEGY FILE_COPY {options}")
        return self.url(name, role)

    def execute(self, statement):
        cursor = self._admin.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        command = [binaries() / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)
