"""The templates, which the page and the report share. Every value is written as text."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from console.desk import wording
from console.review import charts
from knowledge.plurals import counted

STATIC = Path(__file__).with_name("static")
_SOURCE_NAMES = {"replay": "a replayed stream", "jetstream": "Bluesky's Jetstream", "vk": "VK"}


def templates(disguise: Callable[[str], str] = str) -> Environment:
    """`disguise` is applied to every string that is written, wherever it comes from."""

    def as_text(value: Any) -> Any:
        if isinstance(value, str) and not isinstance(value, Markup):
            return wording.harmless(disguise(value))
        return value

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["charts"] = charts
    environment.filters.update(
        number="{:,.0f}".format,
        percent="{:.0%}".format,
        counted=counted,
        amount=wording.amount,
        interval=wording.interval,
        source_name=lambda source: _SOURCE_NAMES.get(source, source.capitalize()),
        when=wording.Moment.parse,
        slug=lambda words: words.replace(" ", "-"),
    )
    return environment
