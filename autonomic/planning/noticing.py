"""What the operator should hear of: an attack, a topic that dies or revives, an overlap with
another topic, and a rival story that is rising.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from autonomic.analyze import Analysis
from autonomic.observation import Observation
from knowledge.plurals import counted
from knowledge.query import kind_of
from knowledge.records import Entry
from knowledge.store.tracks import Memory
from knowledge.times import DAY

NOTABLE_OVERLAP = 0.3
RIVAL_VOICES = 10
MOST_TOLD = 200


def notice(seen: Observation, analysis: Analysis) -> tuple[list[Entry], Memory]:
    memory = seen.memory
    news = [
        *_attack(seen, analysis),
        *_model(analysis),
        *_overlaps(seen),
        *_rival_stories(seen, analysis),
    ]
    untold = {key: entry for key, entry in news if key not in memory.told}
    entries = list(untold.values())
    dormant = _is_dormant(seen, analysis)
    if dormant and not memory.dormant:
        entries.append(Entry("topic died down", "two days with next to no posts: polling rarely"))
    elif memory.dormant and not dormant:
        entries.append(Entry("topic revived", "posts are coming again: polling as usual"))
    return entries, replace(memory, dormant=dormant, told=(*memory.told, *untold)[-MOST_TOLD:])


def _is_dormant(seen: Observation, analysis: Analysis) -> bool:
    topic = analysis.survey.reference.topic
    lately, before = topic[-48:].sum(), topic[:-48].sum()
    if seen.memory.dormant:
        return bool(lately < 6)
    is_read = all(found.margin.read[-48:].min() > 0.99 for found in analysis.survey.adopted[:1])
    return bool(is_read and lately < 2 and before > 20)


def _attack(seen: Observation, analysis: Analysis) -> Iterator[tuple[str, Entry]]:
    held = int(np.sum(analysis.threats.reasons > 0))
    if held:  # told again each time that it doubles
        reason = f"{counted(held, 'post')} on the seed, and not about the topic, kept apart"
        yield f"attack {held.bit_length()}", Entry("quarantined", reason, details={"posts": held})


def _model(analysis: Analysis) -> Iterator[tuple[str, Entry]]:
    if analysis.opinions.rolled_back:
        reason = "trained anew, they sided with the evidence less often: the earlier ones stay"
        yield f"model {analysis.opinions.trained_on}", Entry("rolled back", reason, "classifiers")


def _overlaps(seen: Observation) -> Iterator[tuple[str, Entry]]:
    for topic, share in seen.other_topics.items():
        if share >= NOTABLE_OVERLAP:
            reason = f"{share:.0%} of this topic's latest posts belong to {topic} too"
            yield f"overlap {topic}", Entry("overlap", reason, topic, {"share": round(share, 2)})


def _rival_stories(seen: Observation, analysis: Analysis) -> Iterator[tuple[str, Entry]]:
    """A rare value that many doubtful posts have come to share, and that no clause asked for.

    They need not all be rejected: the operator most needs to hear of a story that is half believed.
    """
    corpus = seen.corpus
    recent = corpus.times > seen.reach.end - 2 * max(DAY, seen.can.poll_waits[1])
    says = corpus.say * recent * (analysis.threats.reasons == 0)
    doubts = says * (1 - analysis.scores)
    if doubts.sum() < RIVAL_VOICES:
        return
    uses = corpus.values.matrix.T
    lately, doubted = uses @ says, uses @ doubts
    is_new = lately > 4 * (uses @ corpus.say - lately)
    rising = np.flatnonzero(is_new & (doubted >= np.maximum(RIVAL_VOICES, lately / 2)))
    asked = {term for r in seen.clauses.values() if r.covered for term in r.clause.terms}
    for column in rising[np.argsort(-lately[rising], kind="stable")]:
        value = corpus.values.names[column]
        is_rare = corpus.everyday_share([value]) < 2e-4
        if kind_of(value) in ("hashtag", "word") and is_rare and value not in asked:
            reason = f"{lately[column]:.0f} voices lately, and few before: it could be a new topic"
            details = {"voices": round(lately[column])}
            yield f"rival {value.removeprefix('#')}", Entry("rival story", reason, value, details)
            return
