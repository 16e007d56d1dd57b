"""Read and delete what jobs make: layers, experiments, maps and analyses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, false, select
from sqlalchemy.exc import IntegrityError

from slipmap.schemas import (
    COLLECTIONS,
    Analysis,
    Experiment,
    Item,
    JobKind,
    JobStatus,
    Layer,
    Map,
    Name,
    Page,
)
from slipmap.service.database import Database
from slipmap.service.errors import ConflictError, NotFoundError
from slipmap.service.leftovers import note_leftovers
from slipmap.service.links import Links
from slipmap.service.paging import Paging, read_page
from slipmap.service.tables import (
    ID_PATTERN,
    is_id,
    jobs,
    layer_names,
    needs,
    schedule_needs,
    schedule_runs,
)
from slipmap.service.tasks import Upload

Shape = TypeVar("Shape", bound=Item)

KINDS: dict[type[Item], JobKind] = {
    Layer: "layer",
    Experiment: "experiment",
    Map: "map",
    Analysis: "analysis",
}
_WITH_NAMES = select(jobs, layer_names.c.name).outerjoin(layer_names)


class ItemFilter(Paging, frozen=True):
    status: JobStatus | None = Field(None, description="Only those whose job has this status.")


class LayerFilter(ItemFilter, frozen=True):
    name: Name | None = Field(None, description="Only the layer that has this name now.")


class RunFilter(ItemFilter, frozen=True):
    uses: str | None = Field(
        None, pattern=ID_PATTERN, description="Only those that read this layer, experiment or map."
    )


def list_items(
    database: Database, shape: type[Shape], only: ItemFilter, links: Links
) -> Page[Shape]:
    query = _WITH_NAMES.where(jobs.c.kind == KINDS[shape])
    if only.status:
        query = query.where(jobs.c.status == only.status)
    if isinstance(only, LayerFilter) and only.name:
        query = query.where(layer_names.c.name == only.name)
    if isinstance(only, RunFilter) and only.uses:
        users = select(needs.c.job_id).where(needs.c.needed_id == only.uses)
        query = query.where(jobs.c.id.in_(users))
    page = read_page(database, query, only, lambda row: row)
    with database.connect() as connection:
        items = _views(connection, shape, page.items, links)
    return Page(items=items, next_cursor=page.next_cursor)


def get_item(database: Database, shape: type[Shape], reference: str, links: Links) -> Shape:
    with database.connect() as connection:
        return _views(connection, shape, [_find(connection, KINDS[shape], reference)], links)[0]


def delete_item(database: Database, kind: JobKind, reference: str) -> None:
    """Delete an item with its job and files, stopping the job if it is running."""
    with database.transaction() as connection:
        remove_item(connection, _find(connection, kind, reference).id)


def remove_item(connection: Connection, item_id: str) -> None:
    """Delete an item inside a transaction, or say what still needs it and change nothing."""
    try:
        with connection.begin_nested():
            connection.execute(jobs.delete().where(jobs.c.id == item_id))
    except IntegrityError:
        users = ", ".join(_users(connection, item_id))
        raise ConflictError(f"it is still used by {users}; delete those first") from None
    note_leftovers(connection, item_id)


def _users(connection: Connection, item_id: str) -> Iterator[str]:
    its_name = select(layer_names.c.name).where(layer_names.c.layer_id == item_id)
    wanted = (schedule_needs.c.needed_id == item_id) | schedule_needs.c.layer_name.in_(its_name)
    holders = select(schedule_needs.c.schedule_id, schedule_runs.c.version).outerjoin(schedule_runs)
    for schedule_id, version in connection.execute(holders.where(wanted).limit(5)):
        yield (f"version {version} of " if version else "") + f"schedule {schedule_id}"
    readers = select(jobs.c.kind, jobs.c.id).join(needs, needs.c.job_id == jobs.c.id)
    for kind, job_id in connection.execute(readers.where(needs.c.needed_id == item_id).limit(5)):
        yield f"{kind} {job_id}"


def find_item(connection: Connection, reference: str) -> Row[Any] | None:
    """Return the item of any kind with this id, or the layer with this name."""
    return connection.execute(_WITH_NAMES.where(_is(reference))).first()


def _is(reference: str) -> ColumnElement[bool]:
    if is_id(reference):
        return jobs.c.id == reference
    # Postgres cannot even compare text with a NUL in it.
    return false() if "\0" in reference else layer_names.c.name == reference


def _find(connection: Connection, kind: JobKind, reference: str) -> Row[Any]:
    row = find_item(connection, reference)
    if row is None or row.kind != kind:
        raise NotFoundError(
            f"there is no {kind} {reference!r}; `GET /v1/{COLLECTIONS[kind]}` lists them"
        )
    return row


def _views(
    connection: Connection, shape: type[Shape], rows: Sequence[Row[Any]], links: Links
) -> list[Shape]:
    names: dict[str, dict[str, str | None]] = defaultdict(dict)
    layers = select(needs).join(jobs, jobs.c.id == needs.c.needed_id).where(jobs.c.kind == "layer")
    for need in connection.execute(layers.where(needs.c.job_id.in_([row.id for row in rows]))):
        names[need.job_id][need.needed_id] = need.layer_name

    def view(row: Row[Any]) -> Shape:
        fields = row._asdict() | {"url": links.item(row.kind, row.id), "job_url": links.job(row.id)}
        if row.kind != "layer":
            fields |= {"layer_names": names[row.id], "scores": row.result}
            return shape.model_validate(fields)
        upload = Upload.model_validate(row.spec)
        fields |= {
            "filename": upload.filename,
            "size_bytes": sum(file.size_bytes for file in upload.files.values()),
            "sha256": upload.files[upload.filename].sha256,
            "description": row.result,
        }
        return shape.model_validate(fields)

    return [view(row) for row in rows]
