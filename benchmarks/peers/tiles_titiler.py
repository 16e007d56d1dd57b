# /// script
# requires-python = ">=3.11"
# dependencies = ["titiler.core", "uvicorn[standard]"]
# ///
"""Serve one folder's COGs with titiler, tuned as its guide says: `tiles_titiler.py FOLDER PORT`.

Its colour maps are registered once from `NAME.json` in the working folder, not sent with each tile.
"""

import json
import os
import sys
from pathlib import Path

os.environ |= {
    "GDAL_CACHEMAX": "200",
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_BAND_BLOCK_CACHE": "HASHSET",
    "VSI_CACHE": "TRUE",
    "VSI_CACHE_SIZE": "5000000",
}

import uvicorn
from fastapi import FastAPI
from rio_tiler.colormap import cmap
from titiler.core.dependencies import create_colormap_dependency
from titiler.core.factory import TilerFactory

colours = {
    path.stem: dict(enumerate(map(tuple, json.loads(path.read_bytes()))))
    for path in Path().glob("*.json")
}
paths = {name: f"{sys.argv[1]}/{name}.tif" for name in colours}


def path_of(raster: str) -> str:
    return paths[raster]


tiler = TilerFactory(
    path_dependency=path_of, colormap_dependency=create_colormap_dependency(cmap.register(colours))
)
app = FastAPI()
app.include_router(tiler.router)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), access_log=False)
