"""The languages' words as tables to look tokens up in."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from managed.expiry.kinds import Kind, Words
from managed.expiry.words import english, portuguese, russian, ukrainian

_PIECE = re.compile(r"\w+|\S")
_SHORT = 4  # letters; English and Portuguese words up to this long are often each other's too


class Sense(NamedTuple):
    kind: Kind
    value: Any = None
    doubtful: bool = False


class Lexicon(NamedTuple):
    senses: dict[str, Sense]  # a phrase's pieces are joined by spaces
    openings: frozenset[str]  # each phrase's first pieces


def plain(word: str) -> str:
    """A word as it is looked up: in lower case, with no possessive and no apostrophe."""
    word = word.lower()
    if word.isalnum() and "ʼ" not in word:
        return word.replace("ё", "е")
    return re.sub("['’ʼ`]s$|['’ʼ`]", "", word) or word


def is_portuguese(words: list[str]) -> bool:
    only_portuguese, only_english = _telling_words()
    return len(only_portuguese.intersection(words)) > len(only_english.intersection(words))


@cache
def lexicon(*, in_portuguese: bool, with_cyrillic: bool) -> Lexicon:
    """A text may mix languages, so it gets the others' words too, as far as they do not clash."""
    own, other = _latin()[::-1] if in_portuguese else _latin()
    senses = {
        word: sense
        for word, sense in other.items()
        if not word.isalpha() or len(word) > _SHORT or (sense.kind is Kind.MONTH and word != "ago")
        if word.rstrip(" .") not in english.COMMON.split() and word != "ago ."
    }
    senses |= own
    if with_cyrillic:
        senses |= _senses(ukrainian.WORDS) | _senses(russian.WORDS)
    spaces = ((phrase, space) for phrase in senses for space in re.finditer(" ", phrase))
    return Lexicon(senses, frozenset(phrase[: space.start()] for phrase, space in spaces))


@cache
def _latin() -> tuple[dict[str, Sense], dict[str, Sense]]:
    accented = _senses(portuguese.WORDS)
    bare = {_without_accents(word): sense for word, sense in accented.items()}
    return _senses(english.WORDS), bare | accented


@cache
def _telling_words() -> tuple[frozenset[str], frozenset[str]]:
    in_english, in_portuguese = (
        frozenset(filter(str.isalpha, [*senses, *common.split()]))
        for senses, common in zip(_latin(), (english.COMMON, portuguese.COMMON), strict=True)
    )
    shared = {"no", "do", "as", "ate", "para", "da", "o", "e", "ha", "dom", "marco"}
    return in_portuguese - in_english - shared, in_english - in_portuguese


def _senses(words: Words) -> dict[str, Sense]:
    senses = {}
    for kind, given in words.items():
        by_value: dict[Any, str] = {None: given} if isinstance(given, str) else given
        for value, entries in by_value.items():
            for entry in entries.split(", "):
                sense = Sense(kind, value, entry[0] == "?")
                senses.update(dict.fromkeys(_spellings(entry.lstrip("?")), sense))
    return senses


def _spellings(entry: str) -> Iterator[str]:
    choices = (part.split("|") for part in re.split("[()]", entry.replace("'", "")))
    return (" ".join(_PIECE.findall("".join(parts))) for parts in product(*choices))


def _without_accents(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
