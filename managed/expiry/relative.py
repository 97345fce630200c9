"""Dates counted from the text's own: tomorrow, next Friday, in two weeks, at 7pm.

A text without a date of its own has none of these.
"""

import re
from collections.abc import Callable
from datetime import date, timedelta

from managed.expiry.forms import PAST, Form, Found, Grain, Reading, form
from managed.expiry.kinds import Kind
from managed.expiry.periods import (
    CALENDAR_UNITS,
    SUNDAY,
    end_of,
    in_week_of,
    moved,
    on_or_after,
    on_or_before,
)

_STEPS = {"this": 0, "next": 1, "coming": 1, "last": -1, "past": -1}
_SATURDAY = 5


def _near_day(found: Found, own: date) -> Reading | None:
    day = found.token("day")
    if day.doubtful and found.before.kind in (Kind.THE, Kind.ORDINAL):
        return None  # our last night here
    return Reading(own + timedelta(day.value))


def _near_year(found: Found, own: date) -> Reading | None:
    year = found.token("year")
    if year.doubtful and found.before.kind is Kind.THE:
        return None  # my last year at school
    return Reading(date(own.year + year.value, 12, 31), Grain.PERIOD)


def _weekday_of_week(found: Found, own: date) -> Reading | None:
    if found["unit"] != "week":
        return None
    week = moved(own, "week", _STEPS[found.shift or "this"])
    return Reading(in_week_of(week, found["weekday"]))


def _weekday(found: Found, own: date) -> Reading | None:
    weekday, shift = found.token("weekday"), found.shift
    if found.before.kind is Kind.THE and shift == "last":
        return None  # the last Friday of the month
    if weekday.doubtful and not _stands_as_weekday(found):
        return None
    if start := found.linked_to(Kind.DASH, Kind.UNTIL):
        return Reading(on_or_after(start.last_day, weekday.value), start.grain)
    day = _in_shifted_week(found, own, weekday.value, shift)
    return Reading(day, Grain.DAY if shift else Grain.WEEKDAY)


def _stands_as_weekday(found: Found) -> bool:
    word = found.token("weekday").word
    if found.after.kind in (Kind.CLOCK, Kind.PAIR) or found.before.kind is Kind.EVERY:
        return True
    if (
        found.linked_to(Kind.DASH, Kind.AND, Kind.COMMA, Kind.UNTIL)
        and found.after.kind is not Kind.WORD
    ):
        return True
    is_led = found.is_led and found.before.kind is not Kind.OF
    if word in ("segunda", "quarta", "quinta", "sexta"):  # also second, fourth, fifth and sixth
        is_counting = found.after.kind in (Kind.WORD, Kind.UNIT, Kind.OF)
        is_this = found["shift"] in ("this", "coming")
        return bool(found["shift_after"] or is_this or (is_led and not is_counting))
    if found.passage.in_english:
        is_led = found.before.kind in (Kind.ON, Kind.UNTIL) and found.before.word != "to"
    elif word == "среду":  # also the environment
        is_led = is_led and found.before.word != "на"
    return bool(found["shift"] or is_led)


def _in_shifted_week(found: Found, own: date, weekday: int, shift: str | None) -> date:
    if shift in ("next", "last"):
        return in_week_of(moved(own, "week", _STEPS[shift]), weekday)
    if shift == "coming":
        return on_or_after(own + timedelta(1), weekday)
    if shift == "past":
        return on_or_before(own - timedelta(1), weekday)
    return (on_or_before if found.tense()[0] == PAST else on_or_after)(own, weekday)


def _shifted_unit(found: Found, own: date) -> Reading | None:
    unit, shift = found.token("unit"), found.shift or "this"
    if unit.value not in (*CALENDAR_UNITS, "weekend") or unit.word in ("weeks", "months", "years"):
        return None
    is_rank = found.before.kind is Kind.THE or found.after.kind in (Kind.OF, Kind.MONTH)
    if is_rank and shift in ("last", "past"):
        return None  # the last week of term
    if unit.value == "weekend":
        return _weekend(found, own)
    return Reading(end_of(unit.value, moved(own, unit.value, _STEPS[shift])), Grain.PERIOD)


