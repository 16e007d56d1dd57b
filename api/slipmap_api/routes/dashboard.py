"""The dashboard: static files that need no key, and that use only the public API."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from slipmap_core.inputs.formats import FORMATS

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; img-src 'self' data:; style-src 'self'"
)
_REPORT_POLICY = f"{_POLICY} 'unsafe-inline'"
"""A report carries its own styles, and its frame inherits the policy of the page around it."""
# Some systems' own tables call a script plain text, which a browser refuses to run.
_MEDIA_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}
_FILES = StaticFiles(directory=Path(__file__).parents[1] / "static")

router = APIRouter(include_in_schema=False)


@router.get("/")
async def get_dashboard(request: Request) -> Response:
    return await _send("index.html", request)


@router.get("/report")
async def get_report_frame(request: Request) -> Response:
    return await _send("report.html", request, _REPORT_POLICY)


@router.get("/static/sidecars.json")
async def get_sidecars() -> dict[str, tuple[str, ...]]:
    """Let the page group dropped files by the same table as an upload is checked against."""
    return {extension: format.sidecars for extension, format in FORMATS.items()}


@router.get("/static/{name:path}")
async def get_static(name: str, request: Request) -> Response:
    return await _send(name, request)


async def _send(name: str, request: Request, policy: str = _POLICY) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers["Content-Security-Policy"] = policy
    response.headers["Referrer-Policy"] = "no-referrer"
    # The names carry no version, so a browser must ask again, or it would mix two releases.
    response.headers["Cache-Control"] = "no-cache"
    if media_type := _MEDIA_TYPES.get(Path(name).suffix):
        response.headers["Content-Type"] = media_type
    return response
