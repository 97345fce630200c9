"""Failures that are told to the user in a sentence, sorted by what should happen next."""


class TopictrackError(Exception):
    """The root. Its message is complete: the console prints it and nothing else."""


class InputError(TopictrackError):
    """A file, option or term that the user has to correct."""


class BudgetError(TopictrackError):
    """A request was refused because it might exceed a budget or a cap."""


class LeaseError(TopictrackError):
    """A daemon that shares its store has lost its hold on a topic, and must leave it alone."""


class SourceError(TopictrackError):
    """A source failed. The message names the source and the cause, and never holds a secret."""

    def __init__(self, message: str, *, maybe_billed: bool = False) -> None:
        super().__init__(message)
        # True when the source may have served the request, as with a reply lost on the way.
        self.maybe_billed = maybe_billed


class TemporaryError(SourceError):
    """Worth retrying, after `retry_after` seconds if the source named a time."""

    def __init__(
        self, message: str, *, retry_after: float | None = None, maybe_billed: bool = False
    ) -> None:
        super().__init__(message, maybe_billed=maybe_billed)
        self.retry_after = retry_after


class PermanentError(SourceError):
    """Needs the operator: a revoked token, no credit, a feed that is switched off."""


class QueryRefusedError(SourceError):
    """The source works, but will not run this query."""
