"""Bluesky's login, search and look-up. Reposts are outside its search."""

import json
import math
from itertools import islice

import regex

from tests.doubles.base import Answer, Double, is_by, links_to, pieces, read_stamp, says, stamp

HOUR = 3_600


def refusal(status, error):
    return Answer(status, {"error": error, "message": error})


class BlueskyDouble(Double):
    name = "bluesky"
    reach = 10_000

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.logins = 0
        self.tokens = {}  # when each expires

    def account(self, secret_file):
        return {"handle": "tracker.test", "password_file": secret_file}

    def did_at(self, row):
        return "did:plc:" + regex.sub(r"[^A-Za-z0-9]", "", self.posts[row].author_id or "unknown")

    def id_at(self, row):
        return f"at://{self.did_at(row)}/app.bsky.feed.post/k{row}"

    def record_at(self, row):
        post = self.posts[row]
        links = [{"$type": "app.bsky.richtext.facet#link", "uri": link} for link in post.links]
        return {
            "$type": "app.bsky.feed.post",
            "text": post.text,
            "createdAt": stamp(post.created_at),
            "langs": [post.language] if post.language else [],
            "facets": [{"features": links, "index": {"byteStart": 0, "byteEnd": 0}}],
        }

    def rate_headers(self, most, left, reset):
        names = ("RateLimit-Limit", "RateLimit-Remaining", "RateLimit-Reset")
        return dict(zip(names, (most, left, math.ceil(reset)), strict=True))

    def throttled(self, reset):
        return refusal(429, "RateLimitExceeded")

    def expired(self):
        request = self.requests[-1]
        if not request.token.startswith("access"):
            return super().expired()
        self.tokens[request.token] = 0
        return refusal(400, "ExpiredToken")

    def answer(self, request):
        self.limit("all", 3_000, 300)
        method = request.path.rpartition(".")[2]
        if method.endswith("Session"):
            if request.method != "POST":
                raise refusal(400, "InvalidRequest")
            return self._log_in(request) if method == "createSession" else self._renew(request)
        if request.token:
            self._check(request.token, "access")
        if method == "searchPosts":
            return self._search(request)
        if method == "resolveHandle":
            for row, post in enumerate(self.posts):
                if post.author_name == request.get("handle"):
                    return {"did": self.did_at(row)}
            raise refusal(400, "HandleNotFound")
        if method != "getPosts":
            raise refusal(501, "MethodNotImplemented")
        uris = request.params.get("uris", [])
        if not 0 < len(uris) <= 25 or not all(uri.startswith("at://") for uri in uris):
            raise refusal(400, "InvalidRequest")
        return self._served([row for row in map(self.row_of, uris) if row is not None])

    def _log_in(self, request):
        self.limit("logins", 30, 300)
        self.limit("daily logins", 300, 24 * HOUR, announced=False)
        if self.revoked or json.loads(request.body).get("password") != self.secret:
            raise refusal(401, "AuthenticationRequired")
        self.logins += 1
        return self._issue()

    def _renew(self, request):
        self._check(request.token, "refresh")
        self.tokens[request.token] = min(self.tokens[request.token], self.clock() + 2 * HOUR)
        return self._issue()

    def _issue(self):
        access, refresh = (f"{kind}.{len(self.tokens)}.jwt" for kind in ("access", "refresh"))
        self.tokens[access] = self.clock() + 2 * HOUR
        self.tokens[refresh] = self.clock() + 90 * 24 * HOUR
        return {"accessJwt": access, "refreshJwt": refresh, "did": "did:plc:tracker"}

    def _check(self, token, kind):
        if self.revoked or not token.startswith(kind) or token not in self.tokens:
            raise refusal(400, "InvalidToken")
        if self.clock() >= self.tokens[token]:
            raise refusal(400, "ExpiredToken")

    def _search(self, request):
        size, cursor = int(request.get("limit", 25)), request.get("cursor", "0")
        start = read_stamp(request.get("since", stamp(0)))
        end = read_stamp(request.get("until", stamp(self.clock() + 1)))
        if not 1 <= size <= 100 or None in (start, end) or not cursor.isdecimal():
            raise refusal(400, "InvalidRequest")
        if not request.token and "cursor" in request.params:
            raise Answer(403, b"<html>Forbidden</html>")
        terms = pieces(request.get("q", ""))  # in which OR is a word like any other
        if not terms:
            raise refusal(400, "BadQueryString")
        rows = (
            row
            for row in self.newest_first(start, end)
            if not self.posts[row].repost_of
            and all(self._has(row, term) != negated for negated, term in terms)
        )
        following = int(cursor) + size
        found = list(islice(rows, int(cursor), min(following, self.reach)))
        more = len(found) == size and following < self.reach
        return {**self._served(found), **({"cursor": str(following)} if more else {})}

    def _has(self, row, term):
        operator, _, value = term.partition(":")
        if operator == "from" and value:
            return value == self.did_at(row) or is_by(self.posts[row], value)
        if operator == "domain" and value:
            return links_to(self.posts[row], value)
        return says(self.posts[row], term)

    def _served(self, rows):
        self.meter.reads += len(rows)
        views = [
            {
                "uri": self.id_at(row),
                "author": {"did": self.did_at(row), "handle": self.posts[row].author_name},
                "record": self.record_at(row),
                "indexedAt": stamp(self.times[row]),
                **self.figures(row, "replyCount", "repostCount", "likeCount"),
            }
            for row in rows
        ]
        return {"posts": views}
