"""Calendar arithmetic. A week runs from Monday to Sunday."""

from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.easter import EASTER_ORTHODOX, easter
from dateutil.relativedelta import relativedelta

THURSDAY, SUNDAY = 3, 6
CALENDAR_UNITS = ("week", "month", "quarter", "year")
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_HOURS_IN = {"minute": 0, "hour": 1, "day": 24, "week": 168, "weekend": 168, "fortnight": 336}


class Period(NamedTuple):
    first: date
    last: date

    def days_from(self, day: date) -> int:
        """Positive for a period that is still to come, and 0 for one that holds the day."""
        return max((self.first - day).days, 0) + min((self.last - day).days, 0)


def one_day(day: date) -> Period:
    return Period(day, day)


def months(year: int, last_month: int, count: int = 1) -> Period:
    end = date(year, last_month, monthrange(year, last_month)[1])
    return Period(add_months(end.replace(day=1), 1 - count), end)


def add_months(day: date, count: int) -> date:
    return day + relativedelta(months=count)


def moved(day: date, unit: str, count: int) -> date:
    if unit in _MONTHS_IN:
        return add_months(day, count * _MONTHS_IN[unit])
    return day + timedelta(int(count * _HOURS_IN[unit] / 24))


def end_of(unit: str, day: date) -> date:
    """The last day of the week, month, quarter or year that holds a day."""
    if unit == "week":
        return in_week_of(day, SUNDAY)
    return months(day.year, day.month + -day.month % _MONTHS_IN[unit]).last


def in_week_of(day: date, weekday: int) -> date:
    return day + timedelta(weekday - day.weekday())


def on_or_after(day: date, weekday: int) -> date:
    return day + timedelta((weekday - day.weekday()) % 7)


def on_or_before(day: date, weekday: int) -> date:
    return day - timedelta((day.weekday() - weekday) % 7)


def _thanksgiving(year: int) -> date:
    return on_or_after(date(year, 11, 22), THURSDAY)


HOLIDAYS: dict[str, Callable[[int], date]] = {
    "new year": lambda year: date(year, 1, 1),
    "orthodox christmas": lambda year: date(year, 1, 7),
    "valentine": lambda year: date(year, 2, 14),
    "carnival": lambda year: easter(year) - timedelta(47),
    "good friday": lambda year: easter(year) - timedelta(2),
    "easter": easter,
    "orthodox easter": lambda year: easter(year, EASTER_ORTHODOX),
    "victory day": lambda year: date(year, 5, 9),
    "ukrainian independence": lambda year: date(year, 8, 24),
    "halloween": lambda year: date(year, 10, 31),
    "thanksgiving": _thanksgiving,
    "black friday": lambda year: _thanksgiving(year) + timedelta(1),
    "christmas eve": lambda year: date(year, 12, 24),
    "christmas": lambda year: date(year, 12, 25),
    "boxing day": lambda year: date(year, 12, 26),
    "new year's eve": lambda year: date(year, 12, 31),
    # Ukraine moved it to December in 2023.
    "ukrainian christmas": lambda year: date(year, 12, 25) if year >= 2023 else date(year, 1, 7),
}
