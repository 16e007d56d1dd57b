"""Answer many requests with one query.

A query and its trip to a thread cost ten times as much as the rest of a poll. Requests that come
while one query runs share the next, so load makes the batches larger and the answers no staler.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from slipmap.service.errors import UnavailableError

Value = TypeVar("Value")

# libpq waits for ever on a server that hangs with its connections open. Every request's key is
# looked up here, so this limit turns such a hang into 503 for all of them.
_PATIENCE_SECONDS = 5


class Batcher(Generic[Value]):
    def __init__(self, load: Callable[[Collection[str]], Mapping[str, Value]]) -> None:
        self._load = load
        self._waiting: list[tuple[str, asyncio.Future[Value | None]]] = []
        self._loading: asyncio.Task[None] | None = None

    def get(self, key: str) -> asyncio.Future[Value | None]:
        answer: asyncio.Future[Value | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((key, answer))
        if self._loading is None:
            self._loading = asyncio.create_task(self._load_batches())
        return answer

    async def _load_batches(self) -> None:
        while batch := self._waiting:
            self._waiting = []
            try:
                found = await self._load_in_time({key for key, _ in batch})
            except Exception as error:
                for _, answer in batch:
                    if not answer.cancelled():
                        answer.set_exception(error)
            else:
                for key, answer in batch:
                    if not answer.cancelled():
                        answer.set_result(found.get(key))
        self._loading = None

    async def _load_in_time(self, keys: Collection[str]) -> Mapping[str, Value]:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                # Not the routes' threads: slow uploads may hold all of those.
                return await asyncio.to_thread(self._load, keys)
        except TimeoutError as error:
            raise UnavailableError("database") from error
