"""A first policy, from a seed: in memory for `run`, or as a commented file with a systemd unit."""

import json
import re
import sys
from importlib.resources import files
from pathlib import Path
from shlex import quote
from string import Template

from console.typed_policy import typed_policy
from knowledge.errors import InputError
from knowledge.policies.policy import Policy
from knowledge.query import kind_of

UNIT = "topictrack.service"
POLICY_FOLDER = "/etc/topictrack"
EXAMPLE_SEED = "#earthquake"
_HIDDEN_FROM_THE_UNIT = ("/home", "/root", "/tmp", "/var/tmp")
_POLICY = Template("""\
# One topic. Check it with `topictrack check`, and track it with `topictrack run`.
topic: $topic

# What marks the topic. Keep the quotes: without them, YAML reads a hashtag as a comment.
seeds: $seeds

# Secrets stay out of this file: each source reads its own from the variable named here.
sources:
  # Bluesky's firehose: free, with no account.
  ${jetstream}jetstream: true
  # A Mastodon server's hashtags: free, with no account.
  ${mastodon}mastodon: {url: $url}
  # Bluesky's search: free, with BLUESKY_APP_PASSWORD.
  # bluesky: {handle: your-name.bsky.social}
  # X: paid, with X_BEARER_TOKEN. The cap covers every topic and command.
  # x: {cap: {dollars: 50, per: month}}
  # VK: free within a quota, with VK_TOKEN.
  # vk: true

# The most that this topic may spend: `reads` or `dollars`, per `day` or `month`. With no
# `per` it is a total, such as `{dollars: 300}`, which is paced up to `end`.
# budget: {reads: 5000, per: day}

# By default, tracking starts up to a week back and never ends.
# start: 2030-03-01
# end: 2030-03-21

# Languages to keep; by default, all.
# languages: [en]

# Favour `precision` or `recall`, or keep them `balanced`.
# lean: balanced

# Clauses that stay in the query, and terms that never enter it.
# pinned: ['evacuation "old town" -drill']
# banned: ["#giveaway"]

# With `suggest`, new terms wait for your approval.
# new_terms: apply

# Erase posts that their authors have deleted, and every post after some days.
# purge: {every_days: 7}
# retention_days: 365

# Alerts go to the Apprise URLs in TOPICTRACK_ALERT_URLS, or to those in a file.
# alerts: {urls_file: alert-urls.txt}
""")


def policy_from(seeds: list[str], mastodon: str | None) -> Policy:
    """On that Mastodon server, or else on Jetstream. The topic is named after the first seed."""
    topic = "-".join(re.findall(r"[^\s#@/\\.:]+", seeds[0].lower()))[:100] or "topic"
    sources = {"mastodon": {"url": mastodon}} if mastodon else {"jetstream": True}
    settings = {"topic": topic, "seeds": seeds, "sources": sources}
    policy = typed_policy(settings, topic="--seed", seeds="--seed", sources="--mastodon")
    if mastodon and (words := [seed for seed in policy.seeds if kind_of(seed) != "hashtag"]):
        raise InputError(
            f"with no account, Mastodon finds only hashtags, and {words[0]!r} is not one: "
            "write it with its #, in quotes, as in --seed '#tag'"
        )
    return policy


def write_first_files(
    path: Path | None, seeds: list[str], mastodon: str | None, *, with_unit: bool
) -> str:
    """Returns what was written, and what to do next. It overwrites nothing."""
    policy = policy_from(seeds or [EXAMPLE_SEED], mastodon)
    topic = path.stem if path else policy.topic if seeds else "topic"
    path = path or Path(f"{topic}.yaml")
    contents = {path: _policy_text(policy, topic)}
    if with_unit:
        # Someone who asks only for the unit keeps the policy that they have.
        contents = ({} if path.exists() and not seeds else contents) | {
            path.with_name(UNIT): _unit_text()
        }
    if taken := [file for file in contents if file.exists()]:
        raise InputError(f"{taken[0]} exists already: move it away, or name another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, text in contents.items():
        file.write_text(text, encoding="utf-8")
    steps = [f"Wrote {' and '.join(map(str, contents))}."]
    if not seeds and path in contents:
        steps.append(f"Put your own seed in the place of {EXAMPLE_SEED}.")
    if path in contents and not mastodon:
        steps.append("It reads Bluesky. For X or another network, edit its `sources`.")
    steps += [
        "Then:",
        f"  topictrack check {quote(str(path))}",
        f"  topictrack run {quote(str(path))}",
    ]
    if with_unit:
        steps += [
            "Or, as a service:",
            f"  sudo install -D -m 644 -t {POLICY_FOLDER} {quote(str(path))}",
            f"  sudo install -m 644 {quote(str(path.with_name(UNIT)))} /etc/systemd/system",
            "  sudo systemctl enable --now topictrack",
        ]
    return "\n".join(steps)


def _policy_text(policy: Policy, topic: str) -> str:
    mastodon = policy.sources.mastodon
    return _POLICY.substitute(
        topic=json.dumps(topic, ensure_ascii=False),
        seeds=json.dumps(policy.seeds, ensure_ascii=False),
        jetstream="# " if mastodon else "",
        mastodon="" if mastodon else "# ",
        url=json.dumps(mastodon.url if mastodon else "https://mastodon.social"),
    )


def _unit_text() -> str:
    """The shipped unit, pointed at this installation."""
    command = Path(sys.argv[0]).resolve()
    needed = {Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]}
    hidden = [p for p in sorted(needed) if any(map(p.is_relative_to, _HIDDEN_FROM_THE_UNIT))]
    binds = "".join(f"BindReadOnlyPaths={_word(path)}\n" for path in hidden)
    shipped = files("config").joinpath(UNIT).read_text()
    return shipped.replace(
        "ExecStart=/usr/bin/env topictrack", f"{binds}ExecStart={_word(command)}"
    )


def _word(path: Path) -> str:
    """As one word of a unit file."""
    return json.dumps(str(path).replace("%", "%%"), ensure_ascii=False)
