"""What a link shows of its page before it is followed: its anchor and its address."""

from array import array
from collections import Counter
from math import log10
from urllib.parse import unquote

import numpy as np
import regex

from knowledge.language import text
from knowledge.language.corpus import Floats
from knowledge.language.lexicon import RAREST, Lexicon
from managed.crawler.matrices import Rows, column_of, stem_columns
from managed.web.extraction import Link
from managed.web.urls import host_of

LANGUAGE_PAGES = 8  # the languages are those of the first pages
_SHAPES = [(regex.compile(kind), mark) for kind, mark in [(r"\p{Lu}", "A"), (r"[^\W\dA_]+", "a")]]
_DIGITS = regex.compile(r"\d+")
_SLUG = regex.compile(r"([^/]*?)(?:\.[a-z]{3,5})?/?$")


class Anchors:
    """One row for each address, as it was first linked."""

    def __init__(self) -> None:
        self.words = Rows()  # in the columns of pages' words; each row adds up to 1
        self.traits = Rows()  # whatever pages of one kind may have in common
        self._commonness = array("d")
        self._uses: list[Counter[str]] = []
        self._lexicon = Lexicon()

    @property
    def commonness(self) -> Floats:
        """How common each anchor's rarest word is, in powers of ten above the rarest of all."""
        return np.array(self._commonness)

    def note_language(self, sample: str) -> None:
        if len(self._uses) < LANGUAGE_PAGES:
            self._uses.append(Counter(text.tokens(sample[:5_000])))
            self._lexicon = Lexicon.of(sum(self._uses, Counter()))

    def add(self, link: Link) -> None:
        path = link.url.partition("?")[0].split("/", 3)[3]
        folder, _, last = path.rstrip("/").rpartition("/")
        slug = _SLUG.sub(r"\1", unquote(last)[:200], count=1)
        in_slug = [word for word in _words(slug) if word.isalpha()]
        in_anchor = _words(link.anchor) or in_slug
        words = list(dict.fromkeys(in_anchor + in_slug))
        columns = stem_columns(words)
        self.words.add({column: 1 / len(columns) for column in columns})

        frequencies = [self._lexicon.frequency(word) for word in words if not word.isdigit()]
        commonness = log10(min(frequencies, default=RAREST) / RAREST)
        self._commonness.append(commonness)
        shape = _shape(link.anchor)
        traits = [*words, *(f"{word[-3:]}$" for word in in_anchor[-1:])]
        traits += [f"={shape}", f"={shape}={np.ceil(commonness)}"]
        traits.append(f"{host_of(link.url)}/{_DIGITS.sub('0', folder)}")
        self.traits.add(dict.fromkeys(map(column_of, traits), 1))


def _words(written: str) -> list[str]:
    return text.words_of(text.tokens(written.replace("_", " ")))


def _shape(anchor: str) -> str:
    """`Aa Aa` for a person's name, `Aa a` for a species, `0-0-0` for a locomotive."""
    for kind, mark in _SHAPES:
        anchor = kind.sub(mark, anchor)
    return _DIGITS.sub("0", anchor)
