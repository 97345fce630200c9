"""The page's views. Each is a function here, a template of the same name, and a line in `VIEWS`.

The function returns the template's variables. The template also gets `topic`, `asked`, its own
address as `here`, and `link(view, **parameters)`. It extends page.html, which lends it the macros
of `parts`, `plots` and `controls`.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

from console.desk import (
    decisions,
    explain,
    labelling,
    posts,
    quality,
    spending,
    steering,
    terms,
    volume,
)
from console.desk.graph import graph
from console.review import layout
from console.review.engagement import engagement_view
from console.review.outdated import outdated_view
from console.review.stories import stories_view
from console.review.visit import Variables, Visit
from console.review.web import web_view
from knowledge.errors import InputError

POSTS_A_PAGE = 30
ROWS_A_PAGE = 100
GRAPH_VALUES = 48


def overview(visit: Visit) -> Variables:
    connection, name = visit.connection, visit.topic.name
    return {
        "status": visit.status(),
        "volume": volume.series(connection, name),
        "waiting": len(steering.unanswered(connection, visit.topic)),
        "notices": decisions.latest(
            connection, decisions.Filter(name, events=decisions.NOTICES), 4
        ),
        "recent": decisions.latest(connection, decisions.Filter(name, routine=False), 5),
    }


def terms_view(visit: Visit) -> Variables:
    return {
        "status": visit.status(),
        "terms": terms.terms(visit.connection, visit.topic.name),
        "standing": steering.standing(visit.connection, visit.topic),
    }


def versions(visit: Visit) -> Variables:
    history = terms.versions(visit.connection, visit.topic.name)
    before = visit.number("before")
    earlier = [version for version in history if before is None or version.version < before]
    return {
        "versions": earlier[::-1][:ROWS_A_PAGE],
        "has_more": len(earlier) > ROWS_A_PAGE,
        "current": {version.source: sorted(version.clauses) for version in history},
    }


def graph_view(visit: Visit) -> Variables:
    nodes, edges = layout.lay_out(graph(visit.connection, visit.topic.name, GRAPH_VALUES))
    return {"nodes": nodes, "edges": edges, "size": (layout.WIDTH, layout.HEIGHT)}


def quality_view(visit: Visit) -> Variables:
    connection, name = visit.connection, visit.topic.name
    return {
        "histories": quality.histories(connection, name),
        "labels": labelling.tally(connection, name),
        "measured": quality.measured(connection, name),
    }


def spend(visit: Visit) -> Variables:
    return {
        "status": visit.status(),
        "daily": spending.series(visit.connection, visit.topic.name),
        "purposes": spending.by_purpose(visit.connection, visit.topic.name),
    }


def journal(visit: Visit) -> Variables:
    event = visit.asked.get("event", "")
    wanted = decisions.Filter(
        visit.topic.name,
        events=[event] if event not in ("", "all") else (),
        routine=event == "all",
        containing=visit.asked.get("q", "").strip(),
        before=visit.number("before"),
    )
    entries = decisions.latest(visit.connection, wanted, ROWS_A_PAGE + 1)
    return {
        "entries": entries[:ROWS_A_PAGE],
        "has_more": len(entries) > ROWS_A_PAGE,
        "events": decisions.events(visit.connection, visit.topic.name),
    }


def posts_view(visit: Visit) -> Variables:
    typed, verdict = visit.asked.get("q", "").strip(), visit.choice("verdict", posts.VERDICTS)
    clause = steering.clause_from(typed) if typed else None
    found = posts.search(
        visit.connection, visit.topic.name, clause, verdict, POSTS_A_PAGE, visit.number("after")
    )
    return {"found": found, "verdict": verdict, "verdicts": posts.VERDICTS}


def suggestions(visit: Visit) -> Variables:
    rivals = decisions.Filter(visit.topic.name, events=["rival story"])
    return {
        "suggestions": steering.suggestions(visit.connection, visit.topic),
        "rivals": decisions.latest(visit.connection, rivals, 10),
    }


def label(visit: Visit) -> Variables:
    connection, name = visit.connection, visit.topic.name
    use, skipped = visit.choice("use", labelling.USES), visit.numbers("skipped")
    again = visit.post("again")
    if not (again and again.label):  # only a draw makes a post a random one
        again = None
    return {
        "use": use,
        "post": again or labelling.next_post(connection, name, use, {*skipped}, random.Random()),
        "last": visit.post("last"),
        "skipped": skipped[-100:],
        "tally": labelling.tally(connection, name)[use],
        "nothing_left": labelling.NOTHING_LEFT[use],
    }


def explain_view(visit: Visit) -> Variables:
    connection, topic = visit.connection, visit.topic
    if post := visit.post("post"):
        return {"found": explain.explain_post(connection, topic, post)}
    if "post" in visit.asked:
        raise InputError(f"{topic.name} does not hold that post: it may have been erased")
    if "term" in visit.asked:
        clause = steering.clause_from(visit.asked["term"])
        return {"found": explain.explain_term(connection, topic, clause)}
    return {"found": explain.explain(connection, topic, visit.asked.get("q", ""))}


class View(NamedTuple):
    name: str  # of its address and its template
    title: str
    make: Callable[[Visit], Variables]
    is_listed: bool = True  # in the navigation


VIEWS = [
    View("overview", "Overview", overview),
    View("terms", "Terms", terms_view),
    View("versions", "Versions", versions),
    View("graph", "Graph", graph_view),
    View("quality", "Quality", quality_view),
    View("spend", "Spend", spend),
    View("journal", "Journal", journal),
    View("posts", "Posts", posts_view),
    View("stories", "Stories", stories_view),
    View("engagement", "Engagement", engagement_view),
    View("outdated", "Outdated", outdated_view),
    View("suggestions", "Suggestions", suggestions),
    View("label", "Label", label),
    View("web", "Web", web_view),
    View("explain", "Explanation", explain_view, is_listed=False),
]
