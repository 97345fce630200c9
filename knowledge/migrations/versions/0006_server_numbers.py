"""The numbers by which a Mastodon server looks posts up, for daemons that share a store."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "server_numbers",
        sa.Column("server", sa.Text, primary_key=True),
        sa.Column("uri", sa.Text, primary_key=True),
        sa.Column("number", sa.Text, nullable=False),
    )
