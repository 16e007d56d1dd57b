"""Copy a raster's full-resolution pixels into our own files, and describe them."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, RasterioError
from rasterio.windows import Window

from slipmap_core.errors import InputError
from slipmap_core.inputs import limits
from slipmap_core.inputs.codes import NEVER_DATA, code_text
from slipmap_core.inputs.crs import chosen_crs, raster_bounds, stated_crs, vertical_unit
from slipmap_core.inputs.layer import Band, LayerInfo, band_path
from slipmap_core.inputs.reader.annotations import BandNotes, read_annotations
from slipmap_core.inputs.reader.staging import Dataset
from slipmap_core.inputs.reader.tally import Tally
from slipmap_core.inputs.reader.text import read_text

_TILE = 256
_CHUNK_BYTES = 16 * 2**20
_DEFAULT_BAND_NAME = re.compile(r"(band|layer)[ _]?\d+", re.IGNORECASE)


def import_raster(
    dataset: Dataset, info: LayerInfo, folder: Path, crs: str | None, nodata: float | None
) -> LayerInfo:
    annotations = read_annotations(dataset)
    errors = (RasterioError, CPLE_BaseError, CRSError)
    with rasterio.Env(), dataset.blamed_for(*errors), _open(dataset) as source:
        stated = annotations.crs or (source.crs and source.crs.to_wkt(version="WKT2_2019"))
        if not stated and (file := dataset.sidecar(".prj")):
            stated = read_text(file)
        transform = _transform(source, annotations.transform)
        notes = [annotations.bands.get(number, BandNotes()) for number in source.indexes]
        tallies = [
            Tally(np.dtype(dtype), own if note.nodata is None else note.nodata, nodata)
            for dtype, own, note in zip(source.dtypes, source.nodatavals, notes, strict=True)
        ]
        _copy_pixels(source, tallies, folder)
        bands: list[Band] = []
        warnings: list[str] = []
        for index, (tally, note) in enumerate(zip(tallies, notes, strict=True)):
            fills = tally.settle_fill_values()
            if _is_only_a_mask(source, index, tally):
                band_path(folder, index).unlink()
                continue
            bands.append(_describe(source, index, tally, note, tuple(fills), stated))
            where = f" in band {index + 1}" if source.count > 1 else ""
            warnings += _warnings(tally, fills, where)
        shape = source.shape
    found = {
        "crs": chosen_crs(crs) if crs else stated_crs(stated),
        "shape": shape,
        "transform": transform and transform[:6],
        "bounds": transform and raster_bounds(transform, shape),
        "bands": tuple(bands),
        "warnings": tuple(warnings),
    }
    return info.model_copy(
        update=found | bands[0].model_dump(include={"valid_cells", "min", "max"})
    )


def _open(dataset: Dataset) -> Any:
    if mask := dataset.sidecar(".msk"):  # GDAL would open it with whichever driver fits.
        with rasterio.open(mask, driver="GTiff") as source:
            _check_size(source)
    # Every read is at full resolution, never of an overview: a tag can make any file one of those.
    source = rasterio.open(dataset.path, driver=dataset.format.driver)
    _check_size(source)
    return source


def _check_size(source: Any) -> None:
    if not source.count or any("complex" in dtype for dtype in source.dtypes):
        raise InputError("it has no band of real numbers; export the band that you need")
    cure = "clip it to the study area, or use larger cells"
    limits.require_within(limits.BANDS, source.count, "bands", "keep only those that are needed")
    limits.require_within(limits.SIDE_CELLS, max(source.shape), "cells along one side", cure)
    limits.require_within(limits.CELLS, math.prod(source.shape) * source.count, "cells", cure)
    block = max(map(math.prod, source.block_shapes)) * _cell_bytes(source)
    limits.require_within(limits.BLOCK_BYTES, block, "bytes in a block", "save it with tiles")


def _cell_bytes(source: Any) -> int:
    return sum(np.dtype(dtype).itemsize for dtype in source.dtypes)


def _transform(source: Any, annotated: Affine | None) -> Affine | None:
    transform = annotated or source.transform
    if transform.is_identity and source.gcps[0]:
        raise InputError(
            "it is placed by ground control points, not on a grid; warp it first, as with gdalwarp"
        )
    usable = all(abs(term) < NEVER_DATA for term in transform) and not transform.is_degenerate
    return transform if usable and not transform.is_identity else None


def _is_masked(source: Any, index: int) -> bool:
    return MaskFlags.per_dataset in source.mask_flag_enums[index]


def _stored_type(source: Any, index: int) -> np.dtype[Any]:
    """A band keeps its type, unless it has masked cells, which only NaN can mark."""
    dtype = np.dtype(source.dtypes[index])
    return np.promote_types(dtype, np.float32) if _is_masked(source, index) else dtype


def _copy_pixels(source: Any, tallies: list[Tally], folder: Path) -> None:
    with ExitStack() as stack:
        targets = [
            stack.enter_context(_create(band_path(folder, index), source, index, tally))
            for index, tally in enumerate(tallies)
        ]
        masked = [_is_masked(source, index) for index in range(source.count)]
        for window in _chunks(source):
            valid = (
                source.read_masks(masked.index(True) + 1, window=window) > 0
                if any(masked)
                else None
            )
            for index, cells in enumerate(_read_bands(source, window)):
                if valid is not None and masked[index]:
                    cells = cells.astype(_stored_type(source, index), copy=False)
                    unclean = tallies[index].add(cells[valid])
                    cells[~valid] = np.nan
                else:
                    unclean = tallies[index].add(cells.ravel())
                if unclean:
                    np.copyto(cells, np.nan, where=np.abs(cells) >= NEVER_DATA)
                targets[index].write(cells[np.newaxis], window=window)


def _read_bands(source: Any, window: Window) -> list[NDArray[Any]]:
    if len(set(source.dtypes)) == 1:  # One call decodes each interleaved block only once.
        return list(source.read(window=window))
    return [source.read(number, window=window) for number in source.indexes]


def _create(path: Path, source: Any, index: int, tally: Tally) -> Any:
    dtype = _stored_type(source, index)
    # Whole numbers shrink manyfold. Floats shrink little, at several times the cost of a copy.
    packing = {} if dtype.kind == "f" else {"compress": "zstd", "zstd_level": 1}
    return rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=source.height,
        width=source.width,
        count=1,
        dtype=dtype,
        transform=Affine.translation(0, source.height) * Affine.scale(1, -1),
        # Tiles that hold nothing but this value take no space.
        nodata=next(iter(tally.marks), math.nan if dtype.kind == "f" else None),
        sparse_ok=True,
        tiled=True,
        blockxsize=_TILE,
        blockysize=_TILE,
        bigtiff="if_safer",
        **packing,
    )


def _chunks(source: Any) -> Iterator[Window]:
    """Cut a raster along the edges of our tiles, into pieces no smaller than its own blocks."""
    rows, columns = (_TILE * math.ceil(side / _TILE) for side in source.block_shapes[0])
    tile_bytes = _cell_bytes(source) * _TILE
    columns *= max(1, _CHUNK_BYTES // (_cell_bytes(source) * rows * columns))
    columns = min(columns, max(1, limits.BLOCK_BYTES // (tile_bytes * rows)) * _TILE)
    for top in range(0, source.height, rows):
        for left in range(0, source.width, columns):
            yield Window(
                left, top, min(columns, source.width - left), min(rows, source.height - top)
            )


def _is_only_a_mask(source: Any, index: int, tally: Tally) -> bool:
    """GDAL calls the fourth band of any 8-bit image alpha, even when it is the near infrared."""
    is_alpha = source.colorinterp[index] == ColorInterp.alpha and 0 < index == source.count - 1
    return is_alpha and tally.codes is not None and len(tally.codes) <= 2


def _describe(
    source: Any,
    index: int,
    tally: Tally,
    note: BandNotes,
    fills: tuple[float, ...],
    crs: str | None,
) -> Band:
    scale, offset = note.scale or source.scales[index] or 1, note.offset or source.offsets[index]
    ends = sorted(end * scale + offset for end in (tally.low, tally.high)) if tally.valid else []
    if not all(abs(number) < math.inf for number in (scale, offset, *ends)):
        raise InputError(f"band {index + 1} has no usable scale and offset; export it again")
    name = (note.name or source.descriptions[index] or "").strip()
    codes = None if tally.codes is None else tuple(sorted(tally.codes))
    titles = tuple(note.titles.get(code, "")[:200] for code in codes or ())
    return Band(
        name="" if _DEFAULT_BAND_NAME.fullmatch(name) else name[:200],
        data_type=_stored_type(source, index).name,
        valid_cells=tally.valid,
        min=min(ends, default=None),
        max=max(ends, default=None),
        scale=scale,
        offset=offset,
        unit=(note.unit or source.units[index] or vertical_unit(crs))[:200],
        nodata=tally.marks,
        fill_values=fills,
        has_palette=source.colorinterp[index] == ColorInterp.palette,
        codes=codes,
        titles=titles if any(titles) else (),
    )


def _warnings(tally: Tally, fills: dict[float, int], where: str) -> Iterator[str]:
    if tally.not_numbers:
        yield f"NaN or infinity in {tally.not_numbers:,} of its cells{where} counts as nodata"
    for fill, cells in fills.items():
        yield (
            f"{cells:,} cells{where} are {code_text(fill)}, far outside its other values, and "
            "count as nodata; set `nodata` on the layer to overrule that"
        )
