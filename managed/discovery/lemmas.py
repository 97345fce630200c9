"""From a post's text to its lemmas, in the languages that a topic speaks."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import wordfreq
from simplemma.strategies import LOW_MEMORY_DICTIONARY_FACTORY, DictionaryLookupStrategy
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from knowledge.language import text
from knowledge.language.corpus import VOICE_WORDS
from knowledge.language.lexicon import Lexicon, is_stop_word

MOST_TOKENS = 100  # of a long post: its opening says what it is about
VOTERS = 300  # the commonest words
LEAST_VOTES = 0.1  # for a language's dictionary to be loaded, which takes about half a second
STOP = "·"  # stands for any stop word in a run
_DICTIONARIES = DictionaryLookupStrategy(LOW_MEMORY_DICTIONARY_FACTORY)


class Said(NamedTuple):
    """A post, tokenised."""

    tokens: list[str]
    opening: str  # the same in its copies
    author: str

    @classmethod
    def of(cls, written: str, author: str = "") -> "Said":
        tokens = [token for token in text.tokens(text.without_cut_end(written)) if token != "rt"]
        words = text.words_of([token for token in tokens if token[0] != "@"][:VOICE_WORDS])
        return cls(tokens[:MOST_TOKENS], " ".join(words), author)


class Voice(NamedTuple):
    """A post that no store holds, with what names it."""

    created_at: float
    platform: str
    id: str
    repost_of: str | None
    said: Said


class Lemmatised(NamedTuple):
    content: dict[str, str]  # each lemma that is no stop word, with a spelling of it
    hashtags: list[str]
    # The stretches in which a phrase may lie, as lemmas and as spelt. Stop words stay in them.
    runs: list[tuple[list[str], list[str]]]


@dataclass(frozen=True)
class Lemmatiser:
    lexicon: Lexicon
    languages: tuple[str, ...]  # whose dictionaries are used

    @classmethod
    def of(cls, uses: Mapping[str, int]) -> "Lemmatiser":
        lexicon = Lexicon.of(uses)
        votes: Counter[str] = Counter()
        for word, count in Counter(uses).most_common(VOTERS):
            if is_stop_word(word, lexicon):
                votes[_likeliest(word, lexicon.languages)[0]] += count
        spoken = {name for name in votes if votes[name] >= LEAST_VOTES * votes.total()}
        return cls(lexicon, tuple(sorted(spoken & SUPPORTED_LANGUAGES)))

    def read(self, tokens: list[str]) -> Lemmatised:
        found, lemma_of = Lemmatised({}, [], [([], [])]), _memory(self)
        for token in tokens:
            word = token.removeprefix("#")
            is_word = word[0].isalnum()
            lemma = lemma_of(word) if is_word else None
            if lemma:
                found.content.setdefault(lemma, word)
            if token[0] == "#":
                found.hashtags.append(token)
            if is_word and token[0] != "#":
                lemmas, words = found.runs[-1]
                lemmas.append(lemma or STOP)
                words.append(word)
            elif found.runs[-1][0]:
                found.runs.append(([], []))
        return found

    def lemma(self, word: str) -> str | None:
        """None for a stop word. A word that no dictionary has is its own lemma."""
        if is_stop_word(word, self.lexicon) or (len(word) < 2 and word.isascii()):
            return None
        for language in _likeliest(word, self.languages):
            if lemma := _DICTIONARIES.get_lemma(_accented(language).get(word, word), language):
                lemma = text.fold(lemma)
                # Stop lists leave out many forms of their own words.
                is_stop = is_stop_word(lemma, self.lexicon)
                return None if is_stop else word if " " in lemma else lemma
        return word


@lru_cache(maxsize=8)
def _memory(lemmatiser: Lemmatiser) -> Callable[[str], str | None]:
    return lru_cache(maxsize=30_000)(lemmatiser.lemma)


def _likeliest(word: str, languages: tuple[str, ...]) -> list[str]:
    return sorted(languages, key=lambda language: -Lexicon((language,)).frequency(word))


@cache
def _accented(language: str) -> dict[str, str]:
    """Tokens have lost their Latin accents, which the dictionaries need."""
    listed = wordfreq.iter_wordlist(language, "small")
    spellings = {text.fold(word): word for word in reversed(list(listed))}  # the commonest wins
    return {bare: word for bare, word in spellings.items() if bare != word}
