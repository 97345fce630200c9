"""How common words are in general, which tells a topic's own words from everyday ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

import stopwordsiso
import wordfreq

from knowledge.language.text import fold, words_of

RAREST = 1e-6  # the lists stop here, so an unlisted word is taken to be this common
WORDS_IN_A_POST = 14
MOST_LANGUAGES = 5
LONGEST_WORD = 24


@dataclass(frozen=True)
class Lexicon:
    languages: tuple[str, ...] = ("en",)

    @classmethod
    def of(cls, uses: Mapping[str, int]) -> "Lexicon":
        """For the languages whose stop words explain these uses. English turns up everywhere."""
        unexplained = {word: uses[word] for word in _stop_words().keys() & uses.keys()}
        enough = max(0.02 * sum(unexplained.values()), 3)
        languages = ["en"]
        while len(languages) < MOST_LANGUAGES:
            votes: Counter[str] = Counter()
            for word in sorted(unexplained):
                if languages[-1] in _stop_words()[word]:
                    del unexplained[word]
                else:
                    votes.update(dict.fromkeys(_stop_words()[word], unexplained[word]))
            if not votes or max(votes.values()) < enough:
                break
            languages += [language for language, _ in votes.most_common(1)]
        return cls(tuple(sorted(languages)))

    def frequency(self, word: str) -> float:
        """The word's share of running text, in the language where it is commonest."""
        return _listed(word, self.languages) or RAREST

    def frequencies(self, word: str) -> list[float]:
        """The word's share of running text in each of the languages."""
        return [_folded_list(language).get(word, RAREST) for language in self.languages]

    def split(self, tag: str) -> tuple[str, ...]:
        """The likeliest words in a hashtag: `cityfloods` gives `city`, `floods`."""
        return _split(tag, self.languages)

    def spelt_out(self, tokens: list[str]) -> list[str]:
        """What the classifiers read: the words, and those inside the hashtags."""
        inside = (word for token in tokens if token[0] == "#" for word in self.split(token[1:]))
        return [*words_of(tokens), *inside]


def is_stop_word(word: str, lexicon: Lexicon) -> bool:
    # The stop lists also hold words with a meaning, such as `fire`, so the frequency must agree.
    return word in _stop_words() and lexicon.frequency(word) > 5e-4


@cache
def _stop_words() -> dict[str, list[str]]:
    languages = defaultdict(list)
    for language in sorted(stopwordsiso.langs() & wordfreq.available_languages("small").keys()):
        for word in {fold(word) for word in stopwordsiso.stopwords(language)}:
            if word.isalpha() and (len(word) > 1 or not word.isascii()):
                languages[word].append(language)
    return dict(languages)


@lru_cache(maxsize=16)
def _folded_list(language: str) -> dict[str, float]:
    # Rarest first, so that of two spellings that fold alike the commoner counts.
    bands = list(enumerate(wordfreq.get_frequency_list(language, "small")))[::-1]
    listed: dict[str, float] = {}
    for band, words in bands:
        # Networks cut words at an apostrophe, so `don` is as common as `don't`.
        parts = fold(" ".join(words)).replace("'", " ").split()
        listed.update(dict.fromkeys(parts, wordfreq.cB_to_freq(-band)))
    return listed


def _listed(word: str, languages: tuple[str, ...]) -> float:
    return max([_folded_list(language).get(word, 0) for language in languages])


@lru_cache(maxsize=20_000)
def _split(tag: str, languages: tuple[str, ...]) -> tuple[str, ...]:
    if _listed(tag, languages) or len(tag) > 4 * LONGEST_WORD:
        return (tag,)
    best: list[tuple[float, tuple[str, ...]]] = [(0, ())]  # for each prefix: surprise, words
    for end in range(1, len(tag) + 1):
        options = []
        for start in range(max(0, end - LONGEST_WORD), end):
            word = tag[start:end]
            # Lists are full of one- and two-letter abbreviations, which would shred any name.
            listed = _listed(word, languages)
            surprise = (
                -math.log(listed)
                if listed > (0 if len(word) > 2 else 1e-3)
                else 12 + 1.5 * len(word)
            )
            options.append((best[start][0] + surprise, (*best[start][1], word)))
        best.append(min(options))
    return tuple(word.strip("_") for word in best[-1][1] if word.strip("_"))
