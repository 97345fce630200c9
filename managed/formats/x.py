"""X: API v2 replies in both vocabularies, twarc's flattened posts, v1.1 lines, and notices."""

from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from knowledge.records import Post
from managed.formats import (
    Json,
    Moment,
    Parsed,
    dated,
    id_from,
    label,
    labels,
    listed,
    moment_from,
    objects,
    part,
    payload,
    read_each,
    text_from,
)

PLATFORM = "x"
# The codes that X still uses for Indonesian and Hebrew.
OLD_LANGUAGE_CODES = {"id": "in", "he": "iw"}
_LANGUAGES: dict[str | None, str | None] = {
    **{old: new for new, old in OLD_LANGUAGE_CODES.items()},
    # For posts that are only links, hashtags, mentions or too short to tell.
    **dict.fromkeys(("und", "zxx", "qam", "qct", "qht", "qme", "qst")),
}
_ID_EPOCH = 1_288_834_974_657  # milliseconds
_FIRST_DATED_ID = 30_000_000_000  # earlier ids were serial numbers
_GONE = ("resource-not-found", "not-authorized-for-resource", "resource-unavailable")
_V1_NOTICES = {"limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning"}
# Other tables also have `id` and `text`; these tell a post of X from a row of those.
_V2_MARKS = {
    "conversation_id",
    "edit_history_post_ids",
    "edit_history_tweet_ids",
    "public_metrics",
    "referenced_posts",
    "referenced_tweets",
    "__twarc",
}


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and (
        _is_reply(record)
        or _is_notice(record)
        or _is_v1(record)
        or ("text" in record and not _V2_MARKS.isdisjoint(record))
        or (isinstance(record.get("statuses"), list) and "search_metadata" in record)
    )


def parse(record: Any) -> Parsed:
    if not isinstance(record, dict) or not _is_reply(record):
        batch = isinstance(record, dict) and "search_metadata" in record
        return read_each(listed(record, "statuses") if batch else [record], _read)
    includes = part(record, "includes")
    users = {label(user.get("id")): user for user in objects(includes, "users")}
    others = {label(post.get("id")): post for post in objects(includes, "tweets", "posts")}
    data = record.get("data") or []
    items = data if isinstance(data, list) else [data]
    parsed = read_each(items, partial(_read_data, users, others))
    # Errors also name missing authors and quoted posts; only those about the ids asked for count.
    parsed.deleted += labels(
        error.get("resource_id") or error.get("value")
        for error in objects(record, "errors")
        if error.get("parameter") in ("id", "ids")
        and error.get("resource_type") != "user"
        and str(error.get("type")).endswith(_GONE)
    )
    return parsed


def _is_reply(record: Json) -> bool:
    if "data" not in record:
        if "text" in record:
            return False
        problems = objects(record, "errors")
        return "result_count" in part(record, "meta") or any("title" in one for one in problems)
    first = next(iter(objects(record, "data")), part(record, "data"))
    return (
        ("id" in first and "text" in first)
        or "tweet" in part(first, "delete")
        or "includes" in record
        or not {"result_count", "total_tweet_count", "total_post_count"}.isdisjoint(
            part(record, "meta")
        )
    )


def _is_notice(record: Json) -> bool:
    return (
        "status" in part(record, "delete")
        or (record.get("action") == "delete" and "id" in record)
        or (len(record) == 1 and bool(part(record, *_V1_NOTICES)))
    )


def _is_v1(record: Json) -> bool:
    has_text = "text" in record or "full_text" in record
    return has_text and ("id_str" in record or "screen_name" in part(record, "user"))


def _read(item: Json, parsed: Parsed) -> None:
    if _is_v1(item):
        _read_v1(item, parsed)
    elif not _is_notice(item):
        _read_v2({}, {}, item, parsed)
    elif status := part(item.get("delete"), "status"):
        parsed.deleted.append(id_from(status.get("id_str") or status.get("id")))
    elif "action" in item:
        parsed.deleted.append(id_from(item["id"]))


def _read_data(users: dict[Any, Json], others: dict[Any, Json], item: Json, parsed: Parsed) -> None:
    if deleted := part(item.get("delete"), "tweet"):
        parsed.deleted.append(id_from(deleted.get("id")))
    elif "start" not in item:  # which a bucket of counts has
        _read_v2(users, others, item, parsed)


