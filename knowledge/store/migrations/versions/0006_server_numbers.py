"""What sources keep in the store. Mastodon's numbers come in from the files that held them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
import structlog
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "kafka_marks",
        sa.Column("feed", sa.Text, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        sa.Column("offsets", sa.JSON, nullable=False),
    )
    numbers = op.create_table(
        "server_numbers",
        sa.Column("server", sa.Text, primary_key=True),
        sa.Column("uri", sa.Text, primary_key=True),
        sa.Column("number", sa.Text, nullable=False),
    )
    if store := op.get_bind().engine.url.database:  # only SQLite's URL has one: its file
        for file in Path(store).parent.glob("mastodon-*.sqlite"):
            _take_in(file, numbers)


def _take_in(file: Path, numbers: sa.Table) -> None:
    try:
        with closing(sqlite3.connect(file)) as old:
            # A longer address is a rogue server's, and PostgreSQL could not index it.
            pairs = old.execute(
                "SELECT uri, number FROM numbers WHERE length(CAST(uri AS BLOB)) <= 2000"
            )
            while batch := pairs.fetchmany(5_000):
                rows = [{"server": file.stem, "uri": uri, "number": one} for uri, one in batch]
                op.bulk_insert(numbers, rows)
    except sqlite3.Error as fault:  # it must not keep the whole store shut
        structlog.get_logger().warning("not taken in", file=str(file), reason=str(fault))
