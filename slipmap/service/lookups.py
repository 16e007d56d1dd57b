"""Quick readings of a finished map: its values at a place, and its landslides."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from slipmap.schemas.views import MapPoint
from slipmap.service.outputs import Outputs
from slipmap_core.inputs.crs import LONLAT, transformer

_INVENTORIES = ("inventory.csv", "test_inventory.csv")
_NOT_LANDSLIDES = ("labelled as an absence", "has no label")
_READ_BYTES = 4 << 20


def read_point(outputs: Outputs, lon: float, lat: float) -> MapPoint:
    classes = outputs.tiles("classes").raster
    x, y = transformer(LONLAT, classes.grid.crs).transform(lon, lat)
    score, class_value, uncertainty, applicable = (
        outputs.tiles(name).raster.value_at(x, y) if name in outputs.rasters else None
        for name in ("susceptibility", "classes", "uncertainty", "applicability")
    )
    names = {swatch.value: swatch.label for swatch in classes.legend.swatches}
    return MapPoint(
        score=score,
        class_value=class_value,
        class_name=None if class_value is None else names[class_value],
        uncertainty=uncertainty,
        applicable=applicable,
    )


def read_landslides(outputs: Outputs, limit: int) -> dict[str, Any]:
    """Return GeoJSON points. Past `limit`, it keeps every 2nd, 4th or 8th record, and so on."""
    to_lonlat = transformer(outputs.tiles("classes").raster.grid.crs, LONLAT)
    kept, step, total = [], 1, 0
    for total, record in enumerate(_records(outputs), 1):
        if (total - 1) % step == 0:
            kept.append(record)
        if len(kept) > limit:
            kept, step = kept[::2], 2 * step
    x, y = (np.array([record[axis] for record in kept], np.float64) for axis in "xy")
    places = np.transpose(to_lonlat.transform(x, y)).round(7)
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": place.tolist()},
            "properties": {
                "record": int(record["record"]),
                **{name: record[name] for name in ("date", "type", "reason")},
                "used": record["used"] == "1",
                "held_out_set": record["file"] != _INVENTORIES[0],
            },
        }
        for record, place in zip(kept, places, strict=True)
        if np.isfinite(place).all()
    ]
    return {"type": "FeatureCollection", "total": total, "features": features}


def _records(outputs: Outputs) -> Iterator[dict[str, str]]:
    for name in filter(outputs.files.__contains__, _INVENTORIES):
        file = io.BufferedReader(outputs.open(name), _READ_BYTES)
        with io.TextIOWrapper(file, "utf-8", newline="") as text:
            for record in csv.DictReader(text):
                if record["x"] and record["reason"] not in _NOT_LANDSLIDES:
                    yield record | {"file": name}
