import random
from datetime import UTC, datetime

import pytest

from knowledge.dates import is_bare_date, parse_moment
from knowledge.errors import InputError

MOMENT = datetime(2013, 11, 26, 18, 42, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "typed",
    [
        "2013-11-26T18:42:00.000Z",
        " 2013-11-26 18:42 ",
        "2013-11-26T19:42:00+01:00",
        "2013-11-26 18:42:00 UTC",
        "2013-11-26 21:42 GMT+3",
        "2013-11-26 13:42 EST",
        "2013/11/26 18:42",
        "26/11/2013 18:42",
        "11/26/13 6:42 PM",
        "26.11.2013, 18:42",
        "26 Nov 2013 18:42",
        "November 26th, 2013 at 6:42pm",
        "Tue Nov 26 18:42:00 +0000 2013",
        "Tue Nov 26 2013 19:42:00 GMT+0100 (Central European Standard Time)",
        "20131126184200",
        "20131126T184200Z",
        "41604.7791666667",
        1385491320,
        1385491320000,
        "1385491320000000",
    ],
)
def test_one_moment_in_many_spellings(typed):
    assert parse_moment(typed) == MOMENT


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/02/2024", "day or the month could come first"),
        ("13-11-26", "start or end with the year"),
        ("26 Nov", "lacks the year"),
        ("18:42", "lacks the year"),
        ("2013-11-26 18:42 IST", "zone IST"),
        ("1.38549E+12", "rounded"),
        *[(typed, "not a date") for typed in ("", "soon", "2013-02-30", 12, "nan", "9" * 500)],
    ],
)
def test_nothing_is_guessed(typed, cause):
    with pytest.raises(InputError, match=cause):
        parse_moment(typed)


def test_a_known_order_settles_a_date():
    assert parse_moment("01/02/2024", day_first=True) == parse_moment("2024-02-01")
    assert parse_moment("01/02/2024", day_first=False) == parse_moment("2024-01-02")


def test_milliseconds_are_never_taken_for_a_date():
    dice = random.Random(1)
    for count in [1401011330123, *(dice.randrange(10**12, 2 * 10**12) for _ in range(2000))]:
        assert parse_moment(str(count)) == count / 1000


def test_a_bare_date_has_no_time_of_day():
    assert all(map(is_bare_date, ["2024-03-01", "4th March 2024", "20240301", "1 Apr 2024"]))
    assert not any(map(is_bare_date, ["2024-03-01T00:00Z", "1 March 2024 5pm", "1385491320"]))
