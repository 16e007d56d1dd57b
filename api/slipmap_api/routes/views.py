"""A finished job's files, tiles and readings, under each of the three ways to it."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic_core import to_json

from slipmap.schemas.views import MapPoint, Rasters, TileJson
from slipmap.service.errors import NotFoundError
from slipmap.service.lookups import read_landslides, read_point
from slipmap_api.conditional import REVALIDATED
from slipmap_api.downloads import download
from slipmap_api.problems import documented
from slipmap_api.viewing import ViewDep, ViewLinksDep, of_job, of_schedule, of_share
from slipmap_api.wmts import capabilities
from slipmap_core.mapping.legend_picture import legend_png
from slipmap_core.mapping.legends import Legend
from slipmap_core.mapping.tiles import MAX_ZOOM

_rasters = APIRouter()
_readings = APIRouter()

_Raster = Annotated[str, Path(description="As in `classes`, `classes.tif` or `factors/slope`.")]


def _sends(media_type: str, more: dict[int | str, Any] | None = None) -> dict[str, Any]:
    responses = {200: {"content": {media_type: {}}}, **(more or {})}
    return {"response_class": Response, "responses": responses}


@_rasters.get("/tiles/{name:path}/{z}/{x}/{y}.png", **_sends("image/png"))
def get_tile(
    name: _Raster, z: Annotated[int, Path(ge=0, le=MAX_ZOOM)], x: int, y: int, view: ViewDep
) -> Response:
    """Draw a 256-pixel XYZ tile in Web Mercator. It is transparent off the map and on nodata."""
    if not (0 <= x < 2**z and 0 <= y < 2**z):
        raise NotFoundError(f"there is no such tile; at zoom {z}, x and y run from 0 to {2**z - 1}")
    return view.picture(name, lambda tiles: tiles.png(z, x, y))


@_rasters.get("/tiles")
def list_rasters(view: ViewDep, links: ViewLinksDep) -> Rasters:
    """List the rasters, with the addresses of their tiles."""
    rasters = {name: links.raster(name) for name in view.outputs.rasters}
    return Rasters(job=view.outputs.job_id, wmts_url=links.wmts, rasters=rasters)


@_rasters.get("/tiles/{name:path}/tilejson.json")
def get_tilejson(name: _Raster, view: ViewDep, links: ViewLinksDep) -> TileJson:
    """Describe a raster's tiles for a web map."""
    tiles = view.outputs.tiles(name)
    return TileJson(
        name=tiles.raster.legend.title,
        tiles=[links.raster(name).tiles_url],
        bounds=tiles.bounds,
        center=tiles.centre,
        maxzoom=tiles.full_zoom,
    )


@_rasters.get("/tiles/{name:path}/legend.json")
def get_legend(name: _Raster, view: ViewDep) -> Legend:
    """Give a raster's colours, and what they mean."""
    return view.outputs.tiles(name).raster.legend


@_rasters.get("/tiles/{name:path}/legend.png", **_sends("image/png"))
def get_legend_picture(name: _Raster, view: ViewDep) -> Response:
    """Draw a raster's legend."""
    return view.picture(name, lambda tiles: legend_png(tiles.raster.legend))


@_rasters.get("/wmts/1.0.0/WMTSCapabilities.xml", **_sends("application/xml"))
def get_wmts(view: ViewDep, links: ViewLinksDep) -> Response:
    """Describe every raster as a layer of a WMTS service, for QGIS or ArcGIS."""
    headers = {"Cache-Control": REVALIDATED}
    return Response(capabilities(view.outputs, links), 200, headers, "application/xml")


_RANGES = {206: {"content": {"*/*": {}}}, **documented({416: "The range is not in it."})}


@_rasters.head("/files/{name:path}", include_in_schema=False)
@_rasters.get("/files/{name:path}", **_sends("*/*", _RANGES))
def get_file(name: str, request: Request, view: ViewDep) -> Response:
    """Download a file, or a `Range` of it. The ETag is the file's SHA-256."""
    return download(request, view.outputs.store, view.outputs.file(name), view.cache_control)


@_readings.get("/point")
def get_point(
    lon: Annotated[float, Query(ge=-180, le=180, description="In degrees east.")],
    lat: Annotated[float, Query(ge=-90, le=90, description="In degrees north.")],
    view: ViewDep,
) -> MapPoint:
    """Read the map at one place. For the reasons behind a score, start an `explain` analysis."""
    return read_point(view.outputs, lon, lat)


@_readings.get("/landslides.geojson", **_sends("application/geo+json"))
def get_landslides(
    view: ViewDep,
    limit: Annotated[int, Query(ge=1, le=50_000, description="More are thinned evenly.")] = 5000,
) -> Response:
    """Give the map's landslides as points in lon/lat. `total` counts them before thinning."""
    return view.reply(
        view.outputs.job_id,
        "application/geo+json",
        lambda: to_json(read_landslides(view.outputs, limit)),
    )


def _under(
    prefix: str, locate: Callable[..., Awaitable[None]], subject: str, *parts: APIRouter
) -> APIRouter:
    router = APIRouter(
        prefix=prefix,
        tags=[f"{subject} views"],
        dependencies=[Depends(locate)],
        generate_unique_id_function=lambda route: f"{route.name}_of_{subject}",
    )
    for part in parts:
        router.include_router(part)
    return router


jobs = _under("/jobs/{id}", of_job, "job", _rasters, _readings)
schedules = _under("/schedules/{id}/latest", of_schedule, "schedule", _rasters, _readings)
shared = _under("/shared/{token}", of_share, "share", _rasters)
shared.add_api_route("", list_rasters, include_in_schema=False)
