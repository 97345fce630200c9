"""Triggers that keep `volumes` and `yields` equal to a count of `verdicts`, whoever writes."""

from alembic import op

revision = "0003"
down_revision = "0002"

_IS_KEPT = "(SELECT deleted_at IS NULL FROM posts WHERE number = OLD.post)"
# Naming the topics lets the key of `verdicts` be used.
_HOLDERS = "FROM verdicts AS held WHERE topic IN (SELECT topic FROM topics) AND post = NEW.number"


def _kind(row: str) -> str:
    return f"""CASE WHEN {row}.quarantine IS NOT NULL THEN 'quarantined'
        WHEN NOT {row}.relevant THEN 'rejected' WHEN {row}.by_seed THEN 'seed'
        WHEN {row}.source = 'import' THEN 'imported' ELSE 'expansion' END"""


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
    old, new, erased = _kind("OLD"), _kind("NEW"), "'erased'"
    for name, when, body in (
        ("held", "INSERT ON verdicts", _count("NEW", new, 1)),
        (
            "judged",
            f"UPDATE ON verdicts WHEN {old} != {new} AND {_IS_KEPT}",
            _count("OLD", old, -1) + _count("NEW", new, 1),
        ),
        (
            "released",
            "DELETE ON verdicts",
            _count("OLD", f"CASE WHEN {_IS_KEPT} THEN {old} ELSE {erased} END", -1),
        ),
        (
            "erased",
            "UPDATE OF deleted_at ON posts WHEN OLD.deleted_at IS NULL AND NEW.deleted_at NOTNULL",
            _count("held", _kind("held"), -1, _HOLDERS) + _count("held", erased, 1, _HOLDERS),
        ),
    ):
        op.execute(f"CREATE TRIGGER count_{name} AFTER {when} BEGIN {body} END")
