"""What a form of date is: a pattern over the kinds of tokens, and a function that reads a match."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from managed.expiry.kinds import Kind
from managed.expiry.tokens import EDGE, Token
from managed.expiry.words import english, portuguese, russian, ukrainian

PREPOSITIONS = (Kind.IN, Kind.ON, Kind.FROM, Kind.UNTIL, Kind.FOR, Kind.OF)
PAST, UNKNOWN, FUTURE = -1, 0, 1
_TENSE_REACH = 12  # tokens on each side


class Grain(Enum):
    TIME = auto()  # of day, so on the text's own day unless it names another
    WEEKDAY = auto()  # with nothing to say which week
    DAY = auto()
    PERIOD = auto()


class Reading(NamedTuple):
    last_day: date
    grain: Grain = Grain.DAY
    has_year: bool = False
    other_way: date | None = None  # with the day and the month swapped, where that is possible


class Mention(NamedTuple):
    start: int  # the places of its tokens
    stop: int
    reading: Reading


@dataclass
class Passage:
    """A text that is being read."""

    text: str
    tokens: list[Token]
    in_english: bool
    written: date | None
    today: date
    day_first: bool | None
    mentions: list[Mention] = field(default_factory=list)  # so far


class Found:
    """A pattern's match, with its surroundings."""

    def __init__(self, passage: Passage, match: re.Match[str]) -> None:
        self.passage = passage
        self.start, self.stop = match.span()
        self._match = match
        self.before, self.after = passage.tokens[self.start - 1], passage.tokens[self.stop]
        skips = self.before.kind is Kind.THE or self.before.word == "-"
        self.lead = passage.tokens[self.start - 2] if skips else self.before

    def token(self, group: str) -> Token:
        place = self._match.start(group) if group in self._match.re.groupindex else -1
        return self.passage.tokens[place] if place >= 0 else EDGE

    def __getitem__(self, group: str) -> Any:
        """The value of a group's first token, or None."""
        return self.token(group).value

    def as_typed(self, token: Token) -> str:
        return self.passage.text[token.start : token.end]

    @property
    def shift(self) -> str | None:
        shift: str | None = self["shift"] or self["shift_after"]
        return shift

    @property
    def is_led(self) -> bool:
        """Whether a preposition or the like stands right before it."""
        return self.before.kind in (*PREPOSITIONS, Kind.PART) or self.lead.kind is Kind.PART

    def linked_to(self, *links: Kind) -> Reading | None:
        """The date before this one, if only such a link parts them."""
        mentions = self.passage.mentions
        if mentions and 0 < self.start - mentions[-1].stop <= 2:
            between = self.passage.tokens[mentions[-1].stop : self.start]
            if between[0].kind in links and between[-1].kind in (*links, Kind.THE, Kind.DAY_WORD):
                return mentions[-1].reading
        return None

    def tense(self) -> tuple[int, int]:
        """The tense of the sentence's nearest verb that shows one, and how many tokens away."""
        tense, away = self._nearest_verb()
        is_limit = self.lead.kind is Kind.UNTIL and self.lead.word != "a"  # also "on" in Portugal
        is_aim = self.lead.kind is Kind.FOR and not (self.token("unit").word or self["holiday"])
        if tense == PAST and (is_limit or is_aim):
            return UNKNOWN, 0  # what was "booked for Friday" may be still to come
        return (FUTURE, 1) if is_limit else (tense, away)

    def _nearest_verb(self) -> tuple[int, int]:
        tokens, verbs = self.passage.tokens, []
        for edge, step in ((self.start, -1), (self.stop - 1, 1)):
            for away in range(1, _TENSE_REACH):
                place = edge + away * step
                if self._ends_sentence(place - 1 if step > 0 else place, place):
                    break
                word = self.as_typed(tokens[place]).lower().replace("’", "'").replace("ё", "е")
                if verb := _verbs().fullmatch(word.replace("n't", "nt")):
                    previous = tokens[place - 1]
                    is_notice = previous.kind is Kind.STOP and word == "closed"
                    is_state = is_notice or re.fullmatch(english.PRESENT, previous.word)
                    tense = FUTURE if verb["future"] else UNKNOWN if is_state else PAST
                    verbs.append((away, tense))
                    break
        away, tense = min(verbs, default=(0, UNKNOWN))
        return tense, away

    def _ends_sentence(self, last: int, place: int) -> bool:
        """An abbreviation's dot ends the sentence too, if a capital follows it."""
        tokens = self.passage.tokens
        return tokens[place].kind is Kind.STOP or (
            tokens[last].word.endswith(" .") and self.as_typed(tokens[last + 1]).istitle()
        )


@cache
def _verbs() -> re.Pattern[str]:
    languages = (english, portuguese, russian, ukrainian)
    future = "|".join(language.FUTURE for language in languages)
    past = "|".join(language.PAST for language in languages)
    return re.compile(f"(?=.{{,30}}$)(?:(?P<future>{future})|{past})")


Reader = Callable[[Found], Reading | None]


class Form(NamedTuple):
    pattern: re.Pattern[str]
    read: Reader


def form(pattern: str, read: Reader) -> Form:
    """In the pattern a kind's name matches one token, and `(name: ...)` is a named group."""
    symbols = re.sub("[A-Z_]{2,}", lambda name: Kind[name[0]].value, pattern)
    return Form(re.compile(re.sub(r"\(([a-z_]+):", r"(?P<\1>", symbols), re.VERBOSE), read)
