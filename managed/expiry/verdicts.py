"""Whether a post or a page is outdated. These are functions of plain data."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from managed.expiry.mentions import latest_date

Verdict = Literal["outdated", "actual", "nodate"]
_BYLINE = re.compile(
    r"^(?:last )?(?:published|posted|updated|modified|edited|опубл[іи]ковано|оновлено|обновлено"
    r"|(?:publicad|atualizad)[oa]):? (?:on |em )?(.{8,30})",
    re.IGNORECASE | re.MULTILINE,
)


class Item(NamedTuple):
    text: str
    title: str = ""
    created: date | None = None
    edited: date | None = None

    @property
    def written(self) -> date | None:
        """The later of its dates: a page that was edited after an event may now report on it."""
        return max(filter(None, (self.created, self.edited)), default=None)


class Criteria(NamedTuple):
    today: date
    fields: Collection[str] = ("title", "text")
    cut_off: date | None = None  # for the fields `created` and `edited`
    day_first: bool | None = None


class Judgement(NamedTuple):
    verdict: Verdict
    last_day: date | None = None  # the latest that the deciding field names
    field: str | None = None
    phrase: str | None = None
    other_way: date | None = None  # `last_day`, if the day and the month are the other way round


def judge(item: Item, criteria: Criteria) -> Judgement:
    """Each field is judged by itself, and one that is outdated is enough."""
    if signed := _byline_date(item.text, criteria):
        item = item._replace(edited=max(signed, item.edited or signed))
    judgements = [
        _by_words(field, item, criteria)
        if field in ("title", "text")
        else _by_age(field, item, criteria)
        for field in criteria.fields
    ]
    return max(
        judgements,
        key=lambda one: (
            ("nodate", "actual", "outdated").index(one.verdict),
            one.last_day or date.min,
        ),
    )


def _byline_date(text: str, criteria: Criteria) -> date | None:
    """Taken for an announcement, "Published 16 May 2018" would make every article outdated."""
    days = [
        named.last_day
        for rest in _BYLINE.findall(text)
        if (named := latest_date(rest, None, criteria.today, criteria.day_first))
        and rest.startswith(named.phrase)
        and str(named.last_day.year) in named.phrase
    ]
    return max((day for day in days if day <= criteria.today), default=None)


def _by_words(field: str, item: Item, criteria: Criteria) -> Judgement:
    text, written = getattr(item, field), item.written
    named = text and latest_date(text, written, criteria.today, criteria.day_first)
    if not named:
        return Judgement("nodate")
    # A report, written once its event was over, does not expire. An announcement does.
    announces = written is None or named.last_day > written
    verdict: Verdict = "outdated" if announces and named.last_day < criteria.today else "actual"
    return Judgement(verdict, named.last_day, field, named.phrase, named.other_way)


def _by_age(field: str, item: Item, criteria: Criteria) -> Judgement:
    day = item.created if field == "created" else item.written
    if day is None or criteria.cut_off is None:
        return Judgement("nodate")
    return Judgement("outdated" if day < criteria.cut_off else "actual", field=field)


def day_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


def stated_item(text: str, title: str, created_at: float | None, edited_at: float | None) -> Item:
    """An item whose dates, where it states them, are seconds since the epoch."""
    created, edited = (None if at is None else day_of(at) for at in (created_at, edited_at))
    return Item(text, title, created, edited)
