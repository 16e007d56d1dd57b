"""The routes that need no key: health, metrics and the API's documentation."""

from importlib.metadata import version

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from slipmap.schemas import Health
from slipmap.service.metrics import JobMetrics
from slipmap_api.dependencies import BackendDep
from slipmap_api.envelope import REQUEST_SECONDS
from slipmap_api.problems import documented

VERSION = version("slipmap")

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def get_health() -> Health:
    """Answer as long as this process is alive."""
    return Health(version=VERSION)


@router.get("/readyz", responses=documented({503: "The problem says which of them is away."}))
def get_readiness(backend: BackendDep) -> Health:
    """Answer 200 if the database, the store and the broker all do."""
    for part in backend.database, backend.store, backend.queue:
        part.check()
    return Health(version=VERSION)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(backend: BackendDep) -> Response:
    """Give counts and times for Prometheus. They name no layer, job or key."""
    registry = CollectorRegistry()
    registry.register(JobMetrics(backend.database))
    registry.register(REQUEST_SECONDS)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/docs", include_in_schema=False)
async def get_docs() -> Response:
    # Relative addresses work offline, and under any prefix that a proxy adds.
    return get_swagger_ui_html(
        title="slipmap API",
        openapi_url="openapi.json",
        swagger_js_url="docs/assets/swagger-ui-bundle.js",
        swagger_css_url="docs/assets/swagger-ui.css",
        swagger_favicon_url="docs/assets/favicon.png",
    )
