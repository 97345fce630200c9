"""Why a page was not read."""

from knowledge.errors import TopictrackError


class PageError(TopictrackError):
    """One page is skipped, and nothing else stops."""

    def __init__(self, url: str, cause: str, *, temporary: bool = False) -> None:
        super().__init__(f"{url} was not read: {cause}.")
        self.cause = cause
        self.temporary = temporary  # worth another try later
