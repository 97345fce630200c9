"""Posts and accounts as people name them, read into one form: `platform:name`."""

import re
from collections.abc import Collection

_WEB = r"(?:https?://)?(?:www\.|mobile\.|m\.)?"
_X = rf"{_WEB}(?:x|twitter)\.com/"
_VK = rf"{_WEB}vk\.(?:com|ru)/"
_BLUESKY = rf"{_WEB}bsky\.app/profile/"
_TAIL = r"/?(?:[?#]\S*)?"
_SERVER = r"[\w.-]+(?::\d+)?"
_ACTOR = r"did:[\w:.%-]+|[\w-]+(?:\.[\w-]+)+"

# The platform, what people type, and the name that it stands for. The first that fits counts.
Form = tuple[str, str, str]
_POSTS: tuple[Form, ...] = (
    ("x", rf"{_X}(?:\w+|i/web)/status(?:es)?/(\d{{1,19}})(?:[/?#]\S*)?", r"\1"),
    ("x", r"(\d{1,19})", r"\1"),
    ("vk", rf"{_VK}(?:\S*[?&]w=)?wall(-?\d+_\d+)(?:[/?#&%]\S*)?", r"\1"),
    ("vk", r"(?:wall)?(-?\d+_\d+)", r"\1"),
    ("bluesky", rf"{_BLUESKY}({_ACTOR})/post/([\w:.~-]+){_TAIL}", r"at://\1/app.bsky.feed.post/\2"),
    ("bluesky", rf"at://(?:{_ACTOR})/app\.bsky\.feed\.post/[\w:.~-]+", r"\g<0>"),
    ("mastodon", rf"(https?://{_SERVER}/(?:@[\w.@-]+|\S*statuses)/\w+){_TAIL}", r"\1"),
)
_ACCOUNTS: tuple[Form, ...] = (
    ("x", rf"{_X}@?(\w{{1,15}}){_TAIL}", r"\1"),
    ("x", r"@?(\w{1,15}|\d{1,19})", r"\1"),
    ("vk", rf"(?:{_VK}|@)?(?:club|public|event|wall-)(\d+){_TAIL}", r"-\1"),
    ("vk", rf"(?:{_VK}|@)?(?:id|wall)(\d+){_TAIL}", r"\1"),
    ("vk", rf"{_VK}([\w.]+){_TAIL}", r"\1"),
    ("vk", r"@?(-\d+|[\w.]+)", r"\1"),
    ("bluesky", rf"{_BLUESKY}({_ACTOR}){_TAIL}", r"\1"),
    ("bluesky", rf"@?({_ACTOR})", r"\1"),
    ("mastodon", rf"(?:https?://{_SERVER}/)?@?([\w.-]+@{_SERVER}){_TAIL}", r"\1"),
    ("mastodon", rf"(?:https?://)?({_SERVER})/(?:@|users/)([\w.-]+){_TAIL}", r"\2@\1"),
    ("mastodon", r"@?(\w+)", r"\1"),
)
PLATFORMS = tuple(dict.fromkeys(platform for platform, _, _ in _POSTS))
_LONGEST = 500


def post_address(typed: str, platforms: Collection[str]) -> str:
    """A link or an id, on one of the platforms."""
    return _read(typed, _POSTS, platforms, "a post: give the link to it")


def account_address(typed: str, platforms: Collection[str]) -> str:
    """A link, a handle or an id, on one of the platforms."""
    return _read(typed.lower(), _ACCOUNTS, platforms, "an account: give the link to its profile")


def _read(typed: str, forms: tuple[Form, ...], platforms: Collection[str], wanted: str) -> str:
    if len(typed) > _LONGEST:
        raise ValueError(f"an address has at most {_LONGEST} characters")
    prefix, _, rest = typed.strip().partition(":")
    stated = prefix.lower() if prefix.lower() in PLATFORMS else None
    names: dict[str, str] = {}
    for platform, pattern, name in forms:
        found = re.fullmatch(pattern, (rest if stated else typed).strip(), re.IGNORECASE | re.ASCII)
        if found and stated in (None, platform):
            names.setdefault(platform, found.expand(name))
    addresses = [f"{platform}:{name}" for platform, name in names.items() if platform in platforms]
    if not names:
        raise ValueError(f"{typed!r} does not name {wanted}")
    if not addresses:
        raise ValueError(f"{typed!r} is on {' or '.join(names)}: add that to `sources`")
    if len(addresses) > 1:
        raise ValueError(f"{typed!r} fits several networks: write {' or '.join(addresses)}")
    return addresses[0]
