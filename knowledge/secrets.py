"""Secrets: read from a file or the environment, and kept out of everything that is written."""

import os
import threading
from pathlib import Path
from urllib.parse import quote

from knowledge.errors import InputError

HIDDEN = "[secret]"
_lock = threading.Lock()
_known: tuple[str, ...] = ()  # longest first, since one secret may hold another


def read_secret(what: str, variable: str, file: Path | None = None) -> str:
    """The secret in `file`, else in the variable, else in the systemd credential of that name."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if file is not None:
        # Under systemd a bare name is a credential; joining leaves an absolute path as it is.
        path = Path(folder or "") / file.expanduser()
        secret = _from_file(what, path if os.path.lexists(path) else file.expanduser())
    else:
        secret = os.environ.get(variable, "").strip()
        if not secret and folder and Path(folder, variable).exists():
            secret = _from_file(what, Path(folder, variable))
    if not secret:
        remedy = "its file is empty" if file else f"set the environment variable {variable}"
        raise InputError(f"{what} is missing: {remedy}.")
    return remember(secret)


def is_given(variable: str) -> bool:
    """Whether the variable, or the systemd credential of that name, is there."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return bool(
        os.environ.get(variable, "").strip() or (folder and Path(folder, variable).exists())
    )


def _from_file(what: str, path: Path) -> str:
    # The path stays out of the message: it may be the secret itself, pasted in the wrong place.
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise InputError(f"{what} cannot be read from its file: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{what} cannot be read from its file, which is not UTF-8.") from None


def remember(secret: str) -> str:
    """Have `redact` remove this secret too, as written and as a URL would spell it."""
    global _known
    with _lock:
        spellings = {*_known, secret, quote(secret, safe="")} - {""}
        _known = tuple(sorted(spellings, key=len, reverse=True))
    return secret


def redact(text: str) -> str:
    """The text without any secret read so far."""
    for secret in _known:
        text = text.replace(secret, HIDDEN)
    return text
