"""A Bluesky login, kept across restarts: logins are rationed, and renewal replaces both tokens."""

import hashlib
import os
import tempfile
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path

import orjson

from knowledge.errors import PermanentError, TemporaryError
from knowledge.policies.sources import BlueskySettings
from knowledge.secrets import read_secret, remember
from knowledge.times import DAY, MINUTE
from managed.formats import label, objects, part
from managed.sources.pacing import Clock, Pacer, Rate
from managed.sources.transport import Reply, Transport, quoted

RENEW_AFTER = 90 * MINUTE  # an access token lasts two hours


@dataclass(frozen=True, slots=True)
class Login:
    server: str
    issued_at: float
    access: str = field(repr=False)
    refresh: str = field(repr=False)

    def __post_init__(self) -> None:
        remember(self.access)
        remember(self.refresh)


class Session:
    def __init__(self, settings: BlueskySettings, folder: Path, clock: Clock) -> None:
        self._password = read_secret(
            "Bluesky's app password", settings.password_env, settings.password_file
        )
        self._settings = settings
        account = hashlib.sha256(f"{settings.url} {settings.handle.lower()}".encode()).hexdigest()
        self._file = folder / f"bluesky-{account[:16]}.session"
        self._clock = clock
        self._pacer = Pacer("bluesky", clock, Rate(30, 5 * MINUTE), Rate(300, DAY))
        self._lock = threading.Lock()
        self._login: Login | None = None
        self._refused: Login | None = None

    def current(self, transport: Transport) -> Login:
        # Every caller needs what the first is fetching, so they wait, though not without end.
        if not self._lock.acquire(timeout=self._settings.timeout):
            raise TemporaryError("bluesky: the login is taking too long.")
        try:
            if not self._is_good(self._login):
                self._login = self._newest()
            if self._login is None or not self._is_good(self._login):
                self._login = self._renewed(transport) or self._logged_in(transport)
                self._refused = None
                self._save(self._login)
            return self._login
        finally:
            self._lock.release()

    def refused(self, login: Login) -> None:
        """Have the next call renew this login."""
        self._refused = login

    def _is_good(self, login: Login | None) -> bool:
        if login is None or login == self._refused:
            return False
        return abs(self._clock() - login.issued_at) < RENEW_AFTER

    def _newest(self) -> Login | None:
        """Another command may have renewed the login since this one read it."""
        try:
            saved = Login(**orjson.loads(self._file.read_bytes()))
        except (OSError, TypeError, ValueError):
            return self._login
        return self._login if self._login and self._login.issued_at > saved.issued_at else saved

    def _renewed(self, transport: Transport) -> Login | None:
        if self._login is None:
            return None
        url = f"{self._login.server}/xrpc/com.atproto.server.refreshSession"
        reply = transport.send("POST", url, token=self._login.refresh)
        if reply.status == 429:
            self._pacer.heed(reply)
        return self._login_in(reply, self._login.server, transport) if reply.status < 400 else None

    def _logged_in(self, transport: Transport) -> Login:
        settings = self._settings
        self._pacer.take("login")
        reply = transport.send(
            "POST",
            f"{settings.url}/xrpc/com.atproto.server.createSession",
            body={"identifier": settings.handle, "password": self._password},
        )
        self._pacer.heed(reply)
        if reply.status == 403 and reply.body is None:
            raise TemporaryError("bluesky: something in front of the API refused the login.")
        if reply.status >= 400:
            raise PermanentError(
                f"bluesky: the login as {settings.handle} was refused ({complaint(reply)}). "
                "Check the handle, the app password and `url`."
            )
        return self._login_in(reply, settings.url, transport)

    def _login_in(self, reply: Reply, server: str, transport: Transport) -> Login:
        body = reply.fields
        access, refresh = label(body.get("accessJwt")), label(body.get("refreshJwt"))
        if not access or not refresh:
            raise transport.malformed()
        for service in objects(part(body, "didDoc"), "service"):
            home = str(service.get("serviceEndpoint")).rstrip("/")
            # A token never moves to a connection less safe than the one it came by.
            safe = home.startswith(("https://", server.partition("//")[0] + "//"))
            if safe and str(service.get("id")).endswith("#atproto_pds"):
                server = home
        return Login(server, self._clock(), access, refresh)

    def _save(self, login: Login) -> None:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            # Such a file is for its owner's eyes alone from the start.
            with tempfile.NamedTemporaryFile(dir=self._file.parent, delete=False) as draft:
                try:
                    draft.write(orjson.dumps(asdict(login)))
                    draft.flush()
                    os.fsync(draft.fileno())
                    Path(draft.name).replace(self._file)
                finally:
                    Path(draft.name).unlink(missing_ok=True)
        except OSError as error:
            message = (
                f"bluesky: the login cannot be saved in {self._file.parent}: {error.strerror}."
            )
            raise TemporaryError(message) from None


def complaint(reply: Reply) -> str:
    said = reply.fields.get("message") or reply.fields.get("error")
    return quoted(said or f"status {reply.status}")
