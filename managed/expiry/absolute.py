"""Dates that name a month, a holiday or a year, in words or in numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date

from managed.expiry.forms import FUTURE, PAST, PREPOSITIONS, Found, Grain, Reading, form
from managed.expiry.kinds import Kind
from managed.expiry.periods import HOLIDAYS, Period, add_months, months, one_day
from managed.expiry.tokens import full_year
from managed.expiry.words.english import DATED_THINGS

_BESIDE = 3  # tokens; a verb this near is surely about the date
_AGAINST_TENSE = 5  # how many times further a date seems on the side that the tense speaks against
_LAST_YEAR = 3  # the same for last year, which people rarely mean without saying so
_ALSO_NAMES = ("april", "june", "august", "march")
_FRACTIONS = ("1/2", "1/3", "2/3", "1/4", "3/4", "24/7")


def _day_and_month(found: Found) -> Reading | None:
    month, day = found.token("month"), found.token("day")
    if month.doubtful and not (_has_year(found) or found.token("of").word or found.is_led):
        is_other_word = month.word.isalpha() and not month.word.startswith(("март", "лют"))
        is_count = day.kind is Kind.NUMBER and found.after.kind is Kind.WORD
        if is_other_word and found.as_typed(month).islower() and is_count:
            return None  # all 3 may fail
    if day.kind is Kind.SPELLED and (found.passage.in_english or not found.token("of").word):
        return None
    if day.word.isalpha() and day.word.isascii() and not found.token("of").word:
        return None  # the first march
    return _day(found, month.value, day.value)


def _tenth_of_month(found: Found) -> Reading | None:
    """In Portuguese "dez" is both ten and December."""
    return _day(found, found["month"], 10) if found.token("day").word == "dez" else None


def _month_and_day(found: Found) -> Reading | None:
    month, day = found.token("month"), found.token("day")
    if not (month.word.isascii() and found.passage.in_english):
        return None
    if not _has_year(found) and (day.kind is Kind.NUMBER or day.word.isalpha()):
        is_verb = month.doubtful and found.as_typed(month).islower() and not found.is_led
        is_count = found.before.kind is Kind.IN or is_verb or day.word.isalpha()
        if found.after.kind is Kind.UNIT or (is_count and found.after.kind is Kind.WORD):
            return None  # in May 20 shops closed
    return _day(found, month.value, max(day.value, found["last"] or 0))


def _day(found: Found, month: int, day: int) -> Reading | None:
    return _yearly(found, lambda year: one_day(date(year, month, day)), Grain.DAY)


def _month(found: Found) -> Reading | None:
    month = found.token("month")
    if not (_has_year(found) or _stands_as_month(found)):
        return None
    return _yearly(found, lambda year: months(year, month.value), Grain.PERIOD)


def _stands_as_month(found: Found) -> bool:
    month, after = found.token("month"), found.after
    typed, is_followed = found.as_typed(month), after.kind is Kind.WORD
    if month.word in ("may", "march") and typed.islower() and is_followed:
        return found.before.kind in (Kind.IN, Kind.PART) or found.shift in ("next", "last")
    if month.word in _ALSO_NAMES and is_followed and found.as_typed(after).istitle():
        if after.word in DATED_THINGS.split():
            return True
        if found.before.kind not in (Kind.IN, Kind.PART) and not found.shift:
            return False  # by June Carter
    is_subject = found.before.kind is Kind.STOP and after.word in ("is", "was", "will")
    if not month.doubtful or found.shift or (is_subject and month.word in ("may", "march")):
        return True
    if found.linked_to(Kind.DASH, Kind.AND, Kind.COMMA, Kind.UNTIL):
        return month.word != "may" or not is_followed
    if not found.passage.in_english and month.word.isascii():
        return found.before.kind is Kind.IN  # "de mar" is of the sea
    if month.word.startswith(("март", "лют")):  # Marta; fierce
        return found.is_led and typed.islower() and found.before.word not in ("от", "від", "с", "з")
    if found.before.word in ("to", "for", "by", "from", "of") and len(month.word) == 3:
        return found.is_led and (not is_followed or month.word == "may")  # thanks to Jan Smith
    return found.is_led and (month.word.isascii() or month.word.endswith("."))


def _season(found: Found) -> Reading | None:
    last_month = found["season"]
    is_quarter = last_month % 3 == 0
    is_plain = found.token("season").word in ("fall", "spring") or is_quarter
    is_bounded = not is_plain and found.before.kind in (Kind.UNTIL, Kind.PART)
    if not (_has_year(found) or (found.shift and not is_quarter) or is_bounded):
        return None  # "in summer" is any summer
    return _yearly(found, lambda year: months(year, last_month, 3), Grain.PERIOD)


def _holiday(found: Found) -> Reading | None:
    day_in = HOLIDAYS[found["holiday"]]
    return _yearly(found, lambda year: one_day(day_in(year)), Grain.DAY)


def _has_year(found: Found) -> bool:
    return any(found[group] is not None for group in ("year", "short_year", "near_year"))


def _yearly(found: Found, period_in: Callable[[int], Period], grain: Grain) -> Reading | None:
    """Something that comes each year, in the year that the text gives or implies."""
    written = found.passage.written
    if written is None and (found.shift or found["near_year"] is not None):
        return None
    own = written or found.passage.today
    range_start = found.linked_to(Kind.DASH, Kind.UNTIL)
    if found["near_year"] is not None:
        years = [own.year + found["near_year"]]
    elif _has_year(found):
        years = [found["year"] or full_year(found.token("short_year").word)]
    elif range_start and range_start.grain in (Grain.DAY, Grain.PERIOD):
        years = [range_start.last_day.year, range_start.last_day.year + 1]
    else:
        years, range_start = [own.year - 1, own.year, own.year + 1], None
    periods = []
    for year in years:
        with suppress(ValueError):  # no such day
            periods.append(period_in(year))
    if range_start and not _has_year(found):
        periods = [period for period in periods if period.last >= range_start.last_day][:1]
    if not periods:
        return None
    period = periods[0] if len(periods) == 1 else _likeliest(found, periods, own)
    return Reading(period.last, grain, _has_year(found))


def _likeliest(found: Found, periods: list[Period], own: date) -> Period:
    shift = found.shift
    if shift in ("next", "coming"):
        return next((period for period in periods if period.first > own), periods[-1])
    if shift in ("last", "past"):
        return next((period for period in periods[::-1] if period.last < own), periods[0])
    tense, verb_away = found.tense()

    def remoteness(period: Period) -> tuple[bool, int]:
        days = period.days_from(own)
        if tense == PAST and days > 0:
            return verb_away <= _BESIDE or period.first.year > own.year, days * _AGAINST_TENSE
        if tense == FUTURE and days < 0:
            return False, -days * _AGAINST_TENSE
        if tense != PAST and period.last.year < own.year:
            return found.passage.written is None, -days * _LAST_YEAR
        return False, abs(days)

    return min(periods, key=remoteness)


def _numeric(found: Found) -> Reading | None:
    written = found["date"]
    first, second, third = re.split("[./-]", written)
    if len(first) == 4:
        with suppress(ValueError):
            return _dated(date(int(first), int(second), int(third)))
        return None
    if len(third) < 4:  # versions and telephone numbers look like these
        is_padded = len(first + second + third) == 6
        is_date = "/" in written or (is_padded and ("." in written or found.is_led))
        if len(third) != 2 or not is_date:
            return None
    readings = []
    for day, month in _orders(found, first, second):
        with suppress(ValueError):
            readings.append(_dated(date(full_year(third), month, day)))
    return _either(found, readings)


def _dated(day: date) -> Reading:
    if not 1900 <= day.year < 2200:
        raise ValueError
    return Reading(day, has_year=True)


def _pair(found: Found) -> Reading | None:
    written, passage = found["date"], found.passage
    first, second = re.split("[./]", written)
    if found.after.kind in (Kind.UNIT, Kind.LABEL) or found.after.word == "of":
        return None if len(second) < 4 else _numeric_month(first, second)
    if len(second) == 4:
        return _numeric_month(first, second)
    is_announced = bool(
        found.before.kind in (Kind.ON, Kind.UNTIL, Kind.FROM, Kind.DAY_WORD, Kind.WEEKDAY)
        or found.after.kind in (Kind.CLOCK, Kind.AT)
        or found.linked_to(Kind.DASH, Kind.COMMA, Kind.AND)
    )
    if passage.in_english:
        is_score = len(written) == 3 and found.before.word in ("to", "by")
        is_date = is_announced and "/" in written and not is_score
    elif "/" in written:
        is_date = is_announced or (len(written) == 5 and (found.is_led or first != second))
    else:  # with a dot it is also a price or, after "at", a time
        opens = found.before.kind is Kind.STOP or found.before.kind is Kind.FOR
        is_date = len(second) == 2 and (is_announced or opens or _opens_range(found))
    if not is_date or (written in _FRACTIONS and found.before.kind is not Kind.DAY_WORD):
        return None
    readings = (_day(found, month, day) for day, month in _orders(found, first, second))
    return _either(found, [reading for reading in readings if reading])


def _opens_range(found: Found) -> bool:
    following = found.passage.tokens[found.stop : found.stop + 2]
    return [token.kind for token in following] == [Kind.DASH, Kind.PAIR] and (
        found.before.kind not in (Kind.IN, Kind.AT)
    )


def _numeric_month(month: str, year: str) -> Reading | None:
    if len(month) != 2 or not 1 <= int(month) <= 12:
        return None
    return Reading(months(int(year), int(month)).last, Grain.PERIOD, has_year=True)


def _orders(found: Found, first: str, second: str) -> list[tuple[int, int]]:
    """The day and the month that two numbers can be."""
    one, other, day_first = int(first), int(second), found.passage.day_first
    if "." in found["date"] and day_first is None:
        day_first = True
    if max(one, other) > 12:
        is_month_first = other > 12 and (found.passage.in_english or day_first is False)
        return [(other, one) if is_month_first else (one, other)]
    if day_first is None and one != other:
        return [(one, other), (other, one)]
    return [(one, other) if day_first else (other, one)]


def _either(found: Found, readings: list[Reading]) -> Reading | None:
    """Of two readings the later, so that nothing expires early, unless the text is a report."""
    if len(readings) < 2:
        return readings[0] if readings else None
    earlier, later = sorted(readings, key=lambda reading: reading.last_day)
    written = found.passage.written
    is_between = written and earlier.last_day <= written < later.last_day
    if is_between and (earlier.last_day == written or found.tense()[0] == PAST):
        return earlier._replace(other_way=later.last_day)
    return later._replace(other_way=earlier.last_day)


def _year(found: Found) -> Reading | None:
    year, passage = found["year"], found.passage
    unit = found.token("unit")
    if unit.value not in (None, "year") or unit.word in ("years", "лет", "років", "anos"):
        return None
    if found.after.kind is Kind.LABEL and found.after.word in "$€£":
        return None
    if passage.written is None and year < passage.today.year:
        return None  # "founded in 1998" does not make an undated page expire
    is_near = abs(year - (passage.written or passage.today).year) <= 1
    is_price = found.before.kind in (Kind.FOR, Kind.AT) or found.before.word in ("по", "за", "por")
    is_led = found.before.kind in (Kind.IN, Kind.FROM, Kind.UNTIL) and 1900 <= year < 2060
    is_year = unit.word or found.linked_to(Kind.DASH) or is_led
    if not (is_year or (is_near and not (is_price and found.after.kind is not Kind.WORD))):
        return None
    if len(found.token("year").word) < 4:  # '14
        return None
    return Reading(date(year, 12, 31), Grain.PERIOD, has_year=True)


def _day_alone(found: Found) -> Reading | None:
    """The 15th, of this month or a neighbouring one."""
    written, day = found.passage.written, found["day"]
    if not found.token("mark").word:
        is_led = found.lead.kind in (*PREPOSITIONS[1:4], Kind.WEEKDAY) and found.lead.word != "to"
        if not is_led or found.token("day").word.isalpha():
            return None
        if found.after.kind in (Kind.WORD, Kind.UNIT, Kind.OF, Kind.MEASURE, Kind.LABEL):
            return None
    if written is None:
        return None
    start = found.linked_to(Kind.DASH, Kind.UNTIL)
    own = start.last_day if start else written
    days = []
    for step in (-1, 0, 1, 2):
        with suppress(ValueError):
            days.append(add_months(own, step).replace(day=day))
    if not start and found.tense()[0] == PAST:
        days = [day for day in days if day <= own][-1:]
    else:
        days = [day for day in days if day >= own]
    return Reading(days[0]) if days else None


_IN_YEAR = """(?: [COMMA OF DASH]? (year: YEAR) (unit: UNIT)?
              | [OF IN ON]? (near_year: NEAR_YEAR) )?"""
_DAY = "[NUMBER ORDINAL]"
_LINK = "[DASH UNTIL AND COMMA]"

FORMS = [
    form("(date: NUMERIC)", _numeric),
    form(
        "(day: NUMBER) DASH (month: MONTH) DASH (short_year: NUMBER) (?! DASH? MONTH)",
        _day_and_month,
    ),
    form(
        f"""(?: {_DAY} {_LINK} THE? )? (day: [NUMBER ORDINAL SPELLED]) (?: (of: OF) | DASH )?
        (month: MONTH) {_IN_YEAR}""",
        _day_and_month,
    ),
    form(
        f"""(month: MONTH) THE? (day: {_DAY})
        (?: (?! COMMA NUMBER WORD ) {_LINK} THE? (last: {_DAY})
            (?! OF? MONTH | DASH? CLOCK | UNIT ) ){{,30}}
        {_IN_YEAR}""",
        _month_and_day,
    ),
    form("(year: YEAR) (month: MONTH) (day: NUMBER) (?! COMMA? YEAR)", _month_and_day),
    form(f"(day: MONTH) OF (month: MONTH) {_IN_YEAR}", _tenth_of_month),
    form(f"(shift: SHIFT)? (month: MONTH) (shift_after: SHIFT_AFTER)? {_IN_YEAR}", _month),
    form(f"(shift: SHIFT)? (season: SEASON) {_IN_YEAR}", _season),
    form(f"(shift: SHIFT)? (holiday: HOLIDAY) {_IN_YEAR}", _holiday),
    form("(date: PAIR)", _pair),
    form("(year: YEAR) (unit: UNIT)?", _year),
    form(f"(mark: DAY_WORD) (day: {_DAY}) (?! {_LINK} {_DAY} OF MONTH | OF? MONTH )", _day_alone),
    form(f"(day: {_DAY}) (mark: DAY_WORD_AFTER)", _day_alone),
    form("(day: ORDINAL)", _day_alone),
]
