# /// script
# dependencies = ["pyflwdir", "pyogrio", "rasterio", "scikit-learn", "scipy", "shapely"]
# ///
"""A forest map from raw files, as a skilled user would script it: FOLDER SCRATCH.

It makes the same 14 factors, fits once, validates nothing and writes one raster.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyflwdir
import pyogrio.raw
import rasterio
import shapely
from rasterio.features import rasterize
from scipy.ndimage import distance_transform_edt
from sklearn.ensemble import RandomForestClassifier

folder, scratch = map(Path, sys.argv[1:3])


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1).astype(np.float32)


def shapes(name):
    _, _, geometries, columns = pyogrio.raw.read(folder / name)
    return shapely.from_wkb(geometries), columns


def gdaldem(kind):
    out = scratch / f"{kind}.tif"
    subprocess.run(["gdaldem", kind, folder / "dem.tif", out, "-compute_edges", "-q"], check=True)
    return read(out)


def curvatures(heights, cell):
    z = np.pad(heights, 1, mode="edge")
    g, h = (z[1:-1, 2:] - z[1:-1, :-2]) / (2 * cell), (z[:-2, 1:-1] - z[2:, 1:-1]) / (2 * cell)
    r = (z[1:-1, 2:] - 2 * heights + z[1:-1, :-2]) / cell**2
    t = (z[:-2, 1:-1] - 2 * heights + z[2:, 1:-1]) / cell**2
    s = (z[:-2, 2:] + z[2:, :-2] - z[:-2, :-2] - z[2:, 2:]) / (4 * cell**2)
    scale = 100 / np.maximum(g * g + h * h, 1e-12)
    twist = 2 * s * g * h
    return -scale * (r * h * h - twist + t * g * g), scale * (r * g * g + twist + t * h * h)


def factors(heights, transform):
    cell, slope = transform.a, gdaldem("slope")
    catchment = pyflwdir.from_dem(heights, transform=transform).upstream_area("cell") * cell
    catchment, angle = catchment.astype(np.float32), np.radians(slope)
    rocks, (names,) = shapes("geology.gpkg")
    codes = zip(rocks, np.unique(names, return_inverse=True)[1], strict=True)
    faults = rasterize(shapes("faults.gpkg")[0], heights.shape, transform=transform)
    return np.stack(
        [
            *(heights, slope, gdaldem("aspect"), *curvatures(heights, cell)),
            np.log(catchment / np.maximum(np.tan(angle), 0.001)),
            catchment * np.tan(angle),
            (catchment / 22.13) ** 0.6 * (np.sin(angle) / 0.0896) ** 1.3,
            distance_transform_edt(catchment * cell < 5e5, cell),
            distance_transform_edt(faults == 0, cell),
            rasterize(codes, heights.shape, transform=transform),
            *(read(folder / name) for name in ("rainfall.tif", "geology.tif", "law.tif")),
        ],
        dtype=np.float32,
    )


pyflwdir.from_dem(np.random.default_rng(0).random((9, 9), np.float32)).upstream_area("cell")
began = time.perf_counter()
with rasterio.open(folder / "dem.tif") as dem:
    profile, stack = dem.profile, factors(dem.read(1), dem.transform)
points = shapely.get_coordinates(shapes("landslides.gpkg")[0])
failed = stack[:, *rasterio.transform.rowcol(profile["transform"], *points.T)].T
stable = stack[:, *np.random.default_rng(0).integers(stack.shape[1:], size=(len(failed), 2)).T].T
forest = RandomForestClassifier(200, min_samples_leaf=5, random_state=0)
forest.fit(np.r_[failed, stable], np.arange(2 * len(failed)) < len(failed))
predicting = 0.0
with rasterio.open(scratch / "peer.tif", "w", **profile | {"compress": "deflate"}) as out:
    for window in rasterio.windows.subdivide(
        rasterio.windows.Window(0, 0, *out.shape[::-1]), 512, 512
    ):
        block = stack[:, *window.toslices()]
        start = time.perf_counter()
        scores = forest.predict_proba(block.reshape(len(block), -1).T)[:, 1]
        predicting += time.perf_counter() - start
        out.write(scores.reshape(block.shape[1:]).astype(np.float32), 1, window=window)
print(json.dumps({"seconds": time.perf_counter() - began, "value": predicting}))
