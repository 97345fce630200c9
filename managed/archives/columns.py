"""What people call the columns of a table of posts."""

import re
from functools import lru_cache

WANTED = "a text (such as `text` or `body`) and a time (such as `created_at` or `date`)"
# The likeliest name comes first. Case, spaces and punctuation do not count.
_NAMES = {
    "text": "full_text text body content raw_content message tweet_text post_text tweet post",
    "time": "created_at timestamp datetime date time created created_utc created_time posted_at "
    "published_at published posted post_date unix_timestamp",
    "clock": "time",  # the time of day, where the date has a column to itself
    "id": "id_str id post_id tweet_id status_id message_id",
    "author_id": "author_id user_id",
    "author_name": "author_username username screen_name handle author_name author user",
    "language": "lang language",
    "repost_of": "repost_of referenced_tweets.retweeted.id retweet_id",
    "thread_id": "thread_id conversation_id",
    "url": "url permalink",
    "links": "links entities.urls",
}


@lru_cache(maxsize=64)
def columns_in(names: tuple[str, ...]) -> dict[str, str]:
    """For each field that is there, the name of its column."""
    present = {_bare(name): name for name in reversed(names)}
    columns: dict[str, str] = {}
    for field, known in _NAMES.items():
        for name in map(_bare, known.split()):
            if name in present and present[name] not in columns.values():
                columns[field] = present[name]
                break
    return columns


def _bare(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())
