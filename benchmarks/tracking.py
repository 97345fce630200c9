"""How much of a topic a budget finds: against the baselines, and in harder conditions.

python -m benchmarks.tracking [PART ...]
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from autonomic.loop import Loop
from autonomic.strategies import STRATEGIES
from benchmarks.scenarios import Figures, Scenario, each, measure, print_means, scenarios, track
from console.exports import Selection, records
from knowledge.query import Searchable
from knowledge.times import DAY, iso
from managed.archives import read_posts


def run(scenario: Scenario, **options: Any) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        loop = track(scenario, Path(folder), **options)
        volumes = volume_errors(loop, scenario) if options.get("tight") else {}
        return measure(loop, scenario) | volumes


def volume_errors(loop: Loop, scenario: Scenario) -> Figures:
    """How far the delivered posts' daily volumes lie from the true ones, as a share of the total:
    for the whole topic, and for the part of it that the final query matches.
    """
    wanted = set(scenario.truth["on_topic"])
    topic = [post for post in read_posts(scenario.stream, print, False) if post.id in wanted]
    query = [record.clause for record in loop.track.clauses.values() if record.is_active]
    reached = [p for p in map(Searchable, topic) if any(clause.matches(p) for clause in query)]
    plain: Counter[str] = Counter()
    weighted: Counter[str] = Counter()
    with loop.track.database.read() as connection:
        for record in records(connection, Selection(loop.track.policy.topic)):
            plain[record["created_at"][:10]] += 1
            weighted[record["created_at"][:10]] += record["weight"] or 1

    def error(found: Counter[str], times: list[float]) -> float:
        true = Counter(iso(time)[:10] for time in times)
        return sum(abs(found[day] - true[day]) for day in found | true) / len(times)

    return {
        "unweighted error": error(plain, [post.created_at for post in topic]),
        "weighted error": error(weighted, [post.created_at for post in topic]),
        "weighted error in reach": error(weighted, [p.post.created_at for p in reached]),
    }


def strategies() -> None:
    for name in STRATEGIES:
        print_means(name, each(partial(run, strategy=name), scenarios("yardstick")))


def tight() -> None:
    print_means("tight budget", each(partial(run, tight=True), scenarios("yardstick")))


def late() -> None:
    crises = [s for s in scenarios("yardstick") if s.truth["family"] == "crisis"]
    print_means("crises, on time", each(run, crises))
    print_means("crises, two days late", each(partial(run, late=2 * DAY), crises))


def networks() -> None:
    for name in ("bluesky", "mastodon", "mastodon-tags"):
        print_means(f"like {name}", each(partial(run, like=name), scenarios("yardstick")))


def by_scenario(set_name: str) -> None:
    results = each(run, scenarios(set_name))
    for name, figures in results.items():
        print_means(f"  {name}", {name: figures})
    print_means(f"the {set_name} set", results)


PARTS: dict[str, Callable[[], None]] = {
    **{part.__name__: part for part in (strategies, tight, late, networks)},
    **{name: partial(by_scenario, name) for name in ("yardstick", "unseen", "rare", "fitting")},
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
