"""A text as tokens, each with the part that it could play in a date."""

import re
from typing import Any, NamedTuple

from managed.expiry.kinds import Kind
from managed.expiry.lexicon import Lexicon, Sense, is_portuguese, lexicon, plain

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_ENDS = r"(?!\w|[.,:/]\d)"
_TOKEN = re.compile(
    rf"""
    (?P<link>(?:https?://|www\.)\S+|\w*+@[\w.]*\w|\w++\.[a-z]{{2,3}}/\S*)
    |\#?(?P<word>(?<=\d){_MONTH}(?=(?:20)?\d\d\b)|[^\W\d]\w*+(?:['’`]\w++)*+)
    |(?P<numeric>(?:\d{{4}}|\d\d?)(?P<by>[./-])\d\d?(?P=by)(?:\d{{4}}|\d\d?))
        (?:T[\d:.]+Z?|(?=[гр]\b)|(?!\w|(?P=by)\d(?!\d?(?P=by)\d\d?(?P=by)\d\d)|[,:]\d))
    |(?P<clock>\#?\d{{1,4}}(?:[.:]\d\d)?\ ?[ap]\.?m\b|(?:[01]?\d|2[0-4])(?::[0-5]\d){{1,2}}{_ENDS}
        |[012]?\dh(?:[0-5]\d)?\b|[012]\d[0-5]\d\ ?(?:hrs?|h)\b|(?<=\bat\ )[01]\d[0-5][05]{_ENDS})
    |(?P<pair>\d\d?[./](?:20\d\d|\d\d?)){_ENDS}
    |(?P<year>(?:1\d|20)\d\d(?:[-/–](?:20)?\d\d(?![-/.]\d))?|(?<=\s)['’]\d\d)(?:(?=[гр]\b)|{_ENDS})
    |(?P<ordinal>\d\d?)(?:st|nd|rd|th|\.?[º°]|-?(?:о?го|[оь]?е|є))(?!\w)
    |(?P<number>\d\d?)(?:(?={_MONTH}(?:\b|\d))|(?=,\d\d?\b)|{_ENDS})
    |(?P<other>\d\w*+(?:[.,:/]\d\w*+)*+)
    |(?P<stop>[.!?;…|]|\n(?=\n|(?-i:[A-ZА-ЯІЇЄ])))
    |(?P<dash>[-‐‑–—−~/])
    |(?P<comma>,)
    |(?P<sign>\S)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CYRILLIC = re.compile("[а-яіїєґ]", re.IGNORECASE)
_BY_SHAPE = {
    **{shape: Sense(Kind.WORD) for shape in ("link", "word", "other")},
    **{kind.name.lower(): Sense(kind) for kind in Kind},
}
_COUNTS = (Kind.NUMBER, Kind.ORDINAL)
_AMOUNTS = (Kind.NUMBER, Kind.YEAR, Kind.PAIR)


class Token(NamedTuple):
    kind: Kind
    value: Any
    doubtful: bool
    word: str  # as it is looked up
    start: int
    end: int


EDGE = Token(Kind.STOP, None, False, "", 0, 0)  # stands before and after a text


class Tokens(NamedTuple):
    tokens: list[Token]
    in_english: bool  # or in no language that is known here


def tokenize(text: str) -> Tokens:
    pieces = list(_TOKEN.finditer(text))
    words = [plain(piece["word"] or piece[0]) for piece in pieces]
    in_portuguese, with_cyrillic = is_portuguese(words), bool(_CYRILLIC.search(text))
    known = lexicon(in_portuguese=in_portuguese, with_cyrillic=with_cyrillic)
    tokens, index = [EDGE], 0
    while index < len(pieces):
        piece = pieces[index]
        word, last = _longest_phrase(words, index, known)
        kind, value, doubtful = known.senses.get(word) or _BY_SHAPE[piece.lastgroup or ""]
        if value is None and kind in _COUNTS:
            value = int(piece["number"] or piece["ordinal"])
        elif kind is Kind.YEAR:
            value = _year(piece["year"])
        elif kind in (Kind.NUMERIC, Kind.PAIR):
            value = piece["numeric"] or piece["pair"]
        elif kind is Kind.MEASURE and tokens[-1].kind in _AMOUNTS:
            tokens[-1] = tokens[-1]._replace(kind=Kind.WORD)
        tokens.append(Token(kind, value, doubtful, word, piece.start(), pieces[last].end()))
        index = last + 1
    return Tokens([*tokens, EDGE], not (in_portuguese or with_cyrillic))


def _longest_phrase(words: list[str], index: int, known: Lexicon) -> tuple[str, int]:
    """The phrase that starts at a word, or just the word, and the place of its last piece."""
    phrase = words[index]
    longest = phrase, index
    while phrase in known.openings and (index := index + 1) < len(words):
        phrase = f"{phrase} {words[index]}"
        if phrase in known.senses:
            longest = phrase, index
    return longest


def full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 70 else 1900)


def _year(written: str) -> int:
    """Of 2014, '14, and the later of 2014/15."""
    if len(written) == 3:
        return full_year(written[1:])
    first = int(written[:4])
    return max(first, int(written[: 9 - len(written)] + written[5:]))
