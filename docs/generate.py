"""Writes the manual's reference tables from the code: `python -m docs.generate`.

Each page keeps its own prose. Only what stands between its two marks is replaced.
"""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic.fields import FieldInfo

from console.main import app
from knowledge.policies.policy import Policy
from knowledge.policies.section import Section
from knowledge.policies.sources import SourceSettings

DOCS = Path(__file__).parent
START, END = "<!-- Written by `make docs`, from the code. -->", "<!-- End of `make docs`. -->"
COMMON = 5  # commands that share an option


def policy_keys() -> Iterator[str]:
    """A table for each class of settings, under the names of all the sections that take it."""
    places = defaultdict(list)
    for place, section in _sections(Policy, ""):
        for owner in section.__mro__[: section.__mro__.index(Section)]:
            places[owner].append(f"`{place}`")
    for owner, names in places.items():
        if owner is SourceSettings:
            yield "### Every source, `kafka` and `spark.kafka`\n"
        elif owner is not Policy:
            yield f"### {', '.join(names)}\n"
        yield "| Key | Default | Meaning |\n|---|---|---|"
        for key, field in owner.model_fields.items():
            if key in inspect.get_annotations(owner):
                meaning = (field.description or "").removesuffix(" Required.")
                # A file's name supplies the topic, which the model requires.
                default = "" if (owner, key) == (Policy, "topic") else _default(field)
                yield f"| `{key}` | {default} | {meaning} |"
        yield ""


def _sections(kind: Any, place: str) -> Iterator[tuple[str, Any]]:
    if isinstance(kind, type) and issubclass(kind, Section):
        yield place, kind
        for key, field in kind.model_fields.items():
            yield from _sections(field.annotation, f"{place}.{key}".lstrip("."))
    for inner in get_args(kind):
        yield from _sections(inner, place)


def _default(field: FieldInfo) -> str:
    match field.default:
        case _ if field.is_required():
            return "required"
        case None | () | "" | Section():
            return ""
        case bool(switch):
            return f"`{str(switch).lower()}`"
        case tuple(items):
            return f"`[{', '.join(map(str, items))}]`"
    return f"`{field.default}`"


def commands() -> Iterator[str]:
    """Each command with its arguments. Those that many share are explained once."""
    group: Any = typer.main.get_command(app)
    taken = {name: _arguments(command) for name, command in group.commands.items()}
    uses = Counter(argument for arguments in taken.values() for argument in arguments)
    common = [argument for argument, count in uses.items() if count >= COMMON]
    yield "## Common options\n"
    yield from (f"- `{usage}`: {meaning}" for usage, meaning in common)
    for name, arguments in taken.items():
        shared = ", ".join(f"`{each[0].split()[0]}`" for each in arguments if each in common)
        summary = " ".join(group.commands[name].help.split())
        yield f"\n## {name}\n\n{summary}" + (f" Takes {shared}." if shared else "")
        if own := [each for each in arguments if each not in common]:
            yield "".join(f"\n- `{usage}`: {meaning}" for usage, meaning in own)
    yield ""


def _arguments(command: Any) -> list[tuple[str, str]]:
    """How each is written, and what `--help` says of it."""
    arguments = []
    for parameter in command.params:
        usage, meaning = parameter.get_help_record(typer.Context(command))
        if parameter.param_type_name == "argument":
            usage = (parameter.metavar or parameter.name).upper().rstrip(".")
            usage += "..." * (parameter.nargs < 0)
        usage = re.sub(r"<(?:list\[)?(\w+)(?:\]| range)?>", lambda kind: kind[1].upper(), usage)
        meaning = re.sub(r"default: \((.*?)\)", r"default: \1", meaning)
        meaning = re.sub(r"([\d.]+)<=x<=", r"\1 to ", meaning).replace("x>=", "at least ")
        arguments.append((usage, re.sub(r"\s+\[([^][]*)\]$", r" (\1)", meaning)))
    return arguments


def current_pages() -> dict[Path, str]:
    """Each generated page, as the code says it should be."""
    pages = {}
    for name, lines in {"policy.md": policy_keys(), "commands.md": commands()}.items():
        before, rest = (DOCS / name).read_text(encoding="utf-8").split(START)
        pages[DOCS / name] = "\n".join([before + START, "", *lines, END + rest.split(END)[1]])
    return pages


if __name__ == "__main__":
    for path, text in current_pages().items():
        path.write_text(text, encoding="utf-8")
