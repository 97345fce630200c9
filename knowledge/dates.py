"""Times as people and programs write them. A time that names no zone is in UTC."""

import re
from datetime import UTC, datetime

from dateutil import parser

from knowledge.errors import InputError
from knowledge.times import DAY, HOUR

LONGEST = 100  # characters
_LATEST = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC).timestamp()
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?", re.ASCII)
_COMPACT = re.compile(r"(?:19|20)\d{6}(?:\d{4}|\d{6})?")
_YEAR_LAST = re.compile(r"(?<![\d:/.-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
# dateutil reads GMT+3 as POSIX does, as three hours behind. People mean ahead.
_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)| \([^()]*\)$")
# Only names with one meaning: CST, IST and BST each have several.
_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4},
    **{"MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
# What dateutil fills in for a missing part differs between these two, which gives it away.
_FILLERS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, 1, tzinfo=UTC))


class AmbiguousDateError(InputError):
    """The day and the month could be either way round."""


def parse_moment(typed: str | float, day_first: bool | None = None) -> float:
    """Seconds since the epoch. `day_first` settles a date such as 01/02/2024."""
    written = str(typed).strip()
    try:
        moment = _read(written, day_first)
    except (ValueError, ArithmeticError):
        moment = -1
    if not 0 <= moment < _LATEST:
        raise InputError(
            f"{written[:LONGEST]!r} is not a date or time: write it like 2024-05-31T14:00:00Z"
        )
    return moment


def parse_end(typed: str) -> float:
    """The exclusive end of a period. A date with no time includes that day."""
    return parse_moment(typed) + (DAY if is_bare_date(typed.strip()) else 0)


def shows_day_first(typed: str) -> bool | None:
    """True for 31/01/2024, False for 01/31/2024, and None for a date that does not tell."""
    found = _YEAR_LAST.search(typed)
    if not found or max(int(found[1]), int(found[3])) <= 12:
        return None
    return int(found[1]) > 12


def is_bare_date(typed: str) -> bool:
    """Whether a text that `parse_moment` accepts names a day and no time of day."""
    if _NUMBER.fullmatch(typed):
        return len(typed) in (5, 8)
    return not re.search(r"\d[:T]\d|\d ?[ap]\.?m\b|\dh", typed, re.IGNORECASE)


def _read(written: str, day_first: bool | None) -> float:
    # The dash matters: Python also finds an ISO date in some counts of milliseconds.
    if written[4:5] == "-":
        try:
            moment = datetime.fromisoformat(written)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            pass
    if len(written) > LONGEST:
        raise ValueError
    if _NUMBER.fullmatch(written) and not _COMPACT.fullmatch(written):
        return _from_number(float(written.replace(",", ".")))
    if re.fullmatch(r"[\d.,]+E\+?\d+", written, re.IGNORECASE):
        raise InputError(
            f"a spreadsheet has rounded the time {written}: export the original again, as text"
        )
    plain = _YEAR_LAST.sub(lambda date: _year_first(date, day_first), written, count=1)
    plain = _BEFORE_OFFSET.sub(" ", plain)
    one, other = (parser.parse(plain, default=filler, tzinfos=_zone) for filler in _FILLERS)
    if one.date() != other.date():
        raise InputError(f"{written!r} lacks the year, month or day: write it like 2024-05-31")
    return (one if one.tzinfo else one.replace(tzinfo=UTC)).timestamp()


def _from_number(number: float) -> float:
    if 30_000 <= number < 80_000:  # a spreadsheet's count of days, from 1982 to 2119
        return _SPREADSHEET_EPOCH + round(number * DAY)
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < _LATEST:
            return number / per_second
    raise ValueError


def _year_first(date: re.Match[str], day_first: bool | None) -> str:
    first, separator, second, year = date.groups()
    if separator == "-" and len(year) == 2:
        raise InputError(f"{date[0]} could start or end with the year: write it like 2024-05-31")
    shown = shows_day_first(date[0])
    if shown is not None:
        day_first = shown
    elif separator == "." or int(first) == int(second):  # where dots are used, days come first
        day_first = True
    elif day_first is None:
        raise AmbiguousDateError(
            f"{date[0]} is ambiguous, as the day or the month could come first: "
            "write dates with the year first, like 2024-05-31"
        )
    day, month = (first, second) if day_first else (second, first)
    return f"{year if len(year) == 4 else '20' + year}-{month:0>2}-{day:0>2}"


def _zone(name: str | None, offset: int | None) -> int:
    if offset is not None or name is None:
        return offset or 0
    if name not in _ZONE_HOURS:
        raise InputError(f"the time zone {name} is unknown or ambiguous: give it like +02:00")
    return _ZONE_HOURS[name] * HOUR
