"""The review page's HTTP side: it guards each request, and hands it to a view or to the desk."""

import secrets
import socket
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from console.desk import labelling, steering, topics
from console.review.guard import HEADERS, Guard
from console.review.rendering import STATIC, templates
from console.review.views import VIEWS, View
from console.review.visit import Visit
from knowledge.errors import InputError
from knowledge.store.database import Database

LARGEST_FORM = 16_000  # bytes


class Message(NamedTuple):
    """What came of a form. The next address holds only its key, so no link can forge one."""

    key: str
    text: str
    is_refusal: bool


def serve(database: Database, guard: Guard, host: str, port: int) -> None:
    is_v6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET
        )
    except OSError as fault:
        raise InputError(f"{fault.strerror}: choose another --port or --host") from None
    config = uvicorn.Config(
        application(database, guard), log_level="warning", server_header=False, ws="none"
    )
    address = f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}/"
    address += f"?token={guard.token}" if guard.is_made_up else ""
    print(f"The review page is at {address} until you press Ctrl-C.", flush=True)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > LARGEST_FORM:
            raise HTTPException(413, f"A form has at most {LARGEST_FORM:,} bytes.")
    return dict(parse_qsl(body.decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_form)]


def application(database: Database, guard: Guard) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its own documentation would load scripts from the internet
    app.mount("/static", StaticFiles(directory=STATIC))
    page = Page(database)

    def signed_in(request: Request, token: str) -> Response:
        """The redirect also takes a link's token out of the address bar."""
        if not guard.is_token(token):
            return page.render("sign-in", 401, is_wrong=True)
        response = RedirectResponse("/", 303)
        is_https = request.headers.get("origin", request.url.scheme).startswith("https")
        # A strict cookie would be withheld after a click in a terminal that runs in a browser.
        response.set_cookie(
            _cookie(request), guard.ticket, httponly=True, samesite="lax", secure=is_https
        )
        return response

    @app.middleware("http")
    async def guarded(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        path = request.scope["path"]
        response: Response
        is_open = path == "/sign-in" or path.startswith("/static/")
        if refusal := guard.refusal(request.method, request.headers):
            response = PlainTextResponse(refusal, 403)
        elif path == "/" and "token" in request.query_params:
            response = signed_in(request, request.query_params["token"])
        elif is_open or guard.admits(request.headers, request.cookies.get(_cookie(request), "")):
            response = await answer(request)
        else:
            response = page.render("sign-in", 401, is_wrong=False)
        response.headers.update(HEADERS)
        return response

    @app.post("/sign-in")
    def sign_in(form: Form, request: Request) -> Response:
        return signed_in(request, form.get("token", ""))

    @app.get("/")
    @app.get("/{name}")
    def show(request: Request) -> Response:
        return page.show(request.path_params.get("name", VIEWS[0].name), request.query_params)

    @app.post("/{name}")
    def act(name: str, form: Form, request: Request) -> Response:
        return page.act(name, request.query_params, form)

    return app


def _cookie(request: Request) -> str:
    """A browser keeps cookies by host alone, and two pages must not sign each other out."""
    return f"topictrack-{request.headers['host'].rpartition(':')[2].strip(']')}"


class Page:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._templates = templates()
        self._messages = deque[Message](maxlen=100)

    def render(self, template: str, status: int = 200, /, **variables: Any) -> Response:
        return HTMLResponse(
            self._templates.get_template(f"{template}.html").render(variables), status
        )

    def show(self, name: str, asked: Mapping[str, str]) -> Response:
        view = _view(name)
        with self._database.read() as connection:
            known = topics.every(connection)
            topic = known[0] if known else None
            try:
                topic = topics.find(
                    connection, asked.get("topic") or (topic.name if topic else None)
                )
                visit = Visit(connection, topic, asked, time.time())
                template, status, variables = view.name, 200, view.make(visit)
            except InputError as fault:
                template, status, variables = "refused", 400, {"refusal": str(fault)}

        def link(to: str, **parameters: Any) -> str:
            return _address(to, {"topic": topic and topic.name, **parameters})

        message = next((one for one in list(self._messages) if one.key == asked.get("told")), None)
        frame: dict[str, Any] = {
            "view": view,
            "views": VIEWS,
            "topics": known,
            "topic": topic,
            "message": message,
        }
        frame |= {"asked": asked, "link": link}
        frame["here"] = _address(view.name, {**asked, "topic": topic and topic.name, "told": None})
        return self.render(template, status, **frame, **variables)

    def act(self, name: str, asked: Mapping[str, str], form: Mapping[str, str]) -> Response:
        """A form is posted to the address that is to be shown next."""
        view, key = _view(name), secrets.token_hex(4)
        try:
            with self._database.write() as connection:
                topic = topics.find(connection, asked.get("topic"))
                told = _carry_out(Visit(connection, topic, form, time.time()))
            self._messages.append(Message(key, told, is_refusal=False))
        except InputError as fault:
            self._messages.append(Message(key, f"Not done: {fault}.", is_refusal=True))
        return RedirectResponse(_address(view.name, {**asked, "told": key}), 303)


def _carry_out(visit: Visit) -> str:
    connection, topic = visit.connection, visit.topic
    action = visit.choice("action", ("", "on", "off", *steering.CHECKS))
    if action in steering.CHECKS:
        subject = visit.asked.get("subject", "")
        return steering.steer(connection, topic, action, subject, visit.now)
    if not action or (number := visit.number("subject")) is None:
        raise InputError("the form does not say what to do")
    use = visit.choice("use", ("chosen", "random"))
    labelling.label(connection, topic.name, number, action == "on", use, visit.now)
    return f"Labelled {action} the topic."


def _view(name: str) -> View:
    for view in VIEWS:
        if view.name == name:
            return view
    raise HTTPException(404, "There is no such view.")


def _address(view: str, parameters: Mapping[str, Any]) -> str:
    return f"/{view}?{urlencode({name: value for name, value in parameters.items() if value})}"
