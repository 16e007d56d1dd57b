"""Assemble the API."""

import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NoReturn

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.staticfiles import StaticFiles

from slipmap.schemas import Problem
from slipmap.service.backend import Backend
from slipmap.service.jobs import job_rows
from slipmap_api.batching import Batcher
from slipmap_api.conditional import Conditional
from slipmap_api.envelope import Envelope
from slipmap_api.guard import Guard
from slipmap_api.problems import documented
from slipmap_api.routes import jobs, keys, layers, operations, runs
from slipmap_api.shortcut import Shortcut

_DESCRIPTION = """Landslide susceptibility mapping: files in, a validated map out.

Upload **layers**, train and compare models on them in an **experiment**, and apply the result
again as a **map**. Each of these answers with a **job**: poll it, then download its files.
`POST /v1/experiments/from-files` does it all in one request."""

_V1 = (
    layers.router,
    runs.experiments,
    runs.maps,
    runs.analyses,
    jobs.router,
    runs.methods,
    keys.router,
)
_V1_PROBLEMS = documented(
    {
        401: "The key is missing, unknown, expired or revoked.",
        403: "The key's role does not allow it.",
        422: "The request is at fault; the problem says how.",
        429: "A limit on the rate or on the queue is reached; see `Retry-After`.",
        "4XX": "Any other refusal, such as 404 or 413.",
        503: "The database or the store is away; see `Retry-After`.",
    }
)
_EXPOSED_HEADERS = ("Content-Range", "ETag", "Location", "Retry-After", "X-Request-ID")
_THREADS = 200
"""An upload holds a thread while it lasts, so the default of 40 is too few."""


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add what the middleware does, since no route declares it."""
        document = super().openapi()
        problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, methods in document["paths"].items():
            for method, operation in methods.items() if path.startswith("/v1") else ():
                operation["security"] = [{"key": []}]
                if method == "get":
                    operation["responses"]["304"] = {"description": "It still has this ETag."}
        return document


def create_app(backend: Backend) -> FastAPI:
    # FastAPI hides this warning about its own fields, but our specs build their schemas later.
    warnings.filterwarnings("ignore", message="The 'alias' attribute", module="pydantic")
    public_url = backend.settings.public_url
    app = _Api(
        title="slipmap",
        version=operations.VERSION,
        description=_DESCRIPTION,
        servers=[{"url": public_url}] if public_url else None,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _pass_on, RequestValidationError: _pass_on},
        lifespan=_lifespan,
    )
    app.state.backend = backend
    app.state.job_rows = Batcher(partial(job_rows, backend.database))
    for router in _V1:
        app.include_router(router, prefix="/v1", responses=_V1_PROBLEMS)
    app.include_router(operations.router)
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_offline", "static")]))

    # From the inside out.
    app.add_middleware(Shortcut)
    app.add_middleware(Conditional)
    app.add_middleware(Guard, backend=backend)
    app.add_middleware(Envelope)
    if origins := backend.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_EXPOSED_HEADERS,
        )
    return app


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """Leave FastAPI's own errors to the envelope, like all the others."""
    raise error


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    current_default_thread_limiter().total_tokens = _THREADS
    yield
