"""The routes that layers, experiments, maps and analyses have in common."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from slipmap.schemas import COLLECTIONS, Item, Page
from slipmap.service import items
from slipmap_api.dependencies import BackendDep, LinksDep
from slipmap_api.problems import documented


def collection(shape: type[Item], filters: type[items.ItemFilter]) -> APIRouter:
    """Return a router that lists, reads and deletes one kind of item."""
    kind = items.KINDS[shape]
    plural = COLLECTIONS[kind]
    router = APIRouter(prefix=f"/{plural}", tags=[plural])

    @router.get("", name=f"list_{plural}", response_model=Page[shape])  # type: ignore[valid-type]
    def list_items(
        only: Annotated[filters, Query()],  # type: ignore[valid-type]
        backend: BackendDep,
        links: LinksDep,
    ) -> Any:
        """List them, newest first."""
        return items.list_items(backend.database, shape, only, links)

    @router.get("/{id:path}", name=f"get_{kind}", response_model=shape)
    def get_item(id: str, backend: BackendDep, links: LinksDep) -> Any:
        """Read one by its id or, if it is a layer, by its name."""
        return items.get_item(backend.database, shape, id, links)

    in_use = documented({409: "Something else depends on it."})

    @router.delete("/{id:path}", name=f"delete_{kind}", status_code=204, responses=in_use)
    def delete_item(id: str, backend: BackendDep) -> None:
        """Delete it with its job and its files. A job that is still running stops."""
        items.delete_item(backend.database, kind, id)

    return router
