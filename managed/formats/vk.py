"""VK: replies of `newsfeed.search` and the `wall` methods, and single posts from them."""

import html
import re
from functools import partial
from typing import Any

from knowledge.language.text import LINK
from knowledge.records import Post
from managed.formats import (
    Json,
    Parsed,
    dated,
    id_from,
    label,
    labels,
    moment_from,
    objects,
    part,
    payload,
    read_each,
    text_from,
)

PLATFORM = "vk"
_ENTITY = re.compile(r"&#?\w{1,10};")  # with its semicolon: `&copy=1` in a link is no entity
_MENTION = re.compile(r"\[(?:id|club|public)\d+(?::[\w-]+)?\|([^\[\]]*)\]")


def recognises(record: Any) -> bool:
    items = items_in(record)
    if not items:
        return isinstance(record, dict) and "response" in record
    return any(isinstance(item, dict) and {"owner_id", "date"} <= item.keys() for item in items)


def parse(record: Any) -> Parsed:
    reply = part(record, "response") or record
    names = {
        f"{sign}{owner.get('id')}": label(owner.get("screen_name"))
        for sign, kind in (("", "profiles"), ("-", "groups"))
        for owner in (objects(reply, kind) if isinstance(reply, dict) else [])
    }
    return read_each(items_in(record), partial(_read, names))


def items_in(record: Any) -> list[Any]:
    reply = record.get("response", record) if isinstance(record, dict) else record
    found = reply.get("items") if isinstance(reply, dict) else reply
    return found if isinstance(found, list) else [record]


def _key(item: Json) -> str:
    return f"{id_from(item.get('owner_id'))}_{id_from(item.get('id'))}"


def _read(names: dict[str, str | None], item: Json, parsed: Parsed) -> None:
    id_ = _key(item)
    if item.get("is_deleted"):
        parsed.deleted.append(id_)
        return
    copied = objects(item, "copy_history")
    written = [text_from(item.get("text")), *(label(copy.get("text")) for copy in copied)]
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), "\n\n".join(filter(None, written)))
    attached = [
        part(attachment, "link").get("url")
        for holder in (item, *copied)
        for attachment in objects(holder, "attachments")
    ]
    author = id_from(item.get("from_id") or item.get("owner_id"))
    parent = label(item.get("post_id")) if item.get("post_type") == "reply" else None
    moment = dated(moment_from(item.get("date")))
    post = Post(
        PLATFORM,
        id_,
        moment.seconds,
        author,
        _MENTION.sub(r"\1", text),
        names.get(author),
        None,
        _key(copied[0]) if copied else None,
        f"{item['owner_id']}_{parent}" if parent else id_,
        f"https://vk.ru/wall{id_}",
        labels([*LINK.findall(text), *attached]),
        payload(item),
    )
    figures = (part(item, name).get("count") for name in ("comments", "reposts", "likes"))
    parsed.add(post, moment, figures)