def _weekend(found: Found, own: date) -> Reading | None:
    if found["unit"] != "weekend":
        return None
    shift = found.shift
    if shift in (None, "this") and own.weekday() >= _SATURDAY:
        return Reading(in_week_of(own, SUNDAY), Grain.DAY if shift else Grain.WEEKDAY)
    day = _in_shifted_week(found, own, SUNDAY, shift)
    return Reading(day, Grain.DAY if shift else Grain.WEEKDAY)


def _part_of_unit(found: Found, own: date) -> Reading | None:
    if found["unit"] not in CALENDAR_UNITS:
        return None
    if found.token("unit").word.isascii() and not found.token("of").word:
        return None  # her early years
    return Reading(end_of(found["unit"], own), Grain.PERIOD)


def _back(found: Found, own: date) -> Reading:
    return _counted(found, own, -1)


def _ahead(found: Found, own: date) -> Reading | None:
    word = found.token("word")
    # "In two days" and "за два дні" may also say how long something took.
    if word.doubtful or word.kind is Kind.IN:
        is_duration = found.before.kind is Kind.MEASURE or found.tense()[0] == PAST
        if is_duration or not (word.word in ("in", "em", "за") and found["count"]):
            return None
        is_brief = _counted(found, own, 1).grain is Grain.TIME
        if is_brief or found.after.kind in (Kind.UNTIL, Kind.OF):
            return None
    elif word.word and (found.tense()[0] == PAST or found.after.word == "после"):
        return None  # counted from some event in a story
    return _counted(found, own, 1)


def _ahead_of_day(found: Found, own: date) -> Reading:
    return _counted(found, own + timedelta(found["day"]), 1)


def _counted(found: Found, own: date, direction: int) -> Reading:
    unit = found["unit"] or "day"
    count = found["count"] if found.token("count").kind is not Kind.MONTH else 10  # "dez"
    day = moved(own, unit, direction * (1 if count is None else count))
    return Reading(day, Grain.TIME if day == own else Grain.DAY)


def _time_of_day(found: Found, own: date) -> Reading | None:
    is_bare = re.fullmatch(r"[1-9]\d?:(?![03]0)\d\d", found.token("time").word)
    is_score = is_bare and found.before.kind is Kind.WORD  # won 21:15
    return None if is_score else Reading(own, Grain.TIME)


def _weekday_and_day(found: Found, own: date) -> Reading | None:
    """As Brazilian news has it: "na sexta-feira (25)"."""
    near = (on_or_after(own + timedelta(7 * week), found["weekday"]) for week in range(-3, 3))
    return next((Reading(day) for day in near if day.day == found["day"]), None)


def _form(pattern: str, read: Callable[[Found, date], Reading | None]) -> Form:
    def read_if_dated(found: Found) -> Reading | None:
        return read(found, found.passage.written) if found.passage.written else None

    return form(pattern, read_if_dated)


_SHIFTED = "(shift: SHIFT)? (unit: UNIT) (?(shift) | (shift_after: SHIFT_AFTER) )"
_SPAN = "(count: [NUMBER SPELLED MONTH])? (?: (unit: UNIT) | DAY_WORD )"

FORMS = [
    _form("(day: NEAR_DAY)", _near_day),
    _form("(year: NEAR_YEAR)", _near_year),
    _form(f"(weekday: WEEKDAY) [COMMA OF FOR ON]? {_SHIFTED}", _weekday_of_week),
    _form(f"{_SHIFTED} COMMA? [ON IN]? (weekday: WEEKDAY)", _weekday_of_week),
    _form("SHIFT? (weekday: WEEKDAY) SIGN (day: NUMBER) SIGN", _weekday_and_day),
    _form("(shift: SHIFT)? (weekday: WEEKDAY) (shift_after: SHIFT_AFTER)?", _weekday),
    _form(f"{_SPAN} AGO", _back),
    _form(f"BACK {_SPAN} AGO?", _back),
    _form(f"(word: [AHEAD IN]) {_SPAN}", _ahead),
    _form(f"{_SPAN} HENCE", _ahead),
    _form("(count: [NUMBER SPELLED]) (unit: UNIT) FROM (day: NEAR_DAY)", _ahead_of_day),
    _form(_SHIFTED, _shifted_unit),
    _form("PART (of: OF)? THE? (unit: UNIT) (?! [SHIFT_AFTER OF NUMBER YEAR] )", _part_of_unit),
    _form("(unit: UNIT)", _weekend),
    _form("(time: CLOCK)", _time_of_day),
]
