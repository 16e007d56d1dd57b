"""Files on their way from a request to the store. They are hashed here, but never opened."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from slipmap.service.backend import Backend
from slipmap.service.errors import UnavailableError
from slipmap.service.leftovers import note_leftovers
from slipmap.service.store import StoredFile, upload_prefix
from slipmap.service.tasks import Upload
from slipmap_core.errors import InputError
from slipmap_core.inputs.formats import sidecars_of

# Storing an upload takes far less, so the sweeper cannot remove one that is about to get its job.
_ABANDONED_AFTER_SECONDS = 86_400


@dataclass(frozen=True)
class Received:
    """One layer's files, in a local folder."""

    folder: Path
    upload: Upload


@dataclass(frozen=True)
class Tray:
    """A local folder for files that were sent together, and so may be each other's sidecars."""

    folder: Path
    files: dict[str, StoredFile] = field(default_factory=dict)

    @contextmanager
    def receive(self, given_name: str) -> Iterator[Callable[[bytes], None]]:
        """Lend a function that appends to a new file."""
        name, digest = _plain_name(given_name), hashlib.sha256()
        self.folder.mkdir(exist_ok=True)
        if (self.folder / name).exists():
            raise InputError(f"two files are named '{name}'; rename one of them")
        with (self.folder / name).open("wb") as file:

            def append(chunk: bytes) -> None:
                digest.update(chunk)
                file.write(chunk)

            yield append
            self.files[name] = StoredFile(size_bytes=file.tell(), sha256=digest.hexdigest())

    def layers(self) -> list[Received]:
        """Group the files into layers, in the order in which they came."""
        sidecars = {
            name: [path.name for path in sidecars_of(self.folder / name).values()]
            for name in self.files
        }
        attached = {sidecar for names in sidecars.values() for sidecar in names}
        return [
            Received(
                self.folder,
                Upload(filename=name, files={own: self.files[own] for own in (name, *others)}),
            )
            for name, others in sidecars.items()
            if name not in attached
        ]

    def only_layer(self, what: str) -> Received:
        layers = self.layers()
        if len(layers) != 1:
            names = ", ".join(layer.upload.filename for layer in layers) or "none"
            raise InputError(f"{what} takes one file and its sidecars, but has {names}")
        return layers[0]


@contextmanager
def storing(backend: Backend, layers_by_id: Mapping[str, Received]) -> Iterator[None]:
    """Store uploads. Those for which the block creates no job are removed again."""

    def note(after_seconds: float) -> None:
        with backend.database.transaction() as connection:
            for layer_id in layers_by_id:
                note_leftovers(connection, layer_id, after_seconds=after_seconds)

    if not layers_by_id:
        yield
        return
    note(_ABANDONED_AFTER_SECONDS)
    try:
        for layer_id, layer in layers_by_id.items():
            for name in layer.upload.files:
                backend.store.put(upload_prefix(layer_id) + name, layer.folder / name)
        yield
    finally:
        with suppress(UnavailableError):
            note(0)


def _plain_name(given: str) -> str:
    """Drop any folders, so that the name can only be a file in our own."""
    name = re.split(r"[/\\]|^[A-Za-z]:", given)[-1]
    if not name.strip(". ") or len(name.encode()) > 200 or re.search(r"[\x00-\x1f\x7f]", name):
        raise InputError(
            f"{given!r} cannot be a file's name; use up to 200 bytes of text, as in 'dem.tif'"
        )
    return name
