"""What a ban on a term keeps out of the query."""

from collections.abc import Set

from knowledge.query import Clause


def is_banned(clause: Clause, banned: Set[str]) -> bool:
    """A banned word covers its hashtag and its phrases, and a banned hashtag its bare word."""
    return any(
        not banned.isdisjoint((term, f"#{term}", *term.lstrip("#").split()))
        for term in clause.terms
    )
