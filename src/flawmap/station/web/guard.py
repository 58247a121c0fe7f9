"""What every request passes first: where it comes from, who sends it, how often, and how large it is."""

import base64
import time
from collections import OrderedDict
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flawmap.records.station import Description, User, is_loopback
from flawmap.station.access import allows, identify

UPLOADS = ("/api/inspect", "/api/uploads")
MOST_UPLOAD, MOST_BODY = 128 << 20, 1 << 20  # Bytes.
RATE, BURST = 300, 3000  # Requests from one address: a second, and at once.
_FAILURES, _FAILURES_A_SECOND = 10, 0.2  # The same for wrong passwords.
_CLIENTS = 4096
_READING = ("GET", "HEAD")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
# A coil's page holds its own script, as it does when it is opened from disk.
PAGE_POLICY = {"Content-Security-Policy": _HEADERS["Content-Security-Policy"] + "; script-src 'self' 'unsafe-inline'"}


class _Buckets:
    """Each address may spend `burst` at once, and earns `rate` a second."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst, self._left = rate, burst, OrderedDict[str, tuple[float, float]]()

    def spend(self, client: str, cost: int) -> bool:
        now = time.monotonic()
        left, then = self._left.pop(client, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._rate)
        self._left[client] = left - cost * (left >= 1), now
        if len(self._left) > _CLIENTS:
            self._left.popitem(last=False)
        return left >= 1


class Guard:
    """A request that passes has `user` in its state: None if the station has no users."""

    def __init__(self, app: ASGIApp, described: Description) -> None:
        self._app, self._users = app, described.users
        self._requests, self._failures = _Buckets(RATE, BURST), _Buckets(_FAILURES_A_SECOND, _FAILURES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        most, received = MOST_UPLOAD if scope["path"] in UPLOADS else MOST_BODY, 0
        too_large = HTTPException(413, f"the body is over the limit of {most >> 20} MB", {"Connection": "close"})

        async def counted() -> Message:
            nonlocal received
            received += len((message := await receive()).get("body", b""))
            if received > most:
                raise too_large
            return message

        async def with_headers(message: Message) -> None:
            for name, value in _HEADERS.items() if message["type"] == "http.response.start" else ():
                MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        try:
            scope.setdefault("state", {})["user"] = self._admit(scope, headers := Headers(scope=scope))
            if int(headers.get("content-length", 0)) > most:
                raise too_large
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await answer(scope, receive, with_headers)
        return await self._app(scope, counted, with_headers)

    def _admit(self, scope: Scope, headers: Headers) -> User | None:
        self._refuse_other_pages(scope["method"], headers)
        client = (scope.get("client") or ("",))[0]
        if not self._requests.spend(client, 1):
            raise HTTPException(429, f"over the limit of {RATE} requests a second", {"Retry-After": "1"})
        if not self._users:
            return None
        if not self._failures.spend(client, 0):
            raise HTTPException(429, "too many wrong passwords", {"Retry-After": "5"})
        if not (user := self._user(headers.get("authorization", ""))):
            self._failures.spend(client, "authorization" in headers)
            raise HTTPException(
                401, "give a name and password", {"WWW-Authenticate": 'Basic realm="flawmap", charset="UTF-8"'}
            )
        if scope["method"] not in _READING and not allows(user.right, "decide"):
            raise HTTPException(403, f"{user.name} may only read")
        return user

    def _refuse_other_pages(self, method: str, headers: Headers) -> None:
        host, name = headers.get("host", ""), ""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
        # Another site can point its own name at this machine. With users, it would still lack a password.
        if not (self._users or is_loopback(name)):
            raise HTTPException(403, "with no [[users]], the station answers only at localhost or 127.0.0.1")
        following_a_link = method in _READING and headers.get("sec-fetch-dest") == "document"
        elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not following_a_link
        if elsewhere or headers.get("origin", f"://{host}").partition("://")[2] != host:
            raise HTTPException(403, "another web page may not use the station")

    def _user(self, authorization: str) -> User | None:
        scheme, _, token = authorization.partition(" ")
        with suppress(ValueError):
            name, _, password = base64.b64decode(token).decode().partition(":")
            return identify(self._users, name, password) if scheme.lower() == "basic" else None
        return None
