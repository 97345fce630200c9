"""The commands that run the loop on a recorded or a simulated stream."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from console.computing import prepare_to_compute
from knowledge.errors import InputError

SMALLEST_BUDGET = 10  # one page


class Strategy(StrEnum):
    AUTONOMIC = "autonomic"
    SEED_ONLY = "seed-only"
    EVERY_HASHTAG = "every-hashtag"
    FREQUENT_TERMS = "frequent-terms"


class Like(StrEnum):
    X = "x"
    BLUESKY = "bluesky"
    MASTODON = "mastodon"
    MASTODON_TAGS = "mastodon-tags"
    VK = "vk"


def replay(
    stream: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="JSON, JSONL or CSV, gzipped or not."),
    ],
    seed: Annotated[
        list[str] | None, typer.Option(help="A hashtag, word or phrase. May be repeated.")
    ] = None,
    budget: Annotated[int | None, typer.Option(help="The most reads to spend.")] = None,
    start: Annotated[
        str | None, typer.Option(help="When the clock starts. By default, at the first post.")
    ] = None,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The folder for results. Name it again to resume.")
    ] = Path("topictrack-replay"),
    example: Annotated[
        list[str] | None, typer.Option(help="The text of a post on the topic. May be repeated.")
    ] = None,
    policy: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A policy file. Other options outrank it."),
    ] = None,
    strategy: Annotated[
        Strategy | None, typer.Option(case_sensitive=False, help="Ours, or a baseline.")
    ] = None,
    like: Annotated[
        Like | None, typer.Option(case_sensitive=False, help="Search only as this network can.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log every phase.")] = False,
) -> None:
    """Follow a topic through a recorded stream, searching and paying as on a network."""
    prepare_to_compute()

    from console import logs
    from console.replay import replay
    from console.typed_policy import typed_policy
    from knowledge.dates import parse_moment
    from knowledge.policies.file import load_policy
    from knowledge.policies.policy import Budget

    if not seed and not policy:
        raise InputError("give a --seed, in quotes so that the shell keeps its #: --seed '#tag'")
    if budget is not None and budget < SMALLEST_BUDGET:
        raise InputError(f"a budget of {budget} is too small to start: a page costs up to 10 reads")
    given = {"seeds": seed, "examples": example, "strategy": strategy and strategy.value}
    settings: dict[str, object] = dict(load_policy(policy)) if policy else {"topic": "replay"}
    settings |= {name: value for name, value in given.items() if value}
    if budget:
        settings["budget"] = Budget(reads=budget)
    rules = typed_policy(settings)
    if rules.budget and rules.budget.dollars is not None:
        raise InputError("a replay counts reads, not dollars: give a --budget in reads")
    logs.configure(verbose=verbose)
    began = parse_moment(start) if start else None
    print(replay(stream, rules, began, like and like.value, out))


def demo(
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Keep the store in this folder.")
    ] = None,
) -> None:
    """Watch the tracker follow a simulated topic. It needs no network and no account."""
    prepare_to_compute()
    from console.demo import demo

    demo(out)
