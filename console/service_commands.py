"""The commands that set a topic up, check it, and track it live."""

import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from console.computing import prepare_to_compute
from console.options import DEFAULT_STORE, StoreOption
from knowledge.errors import InputError
from knowledge.store.location import store_of

POLICIES = "Policy files, or folders of them."
Seeds = Annotated[
    list[str] | None, typer.Option("--seed", help="A hashtag, word or phrase. May be repeated.")
]
Mastodon = Annotated[
    str | None,
    typer.Option(metavar="URL", help="A Mastodon server, whose hashtags need no account."),
]


def run(
    policies: Annotated[list[Path] | None, typer.Argument(help=POLICIES)] = None,
    seeds: Seeds = None,
    mastodon: Mastodon = None,
    store: StoreOption = DEFAULT_STORE,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT", help="Serve Prometheus metrics; on loopback by default."
        ),
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log every phase.")] = False,
) -> None:
    """Track topics on live networks until stopped: from policies, or --seed and --mastodon."""
    if policies and (seeds or mastodon):
        raise InputError("give either policy files, or --seed with --mastodon")
    if not policies and not (seeds and mastodon):
        raise InputError(
            "give a policy file, which `topictrack init` writes, or start with none: "
            "--seed '#tag' --mastodon mastodon.social"
        )
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload must not kill a daemon that is starting
    prepare_to_compute()
    from console import logs
    from console.starting import policy_from
    from knowledge.policies.file import load_policies

    load = (
        partial(load_policies, policies) if policies else [policy_from(seeds or [], mastodon)].copy
    )
    location = store_of(load(), store)  # a mistake is told before the slow imports
    logs.configure(verbose=verbose)
    if sys.stderr.isatty():
        hint = "In another terminal, try `topictrack status` or `topictrack review`."
        print(f"Tracking into {location} until you press Ctrl-C. {hint}", file=sys.stderr)
    import daemon

    daemon.serve(load, store, metrics)


def init(
    policy: Annotated[
        Path | None,
        typer.Argument(dir_okay=False, help="The file to write. By default, named after the seed."),
    ] = None,
    seeds: Seeds = None,
    mastodon: Mastodon = None,
    unit: Annotated[
        bool, typer.Option("--unit", help="Also write a systemd unit, beside the policy.")
    ] = False,
) -> None:
    """Write a commented policy to start from, and if asked a systemd unit."""
    from console.starting import write_first_files

    print(write_first_files(policy, seeds or [], mastodon, with_unit=unit))


def check(
    policies: Annotated[list[Path], typer.Argument(help=POLICIES)],
    store: StoreOption = DEFAULT_STORE,
    preview: Annotated[
        bool, typer.Option(help="Estimate volume and cost, which itself costs a little on X.")
    ] = True,
) -> None:
    """Validate policies, store and credentials, and preview each topic's volume and cost."""
    from console.checking import check_all
    from knowledge.policies.file import load_policies

    if not check_all(load_policies(policies), store, preview=preview):
        raise typer.Exit(1)
