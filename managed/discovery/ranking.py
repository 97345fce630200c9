"""The hashtags, words and phrases that mark each sub-story, and the topic as a whole."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise, zip_longest

from gensim.models.phrases import Phrases

from knowledge.language.lexicon import WORDS_IN_A_POST, Lexicon
from knowledge.store.stories import FEWEST_VOICES
from managed.discovery.lemmas import STOP, Lemmatised

COHESION = 0.4  # the normalised mutual information at which two neighbours are a phrase
LONGEST_PHRASE = 4  # words
EVERYDAY = 3e-4  # a word that is commoner in general use is no keyword by itself
LEAST_LIFT = 100  # over general use, for a word to be worth a search
STORY_KEYWORDS, WHOLE_KEYWORDS, TOPIC_KEYWORDS = 10, 20, 60
NEEDLESS = 0.7  # of a term's voices: a keyword that overlaps it in as many makes it needless

Terms = dict[str, str]  # a voice's hashtags, lemmas and phrases of lemmas, each as it is spelt
Ranked = list[tuple[str, int]]  # terms, best first, each with its voices


def terms_of(voices: Sequence[Lemmatised], lexicon: Lexicon) -> list[Terms]:
    found = [
        {
            lemma: word
            for lemma, word in voice.content.items()
            if lexicon.frequency(lemma) < EVERYDAY and not word.isdigit()
        }
        | {tag: tag for tag in voice.hashtags}
        for voice in voices
    ]
    runs = [(row, *run) for row, voice in enumerate(voices) for run in voice.runs if run[0][1:]]
    sentences = [lemmas for _, lemmas, _ in runs]
    for _ in range(2):  # the second pass joins pairs into longer phrases
        model = Phrases(
            sentences,
            min_count=FEWEST_VOICES,
            threshold=COHESION,
            scoring="npmi",
            delimiter=" ",
            connector_words=frozenset({STOP}),
        )
        sentences = [[unit for unit, _ in model.analyze_sentence(one)] for one in sentences]
        for (row, _, words), units in zip(runs, sentences, strict=True):
            if len(units) < len(words):
                found[row].update(_phrases(units, words))
    return found


def keywords(members: Sequence[Terms], overall: Counter[str], most: int) -> Ranked:
    """The terms that many members have and few others do, as mostly spelt, with their voices."""
    counts = Counter(chain.from_iterable(members))

    def merit(term: str) -> tuple[float, str]:
        is_word = term[0] != "#" and " " not in term
        return -(counts[term] ** 2) / overall[term] * (0.7 if is_word else 1), term

    chosen: list[str] = []
    for term in sorted((t for t, count in counts.items() if count >= FEWEST_VOICES), key=merit):
        words = set(term.removeprefix("#").split()) - {STOP}
        if not any(
            counts[other] >= NEEDLESS * counts[term] and words <= {*other.removeprefix("#").split()}
            for other in chosen
        ):
            chosen.append(term)
        if len(chosen) == most:
            break
    return [(_spelling(term, members), counts[term]) for term in chosen]


def of_topic(
    whole: Ranked, by_story: Iterable[Ranked], voices: Sequence[list[str]], lexicon: Lexicon
) -> list[tuple[str, float]]:
    """The topic's own keywords and the best of every story, by the share of voices that have them.

    A voice has a term if a search for that spelling would find it.
    """
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_story)))
    tagged = [f" {' '.join(tokens)} " for tokens in voices]
    plain = [line.replace(" #", " ") for line in tagged]
    counts: Counter[str] = Counter()
    for term in dict.fromkeys(term for term, _ in (*whole, *in_turn)):
        wanted = f" {term} "
        count = len([line for line in (tagged if term[0] == "#" else plain) if wanted in line])
        usual = lexicon.frequency(term) * WORDS_IN_A_POST * len(voices)
        if count >= max(FEWEST_VOICES, LEAST_LIFT * usual):
            counts[term] = count
        if len(counts) == TOPIC_KEYWORDS:
            break
    return [(term, count / len(voices)) for term, count in counts.most_common()]


def _phrases(units: list[str], words: list[str]) -> Iterable[tuple[str, str]]:
    ends = accumulate((unit.count(" ") + 1 for unit in units), initial=0)
    for unit, (start, end) in zip(units, pairwise(ends), strict=True):
        if 1 < end - start <= LONGEST_PHRASE and not unit.replace(" ", "").isdigit():
            yield unit, " ".join(words[start:end])


def _spelling(term: str, members: Sequence[Terms]) -> str:
    return Counter(terms[term] for terms in members if term in terms).most_common(1)[0][0]
