"""Text in any script, turned into the values that queries, the graph and the classifiers share.

A value is a folded string: `word`, `#tag`, `@handle`, `two words`, `from:author` or `url:domain`.
"""

import html
import re
import unicodedata
from itertools import pairwise

import regex
from icu4py.breakers import WordBreaker

LINK = regex.compile(r"https?://\S+", regex.IGNORECASE)
_ACCENT, _INVISIBLE = r"\u0300-\u036f", r"\ufe0e\ufe0f\u00ad"
# Accents after a Latin letter, or an invisible character. Starting with a set lets it skip ahead.
_LATIN_ACCENTS = re.compile(
    rf"[{_ACCENT}{_INVISIBLE}](?:(?<=[a-zA-Z][{_ACCENT}])[{_ACCENT}]*|(?<=[{_INVISIBLE}]))"
)
_LETTER = r"[\p{L}\p{N}_]"
# Marks belong to their letter, and Persian and Indic scripts put joiners inside words.
_WORD = rf"{_LETTER}[\p{{L}}\p{{N}}\p{{M}}_]*(?:[\u200c\u200d]+[\p{{L}}\p{{N}}\p{{M}}_]+)*"
_PICTURE = r"\p{Extended_Pictographic}\p{Emoji_Modifier}?"
_EMOJI = rf"\p{{Regional_Indicator}}{{2}}|{_PICTURE}(?:\u200d{_PICTURE})*"
_TOKEN = regex.compile(rf"[#@]?{_WORD}|{_EMOJI}")
_ASCII_TOKEN = re.compile(r"[#@]?\w+", re.ASCII)  # the same on plain text, and thrice as fast
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
HAS_UNSPACED = regex.compile(_UNSPACED)
_NEEDLESS_SPACE = regex.compile(rf"(?<={_UNSPACED}) (?={_UNSPACED})")
REPOST_PREFIX = re.compile(r"\s*RT @(\w+)", re.IGNORECASE)
_LAST_FRAGMENT = regex.compile(r"\S*\s?(?:…|\.\.\.)\s*$")


def fold(text: str) -> str:
    """Drop case, width and Latin accents. Other scripts keep their marks: й is not и."""
    if "&" in text:
        text = html.unescape(text)
    if text.isascii():
        return text.lower()
    bare = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", text).lower())
    return unicodedata.normalize("NFC", bare)


def tokens(text: str) -> list[str]:
    """The folded words, hashtags, handles and emoji of a text, in order. Links have none."""
    folded = fold(LINK.sub(" ", text) if "://" in text else text)
    if folded.isascii():
        return _ASCII_TOKEN.findall(folded)
    found: list[str] = _TOKEN.findall(folded)
    if not HAS_UNSPACED.search(folded):
        return found
    return [word for token in found for word in _segment(token)]


def _segment(token: str) -> list[str]:
    if token[0] in "#@" or not HAS_UNSPACED.search(token):
        return [token]
    return [word for piece in WordBreaker(token, "und") for word in _TOKEN.findall(piece)]


def words_of(found: list[str]) -> list[str]:
    """Tokens with hashtags as bare words, since a search for a word also finds its hashtag."""
    return [token.removeprefix("#") for token in found]


def phrases_of(words: list[str]) -> list[str]:
    return [f"{a} {b}" for a, b in pairwise(words) if a[0] != "@" != b[0]]


def as_written(value: str) -> str:
    """A phrase as people type it: without the spaces that only our segmenter put there."""
    return _NEEDLESS_SPACE.sub("", value)


def looks_like_repost(text: str) -> bool:
    return bool(REPOST_PREFIX.match(text))


def own_tokens(text: str) -> list[str]:
    """The tokens without what reposting has added."""
    return [token for token in tokens(without_cut_end(text)) if token != "rt"]


def without_cut_end(text: str) -> str:
    """Drop the last word of a repost that was cut short: `#floo…` is no hashtag."""
    if text.rstrip().endswith(("…", "...")) and looks_like_repost(text):
        return _LAST_FRAGMENT.sub("", text)
    return text
