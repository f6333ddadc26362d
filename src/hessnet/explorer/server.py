"""The local server. It keeps no state, and the only files that it reads are its own page's."""

import json
import socket
import sys
import webbrowser
from importlib.resources import files
from threading import Thread
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hessnet.explorer.pages import Pages

HOST, MOST_BYTES = "127.0.0.1", 500_000
_USUAL_PORT = 8650
_FILES = {
    "/": ("explorer/static/index.html", "text/html"),
    "/explorer.js": ("explorer/static/explorer.js", "text/javascript"),
    "/morph.js": ("explorer/static/morph.js", "text/javascript"),
    "/address.js": ("explorer/static/address.js", "text/javascript"),
    "/later.js": ("explorer/static/later.js", "text/javascript"),
    "/model.css": ("explorer/static/model.css", "text/css"),
    "/explorer.css": ("explorer/static/explorer.css", "text/css"),
    "/icon.svg": ("explorer/static/icon.svg", "image/svg+xml"),
    "/trace.css": ("tracing/templates/trace.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class OwnPageOnly:
    """Refuses other sites' pages, also those that point a name of their own at this machine."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        host = headers.get("host", "")
        own = host.partition(":")[0] in (HOST, "localhost")
        if own and headers.get("origin") in (None, f"http://{host}"):
            await self.app(scope, receive, send)
        else:
            refusal = PlainTextResponse(f"The explorer answers only its own page, at {HOST}.", 403)
            await refusal(scope, receive, send)


def application(pages: Pages) -> Starlette:
    async def view(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            body += chunk[: MOST_BYTES + 1 - len(body)]
        if len(body) > MOST_BYTES:
            return JSONResponse(
                {"error": f"this is too large; the limit is {MOST_BYTES:,} bytes"}, 413
            )
        try:
            return JSONResponse(await run_in_threadpool(pages.answer, *_arguments(body)))
        except ValueError as error:
            return JSONResponse({"error": str(error)}, 422)

    routes = [Route("/view", view, methods=["POST"])]
    for url, (path, kind) in _FILES.items():
        content = files("hessnet").joinpath(path).read_bytes()
        routes.append(Route(url, Response(content, media_type=kind, headers=_HEADERS)))
    return Starlette(routes=routes, middleware=[Middleware(OwnPageOnly)])


def _arguments(body: bytes) -> tuple[Any, ...]:
    match request := json.loads(body):
        case {"state": dict(state), "name": str(name), "value": str(value)} if all(
            isinstance(text, str) for text in state.values()
        ):
            return state, name, value, request.get("narrow") is True
    raise ValueError("a request holds a state, a name and a value, all as text")


def listener(port: int | None) -> socket.socket:
    """Port 0 is any that is free. The usual one comes first, so that a shared URL opens."""
    try:
        server = socket.create_server((HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listener(0)
        raise ValueError(f"port {port} cannot be used ({error.strerror}); try --port 0") from None
    # Or a reply's body waits 40 ms for the acknowledgement of its head.
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


def server_for(pages: Pages) -> uvicorn.Server:
    config = uvicorn.Config(application(pages), log_level="warning", lifespan="off", ws="none")
    return uvicorn.Server(config)


def serve(pages: Pages, port: int | None, *, browser: bool) -> None:
    with listener(port) as sock:
        url = f"http://{HOST}:{sock.getsockname()[1]}/"
        print(url, flush=True)
        print("The explorer is running. Press Ctrl-C to stop it.", file=sys.stderr)
        if browser:
            # A browser that runs in the terminal would otherwise hold up the server.
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server_for(pages).run([sock])
