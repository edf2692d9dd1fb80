"""What the two servers share: their pages, their errors, and how they listen and stop."""

import asyncio
import re
import signal
import socket
import threading
from collections.abc import Collection
from importlib.resources import files
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_IDLE_SECONDS, _STOPPING_SECONDS = 10, 15
_MOST_HEADER_BYTES = 1_000_000
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*", re.I)
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; "
    "frame-ancestors 'none'"
)


def new_app(page: str, **about: Any) -> FastAPI:
    """An app that shows `pages/<page>.html`, with its styles and scripts written into it."""

    def read(name: str) -> str:
        return files(__package__).joinpath("pages", name).read_text(encoding="utf-8")

    html = re.sub(
        r'<link rel="stylesheet" href="(.+)">', lambda link: f"<style>\n{read(link[1])}</style>", read(f"{page}.html")
    )
    html = re.sub(r'<script src="(.+)">', lambda script: f"<script>\n{read(script[1])}", html)
    # The stock documentation pages load their scripts from elsewhere, so only the description itself is served.
    app = FastAPI(docs_url=None, redoc_url=None, **about)

    app.exception_handler(HTTPException)(explained)

    @app.get("/", include_in_schema=False)
    async def show_page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"})

    return app


async def explained(request: Request, error: HTTPException) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class KnownHostsOnly:
    """Any site that a person has open can point its own name at this machine, and would then be of the same origin."""

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app, self._hosts = app, {"localhost", *(_host_name(host) for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = _host_name(Headers(scope=scope).get("host", "localhost")) if scope["type"] == "http" else "localhost"
        if name in self._hosts or name in (scope.get("server") or ()) or re.fullmatch(r"[\d.]+|\[[\da-f:.]+\]", name):
            return await self._app(scope, receive, send)
        message = "This server does not answer to that host name. If it is a proxy's, give it in --allow-host."
        await JSONResponse({"error": message}, 403)(scope, receive, send)


def _host_name(host: str) -> str:
    return re.sub(r"^https?://|(:\d+)?/?$", "", host.lower())


class _Impatient(HttpToolsProtocol):
    """uvicorn would wait for ever for a request's headers, however long, and for a client that does not read."""

    _header_bytes: int | None = 0  # It is None within a body.

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            # Java and curl offer HTTP/2 in this header, for which httptools would drop the request's body.
            head, end, body = data.partition(b"\r\n\r\n")
            data = _UPGRADE.sub(b"", head) + end + body
        super().data_received(data)
        if (self._header_bytes or 0) > _MOST_HEADER_BYTES:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def _check(self, before: object) -> None:
        unread = self.transport.get_write_buffer_size()
        is_working = self.cycle is not None and not self.cycle.response_complete and not unread
        now = None if is_working else (self.cycle, unread)
        if now and now == before:
            self.transport.abort()
        self._watch = self.loop.call_later(_IDLE_SECONDS, self._check, now)


def configured(app: FastAPI, **options: Any) -> uvicorn.Server:
    settings = {"log_level": "warning", "access_log": False, "timeout_graceful_shutdown": _STOPPING_SECONDS}
    return uvicorn.Server(uvicorn.Config(app, http=_Impatient, **{**settings, **options}))


def run(app: FastAPI, listener: socket.socket) -> None:
    server = configured(app)
    # uvicorn finishes what it has accepted and then raises the signal again, which would end the process as failed.
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, server.handle_exit) if in_main_thread else None
    try:
        server.run([listener])
    finally:
        if in_main_thread:
            signal.signal(signal.SIGTERM, previous)
