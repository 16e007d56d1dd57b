"""Turn users' files into layers."""

from collections.abc import Sequence
from pathlib import Path

from slipmap_core.cache import Cache
from slipmap_core.inputs.layer import Layer, LayerInfo


def import_layer(
    source: Path, folder: Path, *, crs: str | None = None, nodata: float | None = None
) -> LayerInfo:
    """Read an untrusted file in a confined process, and fill `folder` with the layer's files."""
    raise NotImplementedError


def import_files(paths: Sequence[str], cache: Cache) -> dict[str, Layer]:
    """Import local files with their sidecars, unless the cache has the same bytes already."""
    raise NotImplementedError


def bundle(path: Path, scratch: Path) -> Path:
    """Return one file to upload: the file itself, or a zip of it and all that belongs to it."""
    raise NotImplementedError
