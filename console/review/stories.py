"""The view of a topic's sub-stories and keywords."""

from console.desk.stories import keywords, stories
from console.review.visit import Variables, Visit
from knowledge.times import DAY

STORIES_A_PAGE = 20
NEW_FOR = DAY


def stories_view(visit: Visit) -> Variables:
    skip = visit.number("skip") or 0
    found = stories(visit.connection, visit.topic.name, STORIES_A_PAGE + 1, skip)
    return {
        "stories": found[:STORIES_A_PAGE],
        "next_skip": skip + STORIES_A_PAGE if found[STORIES_A_PAGE:] else None,
        "new_since": visit.now - NEW_FOR,
        "keywords": keywords(visit.connection, visit.topic),
    }
