"""Queries as data: an OR of clauses, each an AND of terms. Sources compile them to their syntax."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

import regex

from knowledge.errors import InputError
from knowledge.language import text
from knowledge.records import Post

AUTHOR, DOMAIN = "from:", "url:"
_PIECE = regex.compile(r'(-?)(?:"([^"]*)"|(\S+))')


def kind_of(term: str) -> str:
    """One of: author, domain, hashtag, handle, phrase, word."""
    if term.startswith(AUTHOR):
        return "author"
    if term.startswith(DOMAIN):
        return "domain"
    if " " in term:
        return "phrase"
    return {"#": "hashtag", "@": "handle"}.get(term[0], "word")


def term_from(typed: str) -> str:
    """The term that a user means by a hashtag, word, phrase, `from:author` or `url:domain`."""
    typed = typed.strip()
    prefix, colon, rest = typed.partition(":")
    if rest and prefix.lower() + colon == AUTHOR:
        return AUTHOR + rest.strip().removeprefix("@")
    if rest and prefix.lower() + colon == DOMAIN:
        return DOMAIN + rest.strip(' "').lower().removeprefix("www.")
    found = text.tokens(typed)
    if not found:
        raise InputError(f"{typed!r} holds nothing to search for: give a hashtag, word or phrase")
    term = found[0] if len(found) == 1 else " ".join(text.words_of(found))
    # A piece of a language without spaces may split again once it stands alone.
    return term if len(text.tokens(term)) == len(found) else term_from(term)


@lru_cache(maxsize=10_000)
def can_be_typed(term: str) -> bool:
    """Whether the term reads back as itself, as a stored or typed clause must.

    The bare word of a Japanese hashtag does not: typed, it is split into words.
    """
    return bool(text.tokens(term)) and term_from(term) == term


def spell(term: str) -> str:
    return f'"{term}"' if " " in term else term


@dataclass(frozen=True, slots=True)
class Clause:
    """Posts with all of `terms` and none of `without`."""

    terms: tuple[str, ...]
    without: tuple[str, ...] = ()

    @classmethod
    def parse(cls, typed: str) -> "Clause":
        """Read `flood "city centre" -football`: spaces mean AND, and a minus means NOT."""
        pieces = [(minus, term_from(a or b)) for minus, a, b in _PIECE.findall(typed)]
        terms = {term for minus, term in pieces if not minus}
        if not terms:
            raise InputError(f"{typed!r} needs at least one term that is not negated")
        return cls(tuple(sorted(terms)), tuple(term for minus, term in pieces if minus))

    @property
    def key(self) -> str:
        """What names the clause for life, however it is narrowed with NOT."""
        return " ".join(map(spell, self.terms))

    def __str__(self) -> str:
        return " ".join([self.key, *(f"-{spell(term)}" for term in self.without)])

    def matches(self, post: "Searchable") -> bool:
        return all(map(post.has, self.terms)) and not any(map(post.has, self.without))


@dataclass(frozen=True, slots=True)
class Query:
    """Posts that match any clause and have none of `without`."""

    clauses: tuple[Clause, ...]
    without: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()  # empty for all
    reposts: bool = True

    def __str__(self) -> str:
        if len(self.clauses) == 1:
            wanted = str(self.clauses[0])
        else:
            wanted = " OR ".join(map(str, self.clauses))
            wanted = f"({wanted})" if self.without else wanted
        return " ".join([wanted, *(f"-{spell(term)}" for term in self.without)])

    def admits(self, post: Post) -> bool:
        """Whether the post passes the filters. A post of unknown language does."""
        language = (post.language or "und").split("-")[0].lower()
        if self.languages and language not in ("und", *self.languages):
            return False
        return self.reposts or not post.is_repost

    def matches(self, post: "Searchable") -> bool:
        return (
            any(clause.matches(post) for clause in self.clauses)
            and not any(map(post.has, self.without))
            and self.admits(post.post)
        )


class Searchable:
    """A post, tokenised once so that many terms can be looked up in it."""

    __slots__ = ("_line", "_tokens", "post")

    def __init__(self, post: Post) -> None:
        found = text.tokens(post.text)
        self.post = post
        self._tokens = f" {' '.join(found)} "
        self._line = self._tokens.replace(" #", " ")

    def has(self, term: str) -> bool:
        if term.startswith(AUTHOR):
            names = self.post.author_id.lower(), (self.post.author_name or "").lower()
            return term.removeprefix(AUTHOR).lower() in names
        if term.startswith(DOMAIN):
            return term.removeprefix(DOMAIN) in domains_of(self.post)
        return f" {term} " in (self._tokens if term[0] == "#" else self._line)


def domains_of(post: Post) -> set[str]:
    domains = set()
    for link in post.links or text.LINK.findall(post.text):
        try:
            domains.add((urlsplit(link).hostname or "").removeprefix("www."))
        except ValueError:  # people type broken links, and the post is still good
            continue
    return domains - {""}
