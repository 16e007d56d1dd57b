"""A job's status, the busiest route by far.

Every poll asks the database, so none is ever stale. But it asks only for a few plain columns, and
the reply is made again only when one of them has changed.
"""

import re
from dataclasses import dataclass
from functools import partial

from cachetools import FIFOCache
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from slipmap.service import jobs
from slipmap.service.database import Database
from slipmap_api.batching import Batcher
from slipmap_api.conditional import REVALIDATED, client_has, etag_of
from slipmap_api.dependencies import links_for
from slipmap_api.routes.jobs import router

_KEPT_BYTES = 64 << 20
_POLL = re.compile(r"/v1/jobs/(\w+)")
_ROUTE = next(route for route in router.routes if getattr(route, "name", "") == "get_job")


class Polls:
    def __init__(self, database: Database) -> None:
        self.rows = Batcher(partial(jobs.job_rows, database))
        self._marks = Batcher(partial(jobs.job_marks, database))
        self._replies = FIFOCache[object, Response](_KEPT_BYTES, lambda reply: len(reply.body))

    async def answer(self, job_id: str, request: Request) -> Response:
        links = await links_for(request)
        reply = self._replies.get((await self._marks.get(job_id), links.root))
        if reply is None:
            if (row := await self.rows.get(job_id)) is None:
                raise jobs.no_such_job(job_id)
            body = jobs.job_view(row, links).model_dump_json().encode()
            headers = {"ETag": etag_of(body), "Cache-Control": REVALIDATED}
            reply = Response(body, 200, headers, "application/json")
            self._replies[jobs.mark_of(row), links.root] = reply
        if "if-none-match" in request.headers and client_has(
            request.headers, reply.headers["etag"]
        ):
            return Response(
                None, 304, {name: reply.headers[name] for name in ("etag", "cache-control")}
            )
        return reply


@dataclass(frozen=True)
class Shortcut:
    """Takes a poll straight to its answer, since FastAPI's routing would be most of its cost."""

    app: ASGIApp
    polls: Polls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope.get("method") == "GET" and (poll := _POLL.fullmatch(scope["path"])):
            scope["route"] = _ROUTE
            answer = await self.polls.answer(poll[1], Request(scope))
        await answer(scope, receive, send)
