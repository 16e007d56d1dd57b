"""Pages of a collection. The cursor is the last id seen, so new and deleted rows shift nothing."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Row, Select

from slipmap.schemas import Page
from slipmap.service.database import Database
from slipmap.service.tables import ID_PATTERN

Entry = TypeVar("Entry")


class Paging(BaseModel, frozen=True):
    cursor: str | None = Field(None, pattern=ID_PATTERN, description="A page's `next_cursor`.")
    limit: int = Field(50, ge=1, le=500, description="The most items on the page.")


def read_page(
    database: Database, query: Select[Any], paging: Paging, view: Callable[[Row[Any]], Entry]
) -> Page[Entry]:
    row_id = query.selected_columns.id
    if paging.cursor:
        query = query.where(row_id < paging.cursor)
    with database.connect() as connection:
        rows = connection.execute(query.order_by(row_id.desc()).limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    more = len(rows) > len(shown)
    return Page(items=[view(row) for row in shown], next_cursor=shown[-1].id if more else None)
