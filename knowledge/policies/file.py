"""Policies from YAML files, with errors that name the file, the line, the key and the fix.

YAML only gives the structure here. Every value stays text until the model says what it is, so
`no` can be a language and `007` a seed.
"""

import difflib
import re
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from knowledge.errors import InputError
from knowledge.policies.policy import Policy
from knowledge.policies.sources import Sources

MAX_CHARACTERS = 250_000
MAX_DEPTH = 20
SUFFIXES = (".yaml", ".yml")
_TERM_LISTS = ("seeds", "pinned", "banned")
_KEY = re.compile(r"^[ \t]*([\w-]+)[ \t]*:", re.MULTILINE)
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value


def load_policy(path: Path) -> Policy:
    return _PolicyFile(path).policy()


def load_policies(paths: Iterable[Path]) -> list[Policy]:
    """The policies in some files, and in the YAML files of some folders."""
    files: dict[Path, Path] = {}
    for path in paths:
        for file in _files_in(path) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    policies, origins = [], dict[str, Path]()
    for file in files.values():
        policy = load_policy(file)
        if (first := origins.setdefault(policy.topic, file)) != file:
            raise InputError(
                f"{first} and {file} both define the topic {policy.topic!r}: "
                "give one of them another `topic`"
            )
        policies.append(policy)
    return policies


def _files_in(folder: Path) -> list[Path]:
    # Editors keep their lock files and copies under names that start with a dot.
    files = [f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != "."]
    if not files:
        raise InputError(f"{folder} holds no policy: add a .yaml file for each topic")
    return sorted(files)


