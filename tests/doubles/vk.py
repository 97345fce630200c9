"""VK's API. Its errors come with status 200, and a search reaches only 1,000 results.

The grammar is undocumented, so this one takes a query for loose words, with no operators.
"""

from itertools import islice
from zlib import crc32

from tests.doubles.base import Answer, Double, says


def error(code, message="Refused"):
    return Answer(200, {"error": {"error_code": code, "error_msg": message}})


class VkDouble(Double):
    name = "vk"
    reach = 1_000
    pinned = ()  # posts that stand first on their walls

    def id_at(self, row):
        return f"-{crc32(self.posts[row].author_id.encode()) + 1}_{row + 1}"

    def throttled(self, reset):
        return error(6, "Too many requests per second")

    def answer(self, request):
        if self.revoked or request.token != self.secret:
            raise error(5, "User authorization failed")
        if request.get("v") != "5.199":
            raise error(8, "Invalid request: v is required")
        self.limit("second", 3, 1)
        if request.path == "/method/newsfeed.search":
            return {"response": self._search(request)}
        if request.path == "/method/wall.get":
            return {"response": self._wall(request)}
        if request.path != "/method/wall.getById":
            raise error(3, "Unknown method passed")
        ids = request.get("posts", "").split(",")
        if len(ids) > 100:
            raise error(100)
        return {"response": self._served([row for row in map(self.row_of, ids) if row is not None])}

    def _search(self, request):
        size, offset = int(request.get("count", 30)), int(request.get("start_from", "0/")[:-1])
        if not 0 <= size <= 200:
            raise error(100)
        start = int(request.get("start_time", self.clock() - 86_400))
        end = int(request.get("end_time", self.clock())) + 1
        words = request.get("q", "").split()
        rows = self.newest_first(start, end)
        found = (row for row in rows if all(says(self.posts[row], word) for word in words))
        reachable = list(islice(found, self.reach))
        more = {"next_from": f"{offset + size}/"} if offset + size < len(reachable) else {}
        return {**self._served(reachable[offset : offset + size]), "count": len(reachable), **more}

    def _wall(self, request):
        size, offset = int(request.get("count", 20)), int(request.get("offset", 0))
        owners = {
            row: (self.id_at(row).partition("_")[0], post.author_name)
            for row, post in enumerate(self.posts)
            if request.get("domain") in (self.id_at(row).partition("_")[0], post.author_name)
        }
        if size > 100 or not owners:
            raise error(100 if owners else 15)
        rows = [row for row in self.newest_first(0, self.clock() + 1) if row in owners]
        rows.sort(key=lambda row: self.posts[row] not in self.pinned)
        groups = [{"id": -int(id_), "screen_name": name} for id_, name in set(owners.values())]
        return {**self._served(rows[offset : offset + size]), "count": len(rows), "groups": groups}

    def _served(self, rows):
        self.meter.reads += len(rows)
        return {"items": [self._item(row) for row in rows]}

    def _item(self, row):
        post = self.posts[row]
        owner, number = map(int, self.id_at(row).split("_"))
        figures = self.figures(row, "comments", "reposts", "likes")
        return {
            **{"id": number, "owner_id": owner, "from_id": owner},
            "date": int(post.created_at),
            "text": post.text,
            "attachments": [{"type": "link", "link": {"url": link}} for link in post.links],
            "copy_history": [{"id": 1, "owner_id": 1, "text": ""}] if post.repost_of else [],
            **({"is_pinned": 1} if post in self.pinned else {}),
            **{name: {"count": count} for name, count in figures.items()},
        }
