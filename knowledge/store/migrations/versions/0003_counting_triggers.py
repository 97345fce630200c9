"""Triggers that keep `volumes` and `yields` equal to a count of `verdicts`, whoever writes."""

from alembic import op

from knowledge.store.postgres import triggers

revision = "0003"
down_revision = "0002"

# Naming the topics lets the key of `verdicts` be used.
_HOLDERS = "FROM verdicts AS held WHERE topic IN (SELECT topic FROM topics) AND post = NEW.number"


def _kind(row: str) -> str:
    return f"""CASE WHEN {row}.quarantine IS NOT NULL THEN 'quarantined'
        WHEN NOT {row}.relevant THEN 'rejected' WHEN {row}.by_seed THEN 'seed'
        WHEN {row}.source IN ('import', 'watch') THEN 'imported' ELSE 'expansion' END"""


def _kind_unless_erased(row: str) -> str:
    is_erased = f"(SELECT deleted_at NOTNULL FROM posts WHERE number = {row}.post)"
    return f"CASE WHEN {is_erased} THEN 'erased' ELSE {_kind(row)} END"


def _counted_by(row: str) -> str:
    return f"({_kind(row)}, {row}.topic, {row}.created_at, {row}.source, {row}.clause)"


def _count(row: str, kind: str, step: int, rows: str = "WHERE true") -> str:
    add = "DO UPDATE SET posts = posts + excluded.posts"
    return f"""
        INSERT INTO volumes (topic, hour, kind, posts)
        SELECT {row}.topic, CAST({row}.created_at / 3600 AS INTEGER), {kind}, {step} {rows}
        ON CONFLICT (topic, hour, kind) {add};
        INSERT INTO yields (topic, source, clause, kind, posts)
        SELECT {row}.topic, {row}.source, {row}.clause, {kind}, {step} {rows} AND {row}.clause != ''
        ON CONFLICT (topic, source, clause, kind) {add};"""


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        for statement in triggers.counting(_kind("held")):
            op.execute(statement)
        return
    add = _count("NEW", _kind_unless_erased("NEW"), 1)
    subtract = _count("OLD", _kind_unless_erased("OLD"), -1)
    has_moved = f"{_counted_by('OLD')} != {_counted_by('NEW')}"
    for name, when, body in (
        ("held", "INSERT ON verdicts", add),
        ("judged", f"UPDATE ON verdicts WHEN {has_moved}", subtract + add),
        ("released", "DELETE ON verdicts", subtract),
        (
            "erased",
            "UPDATE OF deleted_at ON posts WHEN OLD.deleted_at IS NULL AND NEW.deleted_at NOTNULL",
            _count("held", _kind("held"), -1, _HOLDERS) + _count("held", "'erased'", 1, _HOLDERS),
        ),
    ):
        op.execute(f"CREATE TRIGGER count_{name} AFTER {when} BEGIN {body} END")