class _Composer(yaml.SafeLoader):
    """Notes where comments start, and refuses what a policy never needs and a bomb does."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.gaps: list[tuple[int, int]] = []
        self.depth = 0

    def scan_to_next_token(self) -> None:
        start = self.index
        super().scan_to_next_token()
        self.gaps.append((start, self.index))

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if event.anchor or event.tag:
            raise _Unwanted(
                problem="a value cannot start with &, * or !: write it out, or put it in quotes",
                problem_mark=event.start_mark,
            )
        if self.depth == MAX_DEPTH:
            raise _Unwanted(
                problem=f"it nests deeper than {MAX_DEPTH} levels", problem_mark=event.start_mark
            )
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Unwanted(yaml.MarkedYAMLError):
    """Valid YAML that a policy may not use."""


class _PolicyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Place, int] = {(): 1}
        try:
            with path.open(encoding="utf-8-sig") as file:
                # Text pasted from a web page is often indented with no-break spaces.
                self.text = file.read(MAX_CHARACTERS + 1).replace("\xa0", " ")
        except UnicodeError as fault:
            raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from fault
        except OSError as fault:
            raise InputError(f"{path} cannot be read: {fault.strerror}") from fault
        if len(self.text) > MAX_CHARACTERS:
            raise InputError(f"{path} is too long for a policy: over {MAX_CHARACTERS:,} characters")
        self.text = re.sub(r"(?m)(?<![ \t])[ \t]+$", "", self.text)  # YAML trips on a last tab
        self.keys = list(_KEY.finditer(self.text))

    def policy(self) -> Policy:
        root = self._compose()
        if not isinstance(root, yaml.MappingNode):
            raise self._refusal((), 'a policy is a set of keys, starting with `seeds: ["#tag"]`')
        given = self._section(root, Policy, ())
        try:
            policy = Policy.model_validate({"topic": self.path.stem, **given})
        except ValidationError as faults:
            fault = faults.errors()[0]
            fix = {
                "missing": "it is required: add it",
                "too_short": "it is empty: give at least one",
                "value_error": fault["msg"].removeprefix("Value error, "),
            }.get(fault["type"], fault["msg"].replace("Input", "it"))
            raise self._refusal(fault["loc"], fix) from None
        # Not a rule of the model, because a replay's source declares its own end.
        if policy.budget and policy.budget.per == "total" and not policy.end:
            raise self._refusal(
                ("budget",), "a total is paced up to a date: add `end`, or `per: day` or `month`"
            )
        return policy

    def _compose(self) -> yaml.Node | None:
        try:
            composer = _Composer(self.text)
        except yaml.reader.ReaderError as fault:
            raise self._refusal_at(fault.position, "remove the control character") from None
        try:
            root = composer.get_single_node()
        except yaml.MarkedYAMLError as fault:
            self._refuse_lost_hashtags(composer.gaps)  # a likely cause, and the more helpful one
            raise self._syntax_refusal(fault) from None
        self._refuse_lost_hashtags(composer.gaps)
        return root

    def _refuse_lost_hashtags(self, gaps: list[tuple[int, int]]) -> None:
        comment = re.compile(r"(#\w*).*")
        for start, end in gaps:
            for found in comment.finditer(self.text, start, end):
                if found[1] != "#" and self._is_meant_as_hashtag(found):
                    raise self._refusal_at(
                        found.start(),
                        f'YAML reads {found[1]} as a comment: write "{found[1]}" in quotes '
                        "(or, for a comment, put a space after the #)",
                    )

    def _is_meant_as_hashtag(self, comment: re.Match[str]) -> bool:
        before = self.text[self.text.rfind("\n", 0, comment.start()) + 1 : comment.start()]
        key = self._key_at(comment.start())
        if before.strip():
            return key in _TERM_LISTS or (key in ("topic", "examples") and before[-2:-1] in ":-")
        only_hashtags = re.fullmatch(r"(#\w+\b[\s,\]]*)+", comment[0])
        return bool(before and only_hashtags and key in _TERM_LISTS)

    def _syntax_refusal(self, fault: yaml.MarkedYAMLError) -> InputError:
        problem, context, mark = fault.problem or "", fault.context or "", fault.problem_mark
        if isinstance(fault, _Unwanted):
            fix = problem
        elif "'\\t'" in problem:
            fix = "YAML allows no tabs here: use spaces"
        elif "'`'" in problem:
            fix = "remove the backticks, which belong to Markdown"
        elif "single document" in context:
            fix = "a file holds one topic: move this one to a file of its own"
        elif "cannot start any token" in problem:
            fix = f"a value that starts with {problem.split()[2]} must be in quotes"
        elif context.endswith(("quoted scalar", "flow sequence", "flow mapping", "simple key")):
            mark = fault.context_mark
            fix = "a quote, bracket, comma or colon is missing or out of place"
            if "escape" in problem:
                fix = "put a value with a backslash in single quotes"
        else:
            fix = (
                "this is not valid YAML: check the indentation, and put a value that holds "
                "a colon or quotes in single quotes"
            )
        return self._refusal_at(mark.index if mark else 0, fix)

    def _section(self, node: yaml.MappingNode, model: type[BaseModel], place: Place) -> Any:
        given = {}
        for key_node, value_node in node.value:
            typed = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
            key = re.sub("[ -]", "_", typed.strip().lower())
            here, earlier = (*place, key), self.lines.get((*place, key))
            self.lines[here] = key_node.start_mark.line + 1
            if key not in model.model_fields:
                close = difflib.get_close_matches(key[:50], model.model_fields, n=1)
                known = f"the keys here are {', '.join(model.model_fields)}"
                fix = f"did you mean `{close[0]}`?" if close else known
                raise self._refusal(here, f"there is no such key: {fix}")
            if earlier:
                raise self._refusal(here, f"it is also on line {earlier}: keep one of the two")
            value = self._value(value_node, _bare(model.model_fields[key].annotation), here)
            if value is not None:
                given[key] = value
        return given

    def _value(self, node: yaml.Node, kind: Any, place: Place) -> Any:
        """What the node means where the model expects `kind`. None stands for the default."""
        is_section = _is_section(kind)
        if node.tag.endswith(":null"):
            return {} if is_section and not node.value else None
        if get_origin(kind) is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            each = get_args(kind)[0]
            return [self._item(item, each, (*place, index)) for index, item in enumerate(items)]
        if not is_section:
            return self._scalar(node, kind, place)
        if isinstance(node, yaml.MappingNode):
            return self._section(node, kind, place)
        if kind is Sources:  # bare names, for sources that need no settings
            names = node.value if isinstance(node, yaml.SequenceNode) else [node]
            empty = yaml.MappingNode("", [])
            pairs = [
                pair
                for name in names
                for pair in (name.value if isinstance(name, yaml.MappingNode) else [(name, empty)])
            ]
            return self._section(yaml.MappingNode("", pairs), kind, place)
        if isinstance(node, yaml.ScalarNode) and node.value.lower() in _SWITCHES:
            return _SWITCHES[node.value.lower()]
        raise self._refusal(place, f"give it keys of its own: {', '.join(kind.model_fields)}")

    def _item(self, node: yaml.Node, kind: Any, place: Place) -> Any:
        self.lines[place] = node.start_mark.line + 1
        if _is_section(kind):
            return self._value(node, kind, place)
        if not isinstance(node, yaml.ScalarNode):
            raise self._refusal(place, "each item is one text: put it in quotes")
        if not node.value.strip():
            raise self._refusal(place, "an item is empty: fill it in or remove it")
        runs_on = node.style != '"' and node.end_mark.line > node.start_mark.line
        if runs_on and place[0] != "examples":
            raise self._refusal(place, "these lines run together: start each with `- `")
        return str(node.value)

    def _scalar(self, node: yaml.Node, kind: Any, place: Place) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            raise self._refusal(place, "give a single value")
        typed = node.value.strip()
        if kind is Path:
            try:
                return self.path.absolute().parent / Path(typed).expanduser()
            except RuntimeError:
                raise self._refusal(place, "no user has that home: give the full path") from None
        if kind is int and re.fullmatch(r"\d{1,3}([, .']\d{3})+", typed):
            return re.sub(r"\D", "", typed)  # in a whole number, these can only group digits
        return typed.lower().replace("_", "-") if get_origin(kind) is Literal else typed

    def _key_at(self, index: int) -> str:
        """The last key that starts before a position in the text."""
        earlier = bisect_left(self.keys, index, key=lambda found: found.start())
        return self.keys[earlier - 1][1].lower() if earlier else ""

    def _refusal_at(self, index: int, fix: str) -> InputError:
        key = self._key_at(index + 1)
        place = (key,) if key else ()
        self.lines[place] = self.text.count("\n", 0, index) + 1
        return self._refusal(place, fix)

    def _refusal(self, place: Place, fix: str) -> InputError:
        nearest = next(place[:n] for n in range(len(place), -1, -1) if place[:n] in self.lines)
        # A key with a colon in it is a whole `key:value`, whose value may be a secret.
        keys = [part for part in place if isinstance(part, str)]
        if keys and ":" in keys[-1]:
            keys[-1], fix = keys[-1].partition(":")[0], "put a space after the colon"
        about = f", `{'.'.join(keys)[:80]}`" if keys else ""
        return InputError(f"{self.path}, line {self.lines[nearest]}{about}: {fix}")


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _bare(annotation: Any) -> Any:
    """A field's type without its `| None` and its validators."""
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return _bare(next(kind for kind in get_args(annotation) if kind is not NoneType))
    return annotation
