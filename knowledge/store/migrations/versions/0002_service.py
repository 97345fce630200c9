"""What the service keeps across restarts, and what was bought that other topics may use."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "service_state",
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )
    op.create_table(
        "purchases",
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("without", sa.JSON, nullable=False),
        sa.Column("languages", sa.JSON, nullable=False),
        sa.Column("reposts", sa.Boolean, nullable=False),
        sa.Column("covered", sa.JSON, nullable=False),
    )
    op.create_index(
        "erased", "posts", ["deleted_at"], sqlite_where=sa.text("deleted_at IS NOT NULL")
    )
    op.create_index(
        "unjudged", "verdicts", ["topic", "source"], sqlite_where=sa.text("score IS NULL")
    )
