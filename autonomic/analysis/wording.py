"""How a clause's posts read beside the topic's: the evidence that only reading can give."""

import numpy as np

from autonomic.analysis.evidence import Features, Margin, Reference, words_in
from knowledge.language.corpus import Floats
from knowledge.language.lexicon import WORDS_IN_A_POST

FEW = 10  # voices: a topic that has said so little has not yet said its names


def wording_features(margin: Margin, reference: Reference, excess: Floats) -> Features:
    """For each post, with the clause's own words masked. `excess` is that of the posts' hours."""
    corpus, say = reference.corpus, reference.corpus.say[margin.rows]
    post, words = corpus.words.entries(margin.rows)
    lengths = np.bincount(post, minlength=len(say))
    shown = np.ones(len(reference.word_says), bool)
    shown[corpus.columns_of(words_in(margin.record.clause.terms))] = False
    words, post = words[shown[words]], post[shown[words]]

    def summed(values: Floats) -> Floats:
        return np.bincount(post, values, len(say)).astype(float)

    def largest(values: Floats) -> Floats:
        found = np.zeros(len(say))
        np.maximum.at(found, post, values)
        return found

    def typical_of(says: Floats, voices: Floats | float) -> Floats:
        return typicality(np.minimum(says / voices, 1), frequencies)

    frequencies, in_topic = corpus.frequencies[words], reference.word_says[words]
    everyday, name = _share_of_posts(frequencies), corpus.capitals[words] ** 2
    said = np.maximum(in_topic - 0.5, 0)  # one voice's word may be chance
    typical = typical_of(said, reference.voices + 2)
    in_language = reference.voices_by_language[corpus.languages[margin.rows]][post]
    # The topic's posts with this very clause show how it is used on the topic.
    beside = reference.says[margin.shared]
    said_beside = np.maximum(corpus.words.totals(margin.shared, beside)[words] - 0.3, 0)

    # A word that these posts share, and the topic lacks, marks another story: a name above all.
    voices_here = np.bincount(words, say[post])[words]
    here = np.maximum(voices_here - 1, 0) / (say.sum() + 2)
    marked = here / (here + 3 * everyday)
    enough = min(reference.voices, 500)
    there = said / (reference.voices + 2)
    strange = marked * np.maximum(np.log((here * enough + 1) / (there * enough + 1)), 0)
    expected = (here * min(beside.sum(), 300) + 1) / (in_topic + 1)
    strange_beside = marked * np.maximum(np.log(expected), 0)
    excess_of_word = np.bincount(words, (say * excess)[post])[words] / (voices_here + 2)

    features = {
        "most typical in its language": largest(typical_of(said, in_language + 10)),
        "strange beside": largest(strange_beside),
        "strange name": largest(strange_beside * name),
        "strange surge": largest(strange * excess_of_word) ** 0.5,
        "unknown names": np.sqrt(summed(name * (in_topic < 0.3))) * enough / (enough + FEW),
    }
    rarity = np.maximum(np.log(0.01 / everyday), 0)
    return {
        "typical": np.sqrt(summed(typical)),
        "typical on average": summed(typical) / (summed(rarity) + 5),
        "most typical": largest(typical),
        "most typical beside": largest(typical_of(said_beside, beside.sum() + 2)),
        "length": np.log(lengths + 1.0),
        **features,
        **{f"{name} in clause": (values @ say) / say.sum() for name, values in features.items()},
    }


def typicality(share: Floats, frequencies: Floats) -> Floats:
    """How much a word speaks for the topic, given the share of its voices that use the word."""
    return np.maximum(np.log(0.5 + 0.5 * share / _share_of_posts(frequencies)), 0)


def _share_of_posts(frequencies: Floats) -> Floats:
    return frequencies * WORDS_IN_A_POST + 2e-4  # social networks use rare words more than books do
