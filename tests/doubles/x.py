"""X API v2. It bills a post once in a UTC day, each included author, and each count."""

import math
from collections import Counter
from html import escape
from itertools import islice

import regex

from tests.doubles.base import Answer, Double, is_by, links_to, read_stamp, says, stamp

DAY = 86_400
RATES = {"search/recent": 450, "search/all": 300, "counts/recent": 300, "counts/all": 300}
NEW_NAMES = {
    "note_tweet": "note_post",
    "referenced_tweets": "referenced_posts",
    "edit_history_tweet_ids": "edit_history_post_ids",
    "tweet_count": "post_count",
}
FIELDS = {"author_id", "conversation_id", "created_at", "entities", "lang", "public_metrics"}


def problem(status, name, detail="Refused"):
    kind = f"https://api.x.com/2/problems/{name}"
    return Answer(status, {"type": kind, "title": name, "detail": detail})


def require(condition, detail):
    if not condition:
        raise problem(400, "invalid-request", detail)


class XDouble(Double):
    name = "x"
    new_vocabulary = False

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._billed = set()

    def account(self, secret_file):
        return {"token_file": secret_file, "cap": {"dollars": 1_000}}

    def id_at(self, row):
        return str((max(int(self.times[row] * 1000) - 1_288_834_974_657, 0) << 22) + row + 1)

    def rate_headers(self, most, left, reset):
        names = ("x-rate-limit-limit", "x-rate-limit-remaining", "x-rate-limit-reset")
        return dict(zip(names, (most, left, math.ceil(reset)), strict=True))

    def throttled(self, reset):
        return problem(429, "rate-limit-exceeded", "Too Many Requests")

    def answer(self, request):
        if self.revoked or request.token != self.secret:
            raise Answer(401, {"title": "Unauthorized", "type": "about:blank", "status": 401})
        if request.path == "/2/usage/tweets":
            self.limit("usage", 50, 900)
            return {"data": {"project_usage": str(self.meter.reads)}}
        if request.path == "/2/tweets":
            self.limit("lookup", 3_500, 900)
            return self._lookup(request)
        route = request.path.removeprefix("/2/tweets/")
        if route not in RATES:
            raise Answer(404, b"")
        self.limit(route, RATES[route], 900)
        if route == "search/all":
            self.limit("second", 1, 1, announced=False)
        archive = route.endswith("all")
        start, end = self._bounds(request, archive)
        require(0 < len(request.get("query", "")) <= (1_024 if archive else 512), "query length")
        matches = Grammar(request.get("query")).matches
        serve = self._search if route.startswith("search") else self._count
        return serve(request, matches, start, end, archive)

    def _bounds(self, request, archive):
        now = self.clock()
        require(not {"since_id", "until_id"} & request.params.keys(), "ids mixed with times")
        start = read_stamp(request.get("start_time", stamp(now - (30 if archive else 7) * DAY)))
        end = read_stamp(request.get("end_time", stamp(now - 30)))
        require(start is not None and end is not None and start < end, "bad times")
        require(end <= now - 10, "end_time must be at least 10 seconds old")
        require(archive or start >= now - 7 * DAY, "start_time is too old")
        return start, end

    def _search(self, request, matches, start, end, archive):
        size = int(request.get("max_results", 10))
        require(10 <= size <= (500 if archive else 100), "max_results")
        token = request.get("next_token", f"b{len(self.posts)}")
        require(regex.fullmatch(r"b\d+", token), "next_token")
        below = int(token[1:])
        rows = (row for row in self.newest_first(start, end) if row < below)
        found = list(islice((row for row in rows if matches(self.posts[row])), size + 1))
        meta = {"result_count": len(found[:size])}
        if len(found) > size:
            meta["next_token"] = f"b{found[size - 1]}"
        return {**self._served(found[:size], request), "meta": meta}

    def _count(self, request, matches, start, end, archive):
        require(request.get("granularity") == "hour", "granularity")
        first = max(start, end - 31 * DAY)
        rows = [row for row in self.newest_first(first, end) if matches(self.posts[row])]
        counts = Counter(int(self.times[row] // 3600) for row in rows)
        self.meter.dollars += 0.010 if archive else 0.005
        buckets = [
            {"start": stamp(max(hour * 3600, first)), "tweet_count": counts[hour]}
            for hour in range(int(first // 3600), math.ceil(end / 3600))
        ]
        more = {"next_token": "older"} if first > start else {}
        meta = {"total_tweet_count": len(rows), **more}
        return {"data": [self._worded(bucket) for bucket in buckets], "meta": meta}

    def _lookup(self, request):
        ids = request.get("ids", "").split(",")
        require(len(ids) <= 100 and all(map(str.isdecimal, ids)), "ids")
        rows = {id_: self.row_of(id_) for id_ in ids}
        missing = {"parameter": "ids", **problem(404, "resource-not-found").body}
        errors = [{**missing, "resource_id": id_} for id_, row in rows.items() if row is None]
        served = self._served([row for row in rows.values() if row is not None], request)
        return {**served, **({"errors": errors} if errors else {})}

    def _served(self, rows, request):
        fields = set(request.get("tweet.fields", "lang").split(","))
        require(fields <= FIELDS | NEW_NAMES.keys(), "tweet.fields")
        today = self.clock() // DAY
        new = {(today, row) for row in rows} - self._billed
        self._billed |= new
        self.meter.reads += len(new)
        self.meter.dollars += 0.005 * len(new)
        if "author_id" in request.get("expansions", ""):
            self.meter.dollars += 0.010 * len({self.posts[row].author_id for row in rows})
        return {"data": [self._shown(row, fields) for row in rows]} if rows else {}

    def _shown(self, row, fields):
        post, id_ = self.posts[row], self.id_at(row)
        text = escape(post.text, quote=False)
        optional = {
            "author_id": post.author_id,
            "created_at": stamp(post.created_at // 1),
            "conversation_id": post.thread_id or id_,
            "lang": post.language or "und",
            "entities": {"urls": [{"expanded_url": link} for link in post.links]},
            "public_metrics": self.figures(row, "reply_count", "retweet_count", "like_count"),
        }
        if len(text) > 280:
            optional["note_tweet"] = {"text": text}
        if post.is_repost:
            optional["referenced_tweets"] = [{"type": "retweeted", "id": post.repost_of or "1"}]
        shown = {"id": id_, "text": text[:280], "edit_history_tweet_ids": [id_]}
        return self._worded(shown | {name: optional[name] for name in fields & optional.keys()})

    def _worded(self, item):
        names = NEW_NAMES if self.new_vocabulary else {}
        return {names.get(name, name): value for name, value in item.items()}


class Grammar:
    """A query as a test of posts. Each rule gives the test, and whether it could stand alone."""

    def __init__(self, query):
        require(query.count('"') % 2 == 0, "unbalanced quotes")
        self._left = regex.findall(r'-?(?:\w+:)?"[^"]*"|-?\(|\)|[^\s()]+', query)[::-1]
        self.matches, alone = self._either()
        require(not self._left, "unbalanced parentheses")
        require(alone, "a query needs a positive standalone term")

    def _either(self):
        parts = [self._all()]
        while self._left and self._left[-1] == "OR":
            self._left.pop()
            parts.append(self._all())
        return lambda post: any(test(post) for test, _ in parts), all(ok for _, ok in parts)

    def _all(self):
        parts = []
        while self._left and self._left[-1] not in ("OR", ")"):
            parts.append(self._one(self._left.pop()))
        require(parts, "an empty clause")
        return lambda post: all(test(post) for test, _ in parts), any(ok for _, ok in parts)

    def _one(self, piece):
        require(piece != "-(", "a group cannot be negated")
        if piece == "(":
            group = self._either()
            require(self._left and self._left.pop() == ")", "unbalanced parentheses")
            return group
        if piece.startswith("-"):
            test, _ = self._one(piece[1:])
            return lambda post: not test(post), False
        require(piece.lower() not in ("and", "or"), f"ambiguous use of {piece}")
        operator, colon, value = piece.partition(":")
        if not colon or piece.startswith('"'):
            return lambda post: says(post, piece.strip('"')), True
        tests = {
            "from": lambda post: is_by(post, value),
            "url": lambda post: links_to(post, value.strip('"')),
            "lang": lambda post: (post.language or "und") == value,
            "is": lambda post: post.is_repost,
        }
        require(operator in tests and value, f"unknown operator {operator}")
        require(operator != "from" or regex.fullmatch(r"\w+", value), "bad user name")
        return tests[operator], operator in ("from", "url")
