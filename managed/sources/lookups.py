"""What a look-up says, on the platforms that leave out whatever is deleted or hidden."""

from collections.abc import Iterable

from managed.formats import Parsed
from managed.sources.base import Lookup


def by_omission(asked: Iterable[str], parsed: Parsed) -> Lookup:
    found = {post.id for post in parsed.posts}
    # A post that came but could not be read might be any of the missing: none is called gone.
    gone = parsed.deleted if parsed.unreadable else [id_ for id_ in asked if id_ not in found]
    return Lookup(tuple(parsed.posts), tuple(gone), engagement=parsed.engagement)
