"""The log: JSON lines for a service or a file, and readable lines on a terminal."""

import logging
import math
import sys

import structlog
from structlog.typing import EventDict, Processor

from knowledge.secrets import redact


def configure(*, verbose: bool = False) -> None:
    """JSON has an event for every phase of every cycle. A terminal gets those only if verbose."""
    is_terminal = sys.stderr.isatty()
    rendering: list[Processor] = [
        structlog.processors.format_exc_info,
        _without_infinities,
        structlog.processors.JSONRenderer(ensure_ascii=False),
    ]
    if is_terminal:
        # Quoting keeps control characters out, and a plain traceback shows no variables.
        plain = structlog.dev.plain_traceback
        rendering = [
            structlog.dev.ConsoleRenderer(
                repr_native_str=True, sort_keys=False, pad_event_to=14, exception_formatter=plain
            )
        ]
    level = logging.INFO if is_terminal and not verbose else logging.DEBUG
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S" if is_terminal else "iso", not is_terminal),
            *rendering,
            lambda logger, method, line: redact(str(line)),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )


def _without_infinities(logger: object, method: str, event: EventDict) -> EventDict:
    """JSON has none, and a topic with no budget has that many reads left."""
    for name, value in event.items():
        if isinstance(value, float) and not math.isfinite(value):
            event[name] = None
    return event


def silence() -> None:
    """For a command that tells in its own words what the journal would log."""
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
