"""The Kafka sink's outbox, and its record of what was published."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name, columns in (
        ("outbox", ()),
        ("published", (sa.Column("verdict", sa.Text), sa.Column("score", sa.Double))),
    ):
        op.create_table(
            name,
            sa.Column("topic", sa.Text, primary_key=True),
            sa.Column("post", sa.BigInteger, primary_key=True),
            *columns,
            sqlite_with_rowid=False,
        )
