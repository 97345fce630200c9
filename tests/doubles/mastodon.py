"""A Mastodon server, whose errors are not in English. Boosts are outside its searches."""

import math
from html import escape
from itertools import islice

from knowledge.records import Post
from tests.doubles.base import Answer, Double, pieces, says, stamp

# No real server is empty.
WELCOME = Post("mastodon", "welcome", 1_500_000_000, "admin", "Mastodon")


class MastodonDouble(Double):
    name = "mastodon"
    feeds = "public"  # or "authenticated", or "disabled"
    search_is_down = False

    def __init__(self, posts, clock, *, full_text=False, **options):
        super().__init__([WELCOME, *posts], clock, **options)
        self.full_text = full_text
        self._numbered = {str(self._number(row)): row for row in range(len(self.posts))}

    def account(self, secret_file):
        return {"full_text": True, "token_file": secret_file} if self.full_text else {}

    def id_at(self, row):
        return f"https://elsewhere.test/statuses/{row}"

    def rate_headers(self, most, left, reset):
        names = ("X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset")
        return dict(zip(names, (most, left, stamp(math.ceil(reset))), strict=True))

    def throttled(self, reset):
        return Answer(429, {"error": "Zu viele Anfragen"})

    def answer(self, request):
        self.limit("all", 300, 300)
        if {"max_id", "min_id", "since_id"} & request.params.keys():
            self.limit("paging", 300, 900)
        if request.token and (self.revoked or request.token != self.secret):
            raise Answer(401, {"error": "Der Zugriffstoken ist ungültig"})
        if request.path == "/api/v2/instance":
            feeds = {"hashtag_feeds": {"local": self.feeds, "remote": self.feeds}}
            return {"configuration": {"timelines_access": feeds}}
        if request.path == "/api/v1/statuses":
            numbers = request.params.get("id[]", [])
            if len(numbers) > 20:
                raise Answer(422, {"error": "Zu viele"})
            rows = [self._numbered[number] for number in numbers if number in self._numbered]
            return self._served([row for row in rows if row not in self.deleted])
        size = min(int(request.get("limit", 20)), 40)
        if request.path == "/api/v2/search":
            return {"accounts": [], "hashtags": [], "statuses": self._search(request, size)}
        if request.path.startswith("/api/v1/timelines/tag/"):
            return self._timeline(request, size)
        if request.path == "/api/v1/accounts/lookup":
            for post in self.posts:
                if post.author_name == request.get("acct"):
                    return {"id": post.author_id, "acct": post.author_name}
        elif request.path.startswith("/api/v1/accounts/"):
            author, high = request.path.split("/")[4], int(request.get("max_id", 2**63))
            rows = (
                row
                for row in self._originals(math.inf)
                if self.posts[row].author_id == author and self._number(row) < high
            )
            return self._served(list(islice(rows, size)))
        raise Answer(404, {"error": "Nicht gefunden"})

    def _number(self, row):
        return (int(self.times[row] * 1000) << 16) + row % 2**16

    def _timeline(self, request, size):
        if self.feeds == "authenticated" and not request.token:
            raise Answer(422, {"error": "Anmeldung erforderlich"})

        def tags(name):
            return [f"#{tag}" for tag in request.params.get(name, [])][:4]

        def known(tag):
            return any(says(self.posts[row], tag) for row in self.newest_first(0, math.inf))

        first = "#" + request.path.rpartition("/")[2]
        if self.feeds == "disabled" or not known(first):
            return []
        either, every = [first, *tags("any[]")][:4], list(filter(known, tags("all[]")))
        low, high = int(request.get("since_id", 0)), int(request.get("max_id", 2**63))
        rows = (
            row
            for row in self._originals((high >> 16) / 1000 + 1)
            if low < self._number(row) < high
            and any(says(self.posts[row], tag) for tag in either)
            and all(says(self.posts[row], tag) for tag in every)
            and not any(says(self.posts[row], tag) for tag in tags("none[]"))
        )
        return self._served(list(islice(rows, size)))

    def _search(self, request, size):
        if not request.token and "offset" in request.params:
            raise Answer(401, {"error": "Anmeldung erforderlich"})
        query = request.get("q", "")
        if request.token and request.get("resolve") == "true":
            return self._served([row for row in [self.row_of(query)] if row is not None])
        if not request.token or self.search_is_down or query.count('"') % 2 or ":" in query:
            return []
        rows = (
            row
            for row in self._originals((int(request.get("max_id", 2**63)) >> 16) // 1000)
            if all(self._stemmed(row, term) != negated for negated, term in pieces(query))
        )
        offset = int(request.get("offset", 0))
        return self._served(list(islice(rows, offset, offset + size)))

    def _stemmed(self, row, term):
        return any(says(self.posts[row], term.removesuffix("s") + end) for end in ("", "s", "ing"))

    def _originals(self, end):
        return (row for row in self.newest_first(0, end) if not self.posts[row].repost_of)

    def _served(self, rows):
        self.meter.reads += len(rows)
        return [self.status_at(row) for row in rows]

    def status_at(self, row):
        post = self.posts[row]
        content = escape(post.text).replace("\n", "<br>")
        content += "".join(f'<a href="{escape(link)}"></a>' for link in post.links)
        return {
            "id": str(self._number(row)),
            "uri": self.id_at(row),
            "created_at": stamp(post.created_at),
            "content": f"<p>{content}</p>",
            "language": post.language,
            "visibility": "public",
            "account": {
                "acct": post.author_name,
                "url": f"https://elsewhere.test/{post.author_id}",
            },
            **self.figures(row, "replies_count", "reblogs_count", "favourites_count"),
        }
