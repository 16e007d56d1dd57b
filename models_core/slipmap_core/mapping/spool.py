"""Scratch storage for a raster's tiles, so that none has to wait in memory."""

import tempfile
import threading
from collections.abc import Hashable
from pathlib import Path


class Spool:
    """Blocks of bytes by key, in a nameless file. Any thread may put or get them."""

    def __init__(self, folder: Path) -> None:
        # Beside the output, because the system's temporary folder is often memory.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self._places: dict[Hashable, tuple[int, int]] = {}

    def put(self, key: Hashable, block: bytes) -> None:
        with self._lock:
            self._places[key] = self._file.seek(0, 2), len(block)
            self._file.write(block)

    def get(self, key: Hashable) -> bytes:
        start, size = self._places[key]
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def size(self, key: Hashable) -> int:
        return self._places[key][1]

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def close(self) -> None:
        self._file.close()
