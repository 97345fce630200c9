"""Items to judge from the web: one page, or the pages nested under it."""

import re
from collections import deque
from collections.abc import Iterator

from managed.expiry.files import Located, OnSkip
from managed.expiry.verdicts import stated_item
from managed.web.errors import PageError
from managed.web.fetcher import Fetcher

_INDEX = re.compile(r"(?:/index|/default)?\.(?:s?html?|php|aspx?)$")


def is_within(url: str, page: str, nested: bool) -> bool:
    """Whether an address is the page's or, with `nested`, lies under it.

    /news/2018/ lies under /news, /news.html and /news/index.html, and /newsletter does not.
    """
    if url.rstrip("/") == page.rstrip("/"):
        return True
    if not nested or "?" in page:
        return False
    root = page.rstrip("/") if page.endswith("/") else _INDEX.sub("", page)
    return url == root or url.startswith((f"{root}/", f"{root}?", f"{page}?"))


def pages_at(fetcher: Fetcher, url: str, most: int, on_skip: OnSkip) -> Iterator[Located]:
    """The page, then those under it, nearest first, in `most` tries. The first must be readable."""
    queue, queued, read = deque([url]), {url}, set[str]()
    root = None
    for _ in range(most):
        if not queue:
            return
        try:
            page = fetcher.fetch(queue.popleft())
        except PageError as fault:
            if root is None:
                raise
            on_skip(str(fault))
            continue
        root = root or page.url  # where its redirects ended
        if page.url in read or not is_within(page.url, root, nested=True):
            continue
        read.add(page.url)
        queued.add(page.url)
        yield Located(page.url, stated_item(page.text, page.title, page.created_at, page.edited_at))
        under = [link.url for link in page.links if is_within(link.url, root, nested=True)]
        queue.extend(link for link in under if link not in queued)
        queued.update(under)
    if queue and most > 1:
        on_skip(f"{len(queue):,} more pages under {root}: raise --pages to reach them")
