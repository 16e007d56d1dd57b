"""The public study areas in `SLIPMAP_TEST_DATA`, as options of `slipmap.run`."""

import os
from pathlib import Path

DATA = Path(os.environ.get("SLIPMAP_TEST_DATA") or "no-study-areas").absolute()
ABSENT = {"Skipped": "SLIPMAP_TEST_DATA names no folder of study areas"}

_ECUADOR, _PAKISTAN, _KOREA = (
    DATA / name for name in ("ecuador_rbsf", "pakistan_balakot", "korea_dem_points")
)

FROM_FILES = {
    "ecuador_rbsf": {
        "dem": _ECUADOR / "dem.tif",
        "inventory": _ECUADOR / "landslides.csv",
        "boundary": _ECUADOR / "study_mask.gpkg",
    },
    "pakistan_balakot": {
        "dem": _PAKISTAN / "AW3D30.tif",
        "inventory": _PAKISTAN / "landslides.shp",
        "categorical": [_PAKISTAN / "Geology.shp", _PAKISTAN / "Landcover.shp"],
        "distance_to": [_PAKISTAN / "Confirmed_faults.shp"],
    },
    "korea_dem_points": {
        "dem": _KOREA / "DEM.zip",
        "inventory": _KOREA / "Landslides_updated.shp",
    },
}
FROM_TABLES = {
    name: {"table": DATA / name / "samples.csv", "label": "label"}
    for name in (*FROM_FILES, "table_hongkong")
}
