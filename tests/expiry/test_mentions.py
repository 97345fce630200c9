"""The last day that a text names. The cases and their answers are model-written."""

import random
import unicodedata
from datetime import date, timedelta
from pathlib import Path

import pytest

from managed.expiry.mentions import latest_date

WRITTEN = date(2018, 5, 16)  # a Wednesday
TODAY = date(2019, 3, 1)


def cases():
    """A line is the last day, with no year for 2018, or a dash for none; then the text."""
    for file in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            day, text = line.split(" ", 1)
            yield text, None if day == "-" else date.fromisoformat(f"2018-{day}"[-10:])


CASES = list(cases())


def last_day(text, written=WRITTEN, today=TODAY, **options):
    named = latest_date(text, written, today, **options)
    return named and named.last_day


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_the_last_day_that_a_text_names(text, expected):
    assert last_day(text) == expected


def test_spacing_and_decomposed_accents_change_nothing():
    for text, expected in CASES:
        retyped = unicodedata.normalize("NFD", text).replace(" ", "\xa0")
        assert last_day(f"  {retyped}\r\n") == expected, text


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ("on 5 January", "2018-12-20", "2019-01-05"),
        ("on 20 December", "2019-01-05", "2018-12-20"),
        ("on 15 September", "2018-02-01", "2018-09-15"),
        ("on 5 May", "2018-10-01", "2018-05-05"),
        ("2-7 лютого відбувся", "2018-12-20", "2018-02-07"),
        ("on 29 February", "2019-12-01", "2020-02-29"),
        ("до 5 января", "2018-12-20", "2019-01-05"),
        ("на Різдво", "2021-12-01", "2022-01-07"),
        ("на Різдво", "2023-12-01", "2023-12-25"),
    ],
)
def test_a_missing_year_comes_from_the_texts_own_date(text, written, expected):
    assert last_day(text, date.fromisoformat(written)) == date.fromisoformat(expected)


def test_an_undated_text_has_no_relative_dates():
    for text in ("tomorrow", "next Friday", "at 7pm", "next May", "Founded in 1998"):
        assert last_day(text, None) is None
    assert last_day("2 June 2018, or tomorrow", None) == date(2018, 6, 2)
    assert last_day("on 20 December", None) == date(2019, 12, 20)


def test_a_date_that_reads_both_ways_takes_the_later_and_says_so():
    named = latest_date("Ends 06/07/2018", WRITTEN, TODAY)
    assert (named.last_day, named.other_way) == (date(2018, 7, 6), date(2018, 6, 7))
    assert last_day("It opened on 04/06/2018") == date(2018, 4, 6)
    assert last_day("Ends 06/07/2018", day_first=False) == date(2018, 6, 7)
    assert last_day("From 5/25/2018. Ends 06/07/2018") == date(2018, 6, 7)


MONTHS = {
    "{day} {month} {year}": "января февраля марта апреля мая июня июля августа сентября октября "
    "ноября декабря",
    "{day} {month} {year} р.": "січня лютого березня квітня травня червня липня серпня вересня "
    "жовтня листопада грудня",
    "{day} de {month} de {year}": "janeiro fevereiro março abril maio junho julho agosto setembro "
    "outubro novembro dezembro",
    "{month} {day}, {year}": "January February March April May June July August September October "
    "November December",
}


def test_of_any_full_dates_the_latest_is_found():
    dice = random.Random(1)
    for _ in range(1_000):
        days = [WRITTEN + timedelta(dice.randrange(-3_000, 3_000)) for _ in range(3)]
        layout, names = dice.choice(list(MONTHS.items()))
        spelled = [
            layout.format(day=day.day, month=names.split()[day.month - 1], year=day.year)
            for day in days
        ]
        text = dice.choice(["; ", " and ", ", ", "\n", " - "]).join(spelled)
        assert last_day(dice.choice([str, str.upper, str.lower])(text)) == max(days), text


def test_no_jumble_of_date_words_breaks_it():
    dice = random.Random(2)
    words = [word for text, _ in CASES for word in text.split()]
    words += ["0", "99", "00.00.0000", "99/99", "2099", "'00", "٣", "²", "İ", "#", "ſept", "\0"]
    for _ in range(10_000):
        text = dice.choice([" ", " ", "", "-"]).join(dice.choices(words, k=dice.randrange(1, 7)))
        named = latest_date(text, dice.choice([WRITTEN, None, date(2020, 2, 29)]), TODAY)
        assert named is None or named.phrase in " ".join(text.split()), text
