"""A simulated stream for the demo and the tests. No post in it is real.

A river floods an invented town. The talk drifts from the storm to the rescue to the inquiry, and
only a fifth of it has the hashtag. Days later another town floods, and all the while people chat.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import wordfreq

from knowledge.records import Post
from knowledge.times import DAY, HOUR

SEED = "#marlowickflood"
FIRST = 1_780_272_000  # 2026-06-01
ONSET = FIRST + 2 * DAY + 9 * HOUR
START = ONSET + 2 * HOUR  # when someone notices the hashtag
LAST = FIRST + 9 * DAY
FLOOD_WORDS = "flood flooding water river rain homes roads closed evacuated rescue damage"


@dataclass(frozen=True)
class Story:
    onset: float
    tag: str
    names: str  # what marks it out at all times
    phases: tuple[str, ...]  # its own words, for a day and a half each


TOPIC = Story(
    ONSET,
    SEED,
    "marlowick marlowick marlowick ellerbeck",
    (
        "sandbags levee sirens downpour #ellerbeckrising",
        "shelters dinghies volunteers blankets #marlowickstrong",
        "inquiry floodgates negligence insurers #floodgateinquiry",
    ),
)
LOOK_ALIKE = Story(
    ONSET + 3 * DAY,
    "#tarnavalefloods",
    "tarnavale tarnavale tarnavale quillon",
    ("monsoon mudslide plantations ferry #pray4tarnavale",),
)


@dataclass(frozen=True)
class Simulation:
    posts: list[Post]
    on_topic: frozenset[str]  # ids, for scoring afterwards: the tracker is never given them


def simulate(topic_posts: int = 1_500, other_posts: int = 30_000, seed: int = 0) -> Simulation:
    chance = random.Random(seed)
    words = [word for word in wordfreq.top_n_list("en", 6_000, "small") if word.isalpha()]
    weights = list(accumulate(1 / (rank + 3) for rank in range(len(words))))

    def chatter(fewest: int, most: int) -> list[str]:
        return chance.choices(words, cum_weights=weights, k=chance.randint(fewest, most))

    def tell(story: Story, count: int) -> Iterator[tuple[float, str]]:
        told: list[str] = []
        ages = (HOUR + chance.lognormvariate(math.log(DAY), 1) for _ in range(count))
        for age in sorted(age - HOUR for age in ages if story.onset + age < LAST):
            phase = story.phases[min(int(age / (1.5 * DAY)), len(story.phases) - 1)]
            said = [*chatter(4, 9), *chance.sample(FLOOD_WORDS.split(), chance.randint(1, 3))]
            said += chance.sample(phase.split(), chance.randint(1, 2))
            said += [chance.choice(story.names.split())] * (chance.random() < 0.7)
            chance.shuffle(said)
            told.append(" ".join(said + [story.tag] * (chance.random() < 0.2)))
            is_repost = chance.random() < 0.15
            copied = f"RT @user{chance.randrange(900)}: {chance.choice(told[-40:])}"
            yield story.onset + age, copied if is_repost else told[-1]

    def idle() -> Iterator[tuple[float, str]]:
        for _ in range(other_posts):
            said = chatter(6, 16) + [chance.choice(FLOOD_WORDS.split())] * (chance.random() < 0.02)
            yield chance.uniform(FIRST, LAST), " ".join(said)

    mixed = [(*post, True) for post in tell(TOPIC, topic_posts)]
    mixed += [(*post, False) for post in (*tell(LOOK_ALIKE, topic_posts // 2), *idle())]
    mixed.sort()
    posts = [
        Post("simulated", str(number), at // 1, str(chance.randrange(other_posts)), text)
        for number, (at, text, _) in enumerate(mixed, 1)
    ]
    on_topic = (post.id for post, (_, _, is_on) in zip(posts, mixed, strict=True) if is_on)
    return Simulation(posts, frozenset(on_topic))
