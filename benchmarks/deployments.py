"""The service for the benchmarks that need it, started as the tests start it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from slipmap_core.synthetic import generate
from tests.service.production import running_servers
from tests.service.sending import upload_area
from tests.service.stacks import Stack

KINDS = ("embedded", "production")


@contextmanager
def deployed(kind: str, **settings: object) -> Iterator[Stack]:
    """Yield a stack that is yet to be started, with none of the caller's own settings."""
    for name in list(os.environ):
        if name.startswith(("SLIPMAP_", "AWS_")) and not name.startswith("SLIPMAP_TEST_"):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="slipmap-bench-")))
        servers = held.enter_context(running_servers()) if kind == "production" else None
        yield held.enter_context(Stack(folder, servers, **settings))


def synthetic_layers(stack: Stack, side: int) -> dict[str, Any]:
    """Import a square study area, and return its part of a spec."""
    area = generate(stack.folder / f"area{side}", rows=side, columns=side)
    return upload_area(stack.api, area)