def _read_v2(users: dict[Any, Json], others: dict[Any, Json], item: Json, parsed: Parsed) -> None:
    def name_of(post: Json) -> str | None:
        user = part(post, "author") or users.get(label(post.get("author_id")), {})
        return label(user.get("username"))

    id_ = id_from(item.get("id"))
    text, links = _v2_content(item)
    repost_of = None
    for reference in objects(item, "referenced_tweets", "referenced_posts"):
        if reference.get("type") in ("retweeted", "reposted"):
            repost_of = label(reference.get("id"))
            original = others.get(repost_of, reference)  # twarc flattens it into the reference
            if isinstance(original.get("text"), str):
                whole, links = _v2_content(original)
                text = _as_repost(text, name_of(original), whole)
    moment = dated(moment_from(item.get("created_at")) or _moment_in(id_))
    post = Post(
        PLATFORM,
        id_,
        moment.seconds,
        label(item.get("author_id")) or label(part(item, "author").get("id")) or "",
        _unescaped(text),
        name := name_of(item),
        _language(item),
        repost_of,
        label(item.get("conversation_id")),
        _address(name, id_),
        links,
        payload(item),
    )
    figures = part(item, "public_metrics")
    reposts = figures.get("retweet_count", figures.get("repost_count"))
    parsed.add(post, moment, (figures.get("reply_count"), reposts, figures.get("like_count")))
    if id_ in (history := versions_of(item)):
        parsed.deleted += history[: history.index(id_)]


def versions_of(item: Json) -> tuple[str, ...]:
    """The ids that a post has had, oldest first: each edit gives it a new one."""
    return labels(listed(item, "edit_history_tweet_ids", "edit_history_post_ids"))


def _v2_content(item: Json) -> tuple[str, tuple[str, ...]]:
    note = part(item, "note_tweet", "note_post")
    return text_from(note.get("text") or item.get("text")), _links(note, item)


def _read_v1(item: Json, parsed: Parsed) -> None:
    id_ = id_from(item.get("id_str") or item.get("id"))
    user = part(item, "user")
    text, links = _v1_content(item)
    if original := part(item, "retweeted_status"):
        whole, links = _v1_content(original)
        text = _as_repost(text, label(part(original, "user").get("screen_name")), whole)
    moment = dated(_v1_moment(item.get("created_at")) or _moment_in(id_))
    post = Post(
        PLATFORM,
        id_,
        moment.seconds,
        label(user.get("id_str") or user.get("id")) or "",
        _unescaped(text),
        name := label(user.get("screen_name")),
        _language(item),
        label(original.get("id_str") or original.get("id")),
        label(item.get("in_reply_to_status_id_str")),
        _address(name, id_),
        links,
        payload(item),
    )
    parsed.add(post, moment, map(item.get, ("reply_count", "retweet_count", "favorite_count")))


def _v1_content(item: Json) -> tuple[str, tuple[str, ...]]:
    whole = part(item, "extended_tweet") or item
    return text_from(whole.get("full_text", item.get("text"))), _links(whole)


def _v1_moment(written: Any) -> Moment | None:
    try:
        return moment_from(parsedate_to_datetime(str(written)).isoformat())
    except ValueError:
        return moment_from(written)


def _moment_in(id_: str) -> Moment | None:
    if id_.isdecimal() and int(id_) >= _FIRST_DATED_ID:
        return moment_from(((int(id_) >> 22) + _ID_EPOCH) // 1000)
    return None


def _as_repost(cut: str, author: str | None, whole: str) -> str:
    """X cuts a repost's own text at 140 characters."""
    if cut.startswith("RT @") and ": " in cut:
        return f"{cut.partition(': ')[0]}: {whole}"
    return f"RT @{author}: {whole}" if author else whole


def _links(*holders: Json) -> tuple[str, ...]:
    return labels(
        link.get("unwound_url") or link.get("expanded_url") or link.get("url")
        for holder in holders
        for link in objects(part(holder, "entities"), "urls")
    )


def _language(item: Json) -> str | None:
    code = label(item.get("lang"))
    return _LANGUAGES.get(code, code)


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _address(author: str | None, id_: str) -> str:
    return f"https://x.com/{author or 'i'}/status/{id_}"
