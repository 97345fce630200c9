"""Clauses worth a look, read off the graph and the seeds themselves."""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np

from autonomic.analysis.evidence import words_in
from autonomic.analysis.survey import Survey
from autonomic.observation import Observation
from knowledge import graph as value_graph
from knowledge.language import text
from knowledge.language.lexicon import is_stop_word
from knowledge.query import Clause, kind_of

SHORTLIST = 20
NEW_BEYOND_IT = 8  # so that clauses which were priced and failed do not keep all others out
USUAL_RARITY = 300  # ordinary posts to one of the topic's, where traffic has not been measured


class Proposal(NamedTuple):
    clause: Clause
    origin: str
    promise: float  # the share of the topic's voices that speak for it, discounted by doubt


def graph_of(seen: Observation, surveyed: Survey) -> nx.Graph:
    reference = surveyed.reference
    says = reference.says * (reference.scores > 0.5)
    fresh = says * np.where(surveyed.company > 1, 0.25, 1)
    # The query reaches less of a language that it has found few posts in.
    languages = reference.voices_by_language + 10
    fresh *= np.sqrt(languages.max() / languages)[seen.corpus.languages]
    rarity = USUAL_RARITY
    if reference.traffic.posts:
        busy = reference.traffic.posts * reference.traffic.rhythm[~reference.quiet].sum()
        rarity = busy / (reference.topic.sum() + 3 * reference.seed_volume + 1)
    return value_graph.build(seen.corpus, says, fresh, rarity)


def propose(seen: Observation, surveyed: Survey, graph: nx.Graph) -> list[Proposal]:
    """The most promising clauses that are not in the query, best first."""
    found = [*_from_seeds(seen), *_from_other_sources(seen), *_from_graph(seen, surveyed, graph)]
    found += _from_keywords(seen, graph)
    found.sort(key=lambda proposal: -proposal.promise)
    taken = [record.clause for record in seen.clauses.values() if record.adopted_at is not None]
    shortlist: dict[str, Proposal] = {}
    for proposal in found:
        clause = proposal.clause
        if len(shortlist) >= SHORTLIST and clause.key in seen.clauses:
            continue
        if any(includes(wider, clause) for wider in taken) or not seen.allows(clause):
            continue
        shortlist.setdefault(clause.key, proposal)
        if len(shortlist) == SHORTLIST + NEW_BEYOND_IT:
            break
    return list(shortlist.values())


def includes(wider: Clause, narrower: Clause) -> bool:
    """Whether every post with the terms of `narrower` has those of `wider`."""
    implied = {*narrower.terms, *(w for t in narrower.terms for w in t.removeprefix("#").split())}
    return implied.issuperset(wider.terms)


def _from_seeds(seen: Observation) -> Iterator[Proposal]:
    """A hashtag's own words are candidates like any other: `#storm` is not `storm`."""
    lexicon = seen.corpus.lexicon
    for seed in seen.policy.seeds:
        if kind_of(seed) not in ("hashtag", "word", "phrase"):
            continue
        bare = seed.removeprefix("#")
        words = bare.split() if " " in bare else lexicon.split(bare)
        joined = "".join(words)
        other_number = joined.removesuffix("s") if joined.endswith("s") else f"{joined}s"
        for term in dict.fromkeys([joined, " ".join(text.tokens(" ".join(words))), other_number]):
            if term and (term.isascii() or term != other_number):
                yield Proposal(Clause((term,)), "seed's words", 1)
        if "word" not in seen.can.kinds:
            yield Proposal(Clause((f"#{joined}",)), "seed's words", 1)
        for word in words if len(words) > 1 else ():
            if len(word) > 2 and not word.isdigit() and not is_stop_word(word, lexicon):
                yield Proposal(Clause((word,)), "part of the seed", 0.3)


def _from_other_sources(seen: Observation) -> Iterator[Proposal]:
    for record in seen.elsewhere.values():
        if record.is_active and all(kind_of(term) != "author" for term in record.clause.terms):
            yield Proposal(record.clause, "another source", record.precision or 0.5)


def _from_keywords(seen: Observation, graph: nx.Graph) -> Iterator[Proposal]:
    """What marks a sub-story may be too rare in the whole topic, or too long, for the graph."""
    for term, share in seen.keywords:
        if term not in graph:
            specificity = share / (share + seen.corpus.everyday_share([term]) * USUAL_RARITY)
            yield Proposal(Clause((term,)), "discovery", share * specificity)


def _from_graph(seen: Observation, surveyed: Survey, graph: nx.Graph) -> Iterator[Proposal]:
    voices = surveyed.reference.voices + 1

    def is_ambiguous(word: str) -> bool:
        """Whether the word alone was tried and not taken, or is too common to try."""
        record = seen.clauses.get(word) or seen.elsewhere.get(word)
        if record and record.counted:  # one that brings nothing new has nothing to narrow
            brings = sum(record.counted.volumes) - len(seen.corpus.having([word]))
            return record.adopted_at is None and brings + record.held >= 8
        if record:
            return record.adopted_at is None and record.held >= 8
        return word not in graph or graph.nodes[word]["specificity"] < 0.3

    for value, node in graph.nodes(data=True):
        narrows_words = node["kind"] in ("phrase", "hashtag") and "word" in seen.can.kinds
        if narrows_words and not all(map(is_ambiguous, value.removeprefix("#").split())):
            continue
        failed = value in seen.elsewhere and (seen.elsewhere[value].precision or 1) < 0.2
        # People and sites post on many things, and no word list says how often.
        doubt = 0.2 if node["kind"] in ("author", "domain", "handle") else 1
        columns = seen.corpus.columns_of(words_in((value,)))
        doubt *= 0.7 + 1.5 * max(seen.corpus.capitals[columns], default=0.3)  # names are precise
        if not failed:
            promise = doubt * node["promise"] * node["specificity"] / voices
            yield Proposal(Clause((value,)), "graph", promise)
