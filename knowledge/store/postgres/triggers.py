"""PostgreSQL's spelling of the triggers of migrations 0003 and 0004.

Counts change once for each statement. Changed once for each row, a count would leave a chain of
dead versions, which every later row of the transaction has to walk.
"""

_ERASED = "(SELECT deleted_at NOTNULL FROM posts WHERE number = held.post)"


def counting(kind: str) -> list[str]:
    """`kind` is the SQL for the kind of a verdict called `held`, unless its post is erased."""

    def rows(table: str, step: int, of_kind: str = "") -> str:
        of_kind = of_kind or f"CASE WHEN {_ERASED} THEN 'erased' ELSE {kind} END"
        return f"""SELECT topic, source, clause, trunc(created_at / 3600)::bigint AS hour,
            {of_kind} AS kind, {step} AS step FROM {table}"""

    added, taken = rows("arrived AS held", 1), rows("departed AS held", -1)
    # Naming the topics lets the key of `verdicts` be used.
    holders = "verdicts AS held WHERE topic = ANY(ARRAY(SELECT topic FROM topics)) "
    holders += "AND post = ANY(erased)"
    find_erased = """
        erased := ARRAY(SELECT number FROM arrived WHERE deleted_at NOTNULL
            EXCEPT SELECT number FROM departed WHERE deleted_at NOTNULL);
        IF cardinality(erased) = 0 THEN RETURN NULL; END IF;"""
    erasing = _count(rows(holders, -1, kind), rows(holders, 1, "'erased'"))
    new, old = "NEW TABLE AS arrived", "OLD TABLE AS departed"
    statements = []
    for name, when, body in (
        ("held", f"INSERT ON verdicts REFERENCING {new}", _count(added)),
        ("judged", f"UPDATE ON verdicts REFERENCING {old} {new}", _count(taken, added)),
        ("released", f"DELETE ON verdicts REFERENCING {old}", _count(taken)),
        ("erased", f"UPDATE ON posts REFERENCING {old} {new}", find_erased + erasing),
    ):
        code = f"DECLARE erased bigint[]; BEGIN {body} RETURN NULL; END"
        statements += _trigger(f"count_{name}", f"AFTER {when} FOR EACH STATEMENT", code)
    return statements


def keeping_out(table: str, is_removed: str) -> list[str]:
    code = f"BEGIN RETURN CASE WHEN {is_removed} THEN NULL ELSE NEW END; END"
    return _trigger(f"keep_out_of_{table}", f"BEFORE INSERT ON {table} FOR EACH ROW", code)


def _count(*steps: str) -> str:
    def adding(table: str, key: str, rows: str) -> str:
        return f"""INSERT INTO {table} ({key}, posts)
            SELECT {key}, sum(step) FROM {rows} GROUP BY {key} HAVING sum(step) != 0
            ON CONFLICT ({key}) DO UPDATE SET posts = {table}.posts + excluded.posts"""

    return f"""WITH steps AS ({" UNION ALL ".join(steps)}),
        hourly AS ({adding("volumes", "topic, hour, kind", "steps")})
        {adding("yields", "topic, source, clause, kind", "steps WHERE clause != ''")};"""


def _trigger(name: str, when: str, code: str) -> list[str]:
    return [
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {code} $$",
        f"CREATE TRIGGER {name} {when} EXECUTE FUNCTION {name}()",
    ]
