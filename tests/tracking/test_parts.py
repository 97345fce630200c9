"""Text, queries, spans, the replay source and the classifiers, each on its own."""

import random

import numpy as np
import pytest
from scipy.sparse import csr_array

from knowledge import times
from knowledge.language.corpus import CorpusBuilder
from knowledge.language.lexicon import Lexicon
from knowledge.language.text import tokens
from knowledge.query import Clause, Query, Searchable, term_from
from knowledge.records import Post
from knowledge.times import DAY, Span
from managed.classifiers import CLASSIFIERS
from managed.sources.replay import ReplaySource


def post(text, number=0, at=0, author="a"):
    return Post("test", str(number), at, author, text)


@pytest.mark.parametrize(
    ("typed", "text", "matches"),
    [
        ("#Café", "au #CAFE", True),
        ("cafe", "au #Cafe\u0301!", True),
        ("#cafe", "au cafe", False),
        ("flood", "flooding", False),
        ("flood", "see https://example.org/flood", False),
        ("desk", "@desk", False),
        ("#भूकंप", "दिल्ली में #भूकंप आया", True),
        ("#भूक", "दिल्ली में #भूकंप आया", False),
        ("#آتش\u200cسوزی", "خبر #آتش\u200cسوزی", True),
        ("#آتش", "خبر #آتش\u200cسوزی", False),
        ("мой", "МОЙ дом", True),
        ("мои", "мой дом", False),
        ("地震", "東京で地震がありました", True),
        ("น้ำท่วม", "น้ำท่วมกรุงเทพ", True),
        ("ＮＥＷＳ", "news", True),
        ("❤️", "we ❤ you", True),
        ("city centre", "the #City, centre", True),
        ("city centre", "centre of the city", False),
        ("amp", "this &amp; that", False),
    ],
)
def test_a_term_matches_whole_tokens_in_any_script(typed, text, matches):
    source = ReplaySource([post(text)], lambda: 1)
    found = source.search(Query((Clause((term_from(typed),)),)), Span(0, 1), 10).posts
    assert bool(found) == Searchable(post(text)).has(term_from(typed)) == matches


def test_a_clause_survives_being_stored_as_text():
    chance = random.Random(0)
    letters = "abÉßİıΣςй地震でน้ำ#@_ -\"'1½ﬁ\u200d\u0301❤👍🏽"
    for _ in range(2_000):
        for term in tokens("".join(chance.choices(letters, k=8))):
            assert Clause.parse(str(Clause((term,)))) == Clause((term,))


def test_a_repost_cut_short_is_the_same_voice_and_adds_no_fragment():
    whole = "the river has burst its banks near the old mill and the bridge #cityflood"
    builder = CorpusBuilder()
    builder.add([(1, post(whole), ()), (2, post(f"RT @desk: {whole[:-3]}…"), ())])
    assert len(set(builder.corpus.voices)) == 1
    assert "#cityfl" not in builder.corpus.values.columns


def test_hashtags_split_into_words_in_the_topics_languages():
    assert Lexicon().split("savetheriver") == ("save", "the", "river")
    spanish = Lexicon.of({"que": 30, "los": 20, "por": 20, "hay": 5, "muy": 5, "pero": 9})
    assert spanish.split("fuerzapueblo") == ("fuerza", "pueblo")


def test_spans_behave_as_sets_of_moments():
    chance = random.Random(0)
    for _ in range(200):
        spans = [Span(*sorted(chance.sample(range(40), 2))) for _ in range(chance.randrange(6))]
        inside = {moment for span in spans for moment in range(*span)}
        rest = times.without(Span(5, 30), times.union(spans))
        assert [moment for span in rest for moment in range(*span)] == sorted(
            {*range(5, 30)} - inside
        )


