"""The core's view of the store: the layers and runs that one task may read."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from slipmap.service.errors import UnavailableError
from slipmap.service.store import Store
from slipmap.service.tasks import Published
from slipmap_core.cache import Cache
from slipmap_core.errors import InputError
from slipmap_core.inputs.layer import Layer

Result = TypeVar("Result")

PATIENCE_SECONDS = 600


def patiently(use_store: Callable[..., Result], *arguments: object) -> Result:
    """Wait out a short outage of the store: that costs less than doing the job again."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return use_store(*arguments)
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


@dataclass(frozen=True)
class StoredLibrary:
    store: Store
    needs: Mapping[str, Published]

    def layers(self, references: Sequence[str], cache: Cache) -> Mapping[str, Layer]:
        def open_layer(layer: Published) -> Layer:
            folder = patiently(self.store.folder, layer.prefix, layer.files, cache)
            return Layer.open(folder, layer.layer_name)

        return {reference: open_layer(self.needs[reference]) for reference in references}

    def file(self, run: str, name: str, cache: Cache) -> Path:
        found = self.needs[run]
        if name not in found.files:
            raise InputError(f"{found.kind} {run} has no {name}; it has {', '.join(found.files)}")
        return patiently(self.store.folder, found.prefix, {name: found.files[name]}, cache) / name
