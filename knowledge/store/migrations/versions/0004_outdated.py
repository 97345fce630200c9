"""Reports on outdated information, and triggers that keep what was removed from coming back."""

import sqlalchemy as sa
from alembic import op

from knowledge.store.postgres import triggers

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    counts = ("outdated", "actual", "nodate", "found")
    op.create_table(
        "outdated_runs",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("topic", "rule", "label")),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("archive", sa.Text),
        sa.Column("dry_run", sa.Boolean, nullable=False),
        sa.Column("complete", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in counts),
    )
    op.create_index("outdated_runs_by_rule", "outdated_runs", ["topic", "rule"])
    op.create_table(
        "outdated_items",
        sa.Column("run", sa.Integer, primary_key=True),
        sa.Column("item", sa.Text, primary_key=True),
        sa.Column("section", sa.Text, nullable=False),
        sa.Column("field", sa.Text, nullable=False),
        sa.Column("last_day", sa.Text),
    )
    op.create_index("outdated_items_by_item", "outdated_items", ["item"])
    op.create_table(
        "removed_items",
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("item", sa.Text, primary_key=True),
    )
    for table, item in (("verdicts", "CAST(NEW.post AS TEXT)"), ("pages", "NEW.url")):
        removed = f"EXISTS (SELECT 1 FROM removed_items WHERE topic = NEW.topic AND item = {item})"
        if op.get_bind().dialect.name == "postgresql":
            for statement in triggers.keeping_out(table, removed):
                op.execute(statement)
            continue
        op.execute(
            f"""CREATE TRIGGER keep_out_of_{table} BEFORE INSERT ON {table}
            WHEN {removed}
            BEGIN SELECT RAISE(IGNORE); END"""
        )