def test_replay_answers_as_a_plain_scan_would():
    chance = random.Random(0)
    words = ["ab", "abc", "#ab", "cd", "@cd", "ef", "gh"]
    posts = [
        post(
            " ".join(chance.choices(words, k=4)), n, chance.randrange(12) * DAY, chance.choice("xy")
        )
        for n in range(400)
    ]
    now = 9 * DAY
    source = ReplaySource(posts, lambda: now)
    terms = [*words, "ab cd", "from:x"]
    for _ in range(60):
        clauses = [Clause(tuple(chance.sample(terms, 2)), (chance.choice(terms),)) for _ in "ab"]
        query = Query(tuple(clauses), tuple(chance.sample(terms, chance.randrange(2))))
        window, found, token = Span(0, chance.randrange(13) * DAY), [], None
        while (page := source.search(query, window, 10, token)).next_token:
            found, token = [*found, *page.posts], page.next_token
        found += page.posts
        visible = [
            p for p in posts if now - 7 * DAY <= p.created_at <= now and p.created_at < window.end
        ]
        assert sorted(p.id for p in found) == sorted(
            p.id for p in visible if query.matches(Searchable(p))
        )
        assert found == sorted(found, key=lambda p: -p.created_at)
        assert sum(source.count(query, window).values()) == len(found)


@pytest.mark.parametrize("kind", CLASSIFIERS.values())
def test_every_classifier_learns_repeats_itself_and_takes_empty_posts(kind):
    chance = np.random.default_rng(0)
    relevant = chance.random(600) < 0.8
    own_words = (np.arange(60) < 30) == relevant[:, None]
    posts = csr_array((chance.random((600, 60)) < np.where(own_words, 0.25, 0.04)) * 1.0)
    first, second = (kind(posts[:400], relevant[:400], np.ones(400)) for _ in range(2))
    assert np.mean((first.score(posts[400:]) > 0) == relevant[400:]) > 0.9
    assert np.array_equal(first.score(posts), second.score(posts))
    assert np.isfinite(first.score(csr_array((2, 60)))).all()


def corpus_of(*texts):
    builder = CorpusBuilder()
    builder.add([(number, post(text), ()) for number, text in enumerate(texts)])
    return builder.corpus


def test_capitals_inside_sentences_tell_names_from_words():
    corpus = corpus_of(
        *["Water rises in Évora as the river breaks", "The Water Is Rising In The River"] * 3,
        "more water on the way to Évora, and на реке в Омске",
    )
    evora, omsk, water, river = corpus.capitals[
        corpus.columns_of(["evora", "омске", "water", "river"])
    ]
    assert min(evora, omsk) > 0.6
    assert max(water, river) < 0.2


def test_each_post_has_the_language_that_fits_it():
    corpus = corpus_of(
        *["hay muy pocos que los ayudan pero por fin", "the help is finally here"] * 9
    )
    assert [corpus.lexicon.languages[place] for place in corpus.languages[:2]] == ["es", "en"]


def test_a_word_cut_at_its_apostrophe_is_an_everyday_word():
    assert Lexicon().frequency(tokens("don't")[0]) > 1e-3


def test_totals_agree_with_slicing_the_matrix():
    chance = random.Random(0)
    words = corpus_of(*(" ".join(chance.sample("abcdefgh", n % 5)) for n in range(40))).words
    for size in (0, 1, 7, 40):
        rows, weights = np.array(chance.sample(range(40), size), int), np.arange(size) + 0.5
        assert np.allclose(words.totals(rows, weights), words.matrix[rows].T @ weights)


@pytest.mark.parametrize("seed", range(5))
def test_hashtags_are_cut_by_the_latest_languages(seed):
    chance = random.Random(seed)
    openings = ["the and of with", "que los para una", "und der nicht ist"]
    tags = ["#haiyan", "#fuerzamexico", "#hochwasserhilfe"]
    builder, texts, lexicons = CorpusBuilder(), [], set()
    for size, opening in zip((5, 30, 300), chance.sample(openings, 3), strict=True):
        batch = [f"{opening} {chance.choice(tags)}" for _ in range(size)]
        columns = dict(builder.corpus.words.columns)
        builder.add([(len(texts) + n, post(text), ()) for n, text in enumerate(batch)])
        texts += batch
        words, lexicon = builder.corpus.words, builder.corpus.lexicon
        lexicons.add(lexicon)
        assert columns.items() <= words.columns.items()
        for row, text in enumerate(texts):
            held = {words.names[column] for column in words.matrix[[row]].indices}
            assert held == set(lexicon.spelt_out(tokens(text)))
    assert len(lexicons) > 1
