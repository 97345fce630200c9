"""A rough fold of many texts at once, for ruling posts out before they are parsed.

`text.fold` looks at a character's neighbours. An outline does not, so that it is one
look-up in a table. It only ever drops more: the outline of each token of a text is part of the
text's outline.
"""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from knowledge.language.text import HAS_UNSPACED

END = b"\0"  # of each line
_DROP, _SPELL_OUT = "\1", "\2"
_INVISIBLE = "\u034f\ufe0e\ufe0f\u00ad"
# By code point, filled as characters are met: its outline, where that is at most one character.
_table = np.full(0x110000, ord(_SPELL_OUT), np.uint32)


def outline(lines: Iterable[str]) -> bytes:
    """Each line's outline in UTF-8, followed by `END`, which the lines must not hold."""
    points = np.frombuffer("\0".join([*lines, ""]).encode("utf-32-le", "replace"), np.uint32)
    mapped = _table.take(points)
    text = str(mapped.data, "utf-32-le").encode()
    if _SPELL_OUT.encode() in text:
        others = points[mapped == ord(_SPELL_OUT)].tolist()
        pieces = [b""] * (2 * len(others) + 1)
        pieces[::2], pieces[1::2] = text.split(_SPELL_OUT.encode()), map(_learn, others)
        text = b"".join(pieces)
    return text.replace(_DROP.encode(), b"")


@lru_cache(maxsize=20_000)  # Korean has 11,172 syllables, and each is spelled out
def _learn(point: int) -> bytes:
    found = "".join(map(_kept_of, unicodedata.normalize("NFKD", chr(point)).lower()))
    if len(found) <= 1:
        _table[point] = ord(found or _DROP)
    return found.encode()


def _kept_of(character: str) -> str:
    if character in (_DROP, _SPELL_OUT):
        return " "
    if unicodedata.combining(character):
        # Normalising reorders these, so they cannot be told apart. Some may end a word.
        return "^" if HAS_UNSPACED.match(character) else ""
    return "" if character in _INVISIBLE else character.replace("ς", "σ")
