"""Where a spec's references lead: to files on this machine, or to a service's store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from slipmap_core.cache import Cache
from slipmap_core.errors import InputError
from slipmap_core.inputs.importing import import_files
from slipmap_core.inputs.layer import Layer


class Library(Protocol):
    def layers(self, references: Sequence[str], cache: Cache) -> Mapping[str, Layer]:
        """Return the imported layer for each reference."""

    def file(self, run: str, name: str, cache: Cache) -> Path:
        """Return one file of a finished experiment or map; raise `InputError` if it has none."""


class LocalFiles:
    """Layers are paths of files, and runs are paths of folders."""

    def layers(self, references: Sequence[str], cache: Cache) -> Mapping[str, Layer]:
        return import_files(references, cache)

    def file(self, run: str, name: str, cache: Cache) -> Path:
        path = Path(run, name)
        if not path.is_file():
            raise InputError(f"'{run}' has no {name}; give the folder that a run wrote its map to")
        return path


LOCAL_FILES = LocalFiles()
