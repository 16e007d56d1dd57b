"""Answer many requests with one query.

A query and its trip to a thread cost ten times as much as the rest of a poll. Requests that come
while one query runs share the next, so load makes the batches larger and the answers no staler.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

Value = TypeVar("Value")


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
                # Not the routes' threads: slow uploads may hold all of those.
                found = await asyncio.to_thread(self._load, {key for key, _ in batch})
            except Exception as error:
                for _, answer in batch:
                    if not answer.cancelled():
                        answer.set_exception(error)
            else:
                for key, answer in batch:
                    if not answer.cancelled():
                        answer.set_result(found.get(key))
        self._loading = None
