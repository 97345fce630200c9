"""PostgreSQL, taught to give a statement the meaning that it has on SQLite.

So the store's queries and migrations are written once. What is left to them is in
docs/postgresql.md.
"""

import re
from typing import Any

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from sqlalchemy import Column, Float, Integer, func
from sqlalchemy.dialects.postgresql import base, dml, psycopg

# PostgreSQL's text cannot hold NUL. Two of Unicode's noncharacters stand in for it, reversibly.
_NUL, _ESCAPE = "\ufdd0", "\ufdd1"
_WRITTEN = {"\0": _NUL, _NUL: _ESCAPE + _NUL, _ESCAPE: _ESCAPE + _ESCAPE}
_READ = {written: meant for meant, written in _WRITTEN.items()}
_TO_WRITE, _TO_READ = re.compile("|".join(_WRITTEN)), re.compile("|".join(_READ))


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        if "\0" in obj or _NUL in obj or _ESCAPE in obj:
            obj = _TO_WRITE.sub(lambda found: _WRITTEN[found[0]], obj)
        return obj.encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        if _NUL in text or _ESCAPE in text:
            return _TO_READ.sub(lambda found: _READ[found[0]], text)
        return text


class _NumberLoader(Loader):
    """A sum of integers would otherwise come as a Decimal."""

    def load(self, data: Buffer) -> float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)


def adapt(adapters: AdaptersMap) -> None:
    adapters.register_dumper(str, _TextDumper)
    for name in ("text", "varchar"):
        adapters.register_loader(name, _TextLoader)
    adapters.register_loader("numeric", _NumberLoader)


# SQLAlchemy's compilers have no annotations.
# mypy: disable-error-code="no-untyped-call"
class _Statements(psycopg.PGCompiler_psycopg):
    def visit_on_conflict_do_nothing(self, on_conflict: Any, **kw: Any) -> Any:
        same = dml.OnConflictDoNothing(index_elements=on_conflict.inferred_target_elements)
        return super().visit_on_conflict_do_nothing(same, **kw)

    def visit_on_conflict_do_update(self, on_conflict: Any, **kw: Any) -> Any:
        same = dml.OnConflictDoUpdate(
            index_elements=on_conflict.inferred_target_elements,
            index_where=on_conflict.inferred_target_whereclause,
            set_=dict(on_conflict.update_values_to_set),
            where=on_conflict.update_whereclause,
        )
        return super().visit_on_conflict_do_update(same, **kw)

    def visit_cast(self, cast: Any, **kw: Any) -> Any:
        if isinstance(cast.type, Integer) and isinstance(cast.clause.type, Float):
            cast = func.trunc(cast.clause).cast(cast.type)  # it would be rounded
        return super().visit_cast(cast, **kw)

    def render_bind_cast(self, type_: Any, dbapi_type: Any, sqltext: str) -> Any:
        if isinstance(type_, Integer):
            return sqltext  # the driver gives each integer the width that it needs
        return super().render_bind_cast(type_, dbapi_type, sqltext)


class _Types(base.PGTypeCompiler):
    def visit_integer(self, type_: Any, **kw: Any) -> str:
        return "BIGINT"

    def visit_text(self, type_: Any, **kw: Any) -> str:
        """Sorted by code point, whatever the server's locale."""
        return 'TEXT COLLATE "C"' if isinstance(kw.get("type_expression"), Column) else "TEXT"


class _Definitions(base.PGDDLCompiler):
    def visit_create_index(self, create: Any, **kw: Any) -> Any:  # type: ignore[override]
        options = create.element.dialect_options
        options["postgresql"]["where"] = options["sqlite"]["where"]
        return super().visit_create_index(create, **kw)


class Dialect(psycopg.PGDialect_psycopg):
    supports_statement_cache = True
    statement_compiler = _Statements
    type_compiler_cls = _Types
    ddl_compiler = _Definitions
