"""The caps that a request is held to."""

import pytest

from autonomic.chores.base import Workplace
from knowledge.budget import Limit
from knowledge.errors import BudgetError
from knowledge.records import Cost
from knowledge.store import tracks
from managed.sources.x import XSource
from tests.doubles import DOUBLES
from tests.service.scene import policy

NOW = 1_780_000_000
STORED_CAPS = {
    "mine": {"dollars": 1, "per": "month"},  # from before a reload
    "ended": {"dollars": 2, "per": "month"},
    "lower": {"dollars": 30, "per": "month"},
    "higher": {"dollars": 70, "per": "month"},
    "daily": {"reads": 500, "per": "day"},
}


@pytest.fixture
def account(database, tmp_path):
    with database.write() as connection:
        for name, cap in STORED_CAPS.items():
            stored = policy(name, sources={"x": {"cap": cap}})
            tracks.begin(connection, stored, "x", "x", "x", NOW)
        tracks.update(connection, "ended", "x", health="ended")
    with DOUBLES["x"]([], lambda: NOW) as double:
        settings = double.settings(tmp_path, cap={"dollars": 50, "per": "month"})
    mine = policy("mine", sources={"x": settings})
    source = XSource(mine.sources.x, lambda: NOW)
    yield Workplace(mine, database, {}, lambda: NOW, tracked_here=lambda: ["mine"]).account(source)
    source.close()


def test_the_lowest_cap_of_each_kind_holds_among_other_daemons_topics(account, database):
    with database.write() as connection:
        account.reserve(connection, NOW, "poll", Cost(100, 10))
        assert dict(account.left(connection, NOW)) == {
            Limit(30, "dollars", "month"): 20,
            Limit(500, "reads", "day"): 400,
        }
        for too_much in (Cost(401, 0), Cost(0, 21)):
            with pytest.raises(BudgetError):
                account.reserve(connection, NOW, "poll", too_much)
