"""Finding the latest date that a text names.

>>> latest_date("Join us on 22-23 May!", date(2018, 4, 30), today=date(2018, 6, 1))
Named(last_day=datetime.date(2018, 5, 23), phrase='22-23 May', other_way=None)
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from managed.expiry import absolute, relative
from managed.expiry.forms import Found, Grain, Mention, Passage
from managed.expiry.kinds import Kind
from managed.expiry.tokens import Token, tokenize

_FORMS = absolute.FORMS + relative.FORMS
_NEVER_FIRST = "".join((Kind.WORD, Kind.STOP, Kind.SIGN, Kind.COMMA, Kind.THE, Kind.UNTIL, Kind.OF))
_OPENING = re.compile(f"[^{_NEVER_FIRST}{Kind.AND}{Kind.DASH}{Kind.FOR}{Kind.ON}{Kind.AT}]")
_LINKS = (Kind.DASH, Kind.UNTIL, Kind.AND, Kind.COMMA)
_BESIDE = 3  # tokens from a weekday to the date that it belongs to


class Named(NamedTuple):
    last_day: date
    phrase: str  # as the text has it
    other_way: date | None  # what it would be with the day and the month swapped, if in doubt


def latest_date(
    text: str, written: date | None, today: date, day_first: bool | None = None
) -> Named | None:
    """`written` is the text's own date. Without one, a missing year is reckoned from `today`."""
    text = unicodedata.normalize("NFC", text)
    tokens, in_english = tokenize(text)
    if day_first is None:
        day_first = _shown_order(tokens) if in_english else True
    passage = Passage(text, tokens, in_english, written, today, day_first)
    _scan(passage)
    latest = max(_standing(passage), key=lambda mention: mention.reading.last_day, default=None)
    if latest is None:
        return None
    phrase = text[tokens[latest.start].start : tokens[latest.stop - 1].end]
    return Named(latest.reading.last_day, " ".join(phrase.split()), latest.reading.other_way)


def _shown_order(tokens: list[Token]) -> bool | None:
    """Whether the day comes first, where dates such as 31/01/2024 show it and agree."""
    dates = (re.split("[/-]", token.value) for token in tokens if token.kind is Kind.NUMERIC)
    pairs = [(int(parts[0]), int(parts[1])) for parts in dates if len(parts) == 3]
    shown = {first > 12 for first, second in pairs if 12 < max(first, second) <= 31}
    return shown.pop() if len(shown) == 1 else None


def _scan(passage: Passage) -> None:
    """From left to right, the first form that can read what it matches takes those tokens."""
    kinds = "".join([token.kind for token in passage.tokens])
    place = 0
    while opening := _OPENING.search(kinds, place):
        start = opening.start()
        place = start + 1
        for pattern, read in _FORMS:
            if (match := pattern.match(kinds, start)) and (reading := read(Found(passage, match))):
                passage.mentions.append(Mention(start, match.end(), reading))
                place = match.end()
                break


def _standing(passage: Passage) -> Iterator[Mention]:
    """The mentions that name a date by themselves."""
    mentions = list(_happening_once(passage))
    names_a_day = any(mention.reading.grain in (Grain.DAY, Grain.WEEKDAY) for mention in mentions)
    dates = [mention for mention in mentions if mention.reading.grain is not Grain.TIME]
    if not names_a_day:
        yield from (mention for mention in mentions if mention.reading.grain is Grain.TIME)
    year_follows = False
    for index in reversed(range(len(dates))):
        mention = dates[index]
        following = dates[index + 1] if index + 1 < len(dates) else None
        # In "5 May to 7 June 2018", the year is the first date's too.
        is_linked = following is not None and _are_linked(passage, mention, following)
        shares_year, year_follows = is_linked and year_follows, mention.reading.has_year
        if shares_year and not mention.reading.has_year:
            year_follows = True
        elif not _only_names_weekday(passage, mention, dates[max(index - 2, 0) : index + 3]):
            yield mention


def _only_names_weekday(passage: Passage, mention: Mention, neighbours: list[Mention]) -> bool:
    """Whether it is the Friday of "Friday, 5 May"."""
    return mention.reading.grain is Grain.WEEKDAY and any(
        other.reading.grain is Grain.DAY
        and max(other.start - mention.stop, mention.start - other.stop) <= _BESIDE
        and passage.tokens[other.start].kind is not Kind.NEAR_DAY
        for other in neighbours
    )


def _are_linked(passage: Passage, one: Mention, other: Mention) -> bool:
    between = passage.tokens[one.stop : min(other.start, one.stop + 4)]
    fillers = (*_LINKS, Kind.THE, Kind.DAY_WORD)
    return 0 < len(between) < 4 and all(token.kind in fillers for token in between)


def _happening_once(passage: Passage) -> Iterator[Mention]:
    """Without names, such as 8 March Street, and what recurs, such as opening hours."""
    tokens = passage.tokens
    has_hours = any(
        tokens[place].value == 0
        and tokens[place + 1].kind in (Kind.DASH, Kind.UNTIL)
        and tokens[place + 2].kind is Kind.WEEKDAY
        for place in range(len(tokens) - 2)
        if tokens[place].kind is Kind.WEEKDAY
    )
    dropped = None
    for mention in passage.mentions:
        before, grain = tokens[mention.start - 1], mention.reading.grain
        is_word = tokens[mention.start].kind in (Kind.NEAR_DAY, Kind.WEEKDAY, Kind.SHIFT)
        if (
            (before.kind is Kind.EVERY and before.word != "all")
            or (before.kind is Kind.LABEL and not is_word)
            or (has_hours and grain in (Grain.WEEKDAY, Grain.TIME))
            or (before.kind is Kind.EVERY and grain is Grain.TIME)
            or (dropped and _continues(passage, dropped, mention))
        ):
            dropped = mention
        else:
            yield mention


def _continues(passage: Passage, dropped: Mention, mention: Mention) -> bool:
    """As in "every Monday and Friday at 7pm", or "© 2010-2024"."""
    if mention.reading.grain is Grain.TIME:
        return mention.start - dropped.stop <= 1
    is_alike = passage.tokens[mention.start].kind is passage.tokens[dropped.start].kind
    return is_alike and _are_linked(passage, dropped, mention)
