"""An index of the posts that may copy another, so that a deletion need not read the rest."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    column = sa.Column("stands_alone", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("posts", column)
    op.create_index(
        "possible_copies",
        "posts",
        ["platform", "created_at"],
        sqlite_where=sa.text("NOT stands_alone"),
    )
