"""Take a poll straight to its route, since FastAPI's routing would be over half of its cost."""

import re
from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from slipmap_api.routes import jobs

_POLL = re.compile(r"/v1/jobs/(\w+)")
_ROUTE = next(route for route in jobs.router.routes if getattr(route, "name", "") == "get_job")


@dataclass(frozen=True)
class Shortcut:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope.get("method") == "GET" and (poll := _POLL.fullmatch(scope["path"])):
            scope["route"] = _ROUTE
            answer = await jobs.get_job(poll[1], Request(scope))
        await answer(scope, receive, send)
