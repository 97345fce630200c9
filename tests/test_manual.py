"""What the manual shows is real: its commands, policies, targets, links and tables."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import pytest
import typer
from markdown_it import MarkdownIt

from console.main import app
from docs.generate import current_pages
from knowledge.policies.file import load_policy

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = typer.main.get_command(app).commands

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens_of(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def shown(page, program):
    """The words after `program` in each command, and whether it is whole or only mentioned."""
    for token in tokens_of(page):
        if token.type not in ("fence", "code_inline") or token.info not in ("", "sh", "console"):
            continue
        for line in token.content.replace("\\\n", " ").splitlines():
            if found := re.match(rf"(?:\$ )?(?:\w+=\S+ )*(?:\S*/)?{program} (.*)", line):
                command = re.split(r" (?:[|&>]|2>)", found[1])[0]
                yield shlex.split(command, comments=True), token.type == "fence"


def test_the_references_are_current():
    for path, text in current_pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


@each_page
def test_every_command_parses(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for (name, *words), is_whole in shown(page, "topictrack"):
        if name in ("COMMAND", "--help"):
            continue
        command = COMMANDS[name]
        options = {"--help"}.union(*(each.opts + each.secondary_opts for each in command.params))
        assert set(re.findall(r"(?<![^ [])--[\w-]+", " ".join(words))) <= options, (name, words)
        if is_whole and "--help" not in words:
            for word in filter(re.compile(r"[\w.-]+\.(jsonl?|csv|gz|yaml)").fullmatch, words):
                Path(word).touch()
            command.make_context(name, words)  # checks the arguments, and runs nothing


@each_page
def test_every_policy_loads(page, tmp_path):
    for token in tokens_of(page):
        if token.info == "yaml":
            seeds = "" if re.search("(?m)^seeds:", token.content) else "seeds: flood\n"
            (tmp_path / "flood.yaml").write_text(token.content + seeds, encoding="utf-8")
            assert load_policy(tmp_path / "flood.yaml").seeds


@each_page
def test_every_module_and_make_target_exists(page):
    for (module, *_), _ in shown(page, "python -m"):
        assert find_spec(module), module
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    for words, _ in shown(page, "make"):
        assert {word for word in words if "=" not in word} <= set(targets)


def anchors_of(page):
    tokens = tokens_of(page)
    titles = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_every_relative_link_resolves(page):
    for token in tokens_of(page):
        link = token.attrGet("href") or token.attrGet("src")
        if link and not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link
