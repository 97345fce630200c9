"""The parts that words and numbers play in a date."""

from enum import StrEnum, auto


class Kind(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        # One character each, so that a text's kinds are a string for patterns to match.
        return chr(ord("а") + count)

    NUMBER = auto()  # of one or two digits
    SPELLED = auto()  # two
    ORDINAL = auto()  # 2nd, second
    YEAR = auto()
    NUMERIC = auto()  # 31.05.2024
    PAIR = auto()  # 31/05, 05.2024
    CLOCK = auto()  # 7pm, morning
    MONTH = auto()
    WEEKDAY = auto()  # from 0 for Monday
    NEAR_DAY = auto()  # tomorrow: days from the text's own
    NEAR_YEAR = auto()  # next year: years from the text's own
    SEASON = auto()  # summer, Q3: its last month
    HOLIDAY = auto()  # its name in `periods.HOLIDAYS`
    SHIFT = auto()  # this, next, last, coming, past
    SHIFT_AFTER = auto()  # semana "passada"
    UNIT = auto()  # from minute to year
    DAY_WORD = auto()  # "dia" 15
    DAY_WORD_AFTER = auto()  # 15 "числа"
    PART = auto()  # early, mid, end
    AGO = auto()  # two days "ago"
    HENCE = auto()  # two days "from now"
    BACK = auto()  # "há" dois dias
    AHEAD = auto()  # "через" два дня
    IN = auto()
    ON = auto()
    AT = auto()
    FROM = auto()
    UNTIL = auto()
    FOR = auto()
    OF = auto()
    THE = auto()
    AND = auto()
    EVERY = auto()
    MEASURE = auto()  # the number before it is an amount
    LABEL = auto()  # what follows it is a name or a number: a street, a version, a price
    DASH = auto()
    COMMA = auto()
    STOP = auto()  # the end of a sentence
    SIGN = auto()
    WORD = auto()


Words = dict[Kind, str | dict[int, str] | dict[str, str]]
