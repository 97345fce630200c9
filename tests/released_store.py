"""A SQLite store as version 0.1.0 wrote it: migrations 0001 to 0004, and rows in every table."""

import random
from contextlib import closing

from alembic import command, config
from sqlalchemy import JSON, Boolean, Double, Integer, LargeBinary, MetaData, create_engine, text

from knowledge.store.database import FILE_NAME, MIGRATIONS

TEXTS = ("plain", "", "São Paulo 洪水 🌊", "a\0b", "\ufdd0\ufdd1\0", "tab\t \\N \\. \r\n'%s\"")
DOCUMENTS = ({}, [], [[1.5, 2**53]], {"text": TEXTS}, "text")
COUNTED = ("alembic_version", "volumes", "yields")


def write_released(folder, revision="0004", seed=1):
    folder.mkdir()
    engine, dice = create_engine(f"sqlite:///{folder / FILE_NAME}"), random.Random(seed)
    with closing(engine.connect()) as connection:
        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS))
        settings.attributes["connection"] = connection
        command.upgrade(settings, revision)
        for table in _tables(connection):
            if table.name not in COUNTED:
                rows = [{c.name: _value(c, n, dice) for c in table.c} for n in range(1, 31)]
                connection.execute(table.insert(), rows)
        connection.commit()
        written = contents(connection)
    engine.dispose()
    return written


def contents(connection):
    """Each column's values, with the rows in an order that is the same on both engines."""
    found = {}
    for table in _tables(connection):
        if table.name != "alembic_version":
            rows = sorted(tuple(map(repr, row)) for row in connection.execute(table.select()))
            for place, column in enumerate(table.c):
                found[table.name, column.name] = [row[place] for row in rows]
    return found


def triggers(connection):
    made = text("SELECT sql FROM sqlite_master WHERE type = 'trigger' ORDER BY name")
    return " ".join(" ".join(connection.scalars(made)).split())


def _tables(connection):
    found = MetaData()
    found.reflect(connection)
    return found.sorted_tables


def _value(column, number, dice):
    kind = column.type
    if column.nullable and dice.random() < 0.5:
        return None
    if isinstance(kind, JSON):
        return dice.choice(DOCUMENTS)
    if isinstance(kind, Boolean):
        return dice.random() < 0.5
    if isinstance(kind, Integer):
        return number if column.primary_key else dice.choice((0, -1, 2**40))
    if isinstance(kind, Double):
        return dice.uniform(-1e5, 2e9)
    if isinstance(kind, LargeBinary):
        return dice.randbytes(9)
    is_key = column.primary_key or column.name in ("id", "topic")
    return f"{dice.choice(TEXTS)}{number if is_key else ''}"
