"""What surrounds every request: its id, its line in the log, its metrics and its errors."""

import re
import secrets
import time
from dataclasses import dataclass
from functools import cache

import structlog
from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slipmap_api.problems import problem_for

REQUEST_SECONDS = Histogram(
    "slipmap_http_request_seconds",
    "Time to answer a request, in this API process.",
    ["route", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
    registry=None,
)
_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)

_timer = cache(REQUEST_SECONDS.labels)

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Envelope:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        given = dict(scope["headers"]).get(b"x-request-id", b"").decode("latin-1")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        # The server runs each request in a context of its own, so this needs no undoing.
        structlog.contextvars.bind_contextvars(request_id=request_id)
        started, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self.app(scope, receive, send_marked)
        except Exception as error:
            if status:  # Too late to answer: the server logs it, and drops the connection.
                raise
            await problem_for(error, request_id)(scope, receive, send_marked)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    _timer(getattr(scope.get("route"), "name", "none"), status).observe(seconds)
    is_routine = status < 400 and scope["method"] in ("GET", "HEAD")
    (log.debug if is_routine else log.info)(
        "request",
        method=scope["method"],
        path=scope["path"],
        status=status,
        seconds=round(seconds, 4),
        key_id=getattr(scope.get("auth"), "id", None),
    )
