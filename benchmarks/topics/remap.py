"""A remap after one layer has changed, beside the same remap with nothing cached."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.harness import WORK, Row, measure
from slipmap_core.experiment import run_experiment
from slipmap_core.remap import run_map
from slipmap_core.spec import ExperimentSpec, MapSpec
from slipmap_core.synthetic import generate


def rows() -> Iterator[Row]:
    WORK.mkdir(exist_ok=True)
    for side in (1000, 2828):
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            folder = Path(scratch)
            measure(train, folder, side, threads=2)
            warm, cold = (measure(remap, folder, cache) for cache in ("trained", "empty"))
        np.testing.assert_array_equal(warm.value["scores"], cold.value["scores"])
        note = (
            f"the same pixels; layers and factors take {warm.value['factors']:.2f} s, "
            f"against {cold.value['factors']:.2f} s"
        )
        workload = f"Remap with new rainfall, 12 factors, {side**2 / 1e6:.0f}M synthetic cells"
        yield Row(workload, warm, "the same with an empty cache", cold, note=note)


def train(folder: Path, side: int) -> tuple[float, None]:
    """Train a model, and write two later years' rainfall."""
    os.environ["SLIPMAP_CACHE_DIR"] = str(folder / "trained")
    area = generate(folder, side, side, landslides=1000)
    factors = [
        {"kind": "raster", "layer": area.rainfall},
        {"kind": "categorical", "layer": area.geology_raster},
        {"kind": "distance", "layer": area.faults},
    ]
    spec = ExperimentSpec(
        dem=area.dem, inventory=area.inventory, factors=factors, models=["logistic"]
    )
    run_experiment(spec, folder / "experiment")
    with rasterio.open(area.rainfall) as source:
        for name, times in ("last", 0.98), ("this", 1.02):
            with rasterio.open(folder / f"{name}.tif", "w", **source.profile) as copy:
                copy.write(source.read() * np.float32(times))
    return 0, None


def remap(folder: Path, cache: str) -> tuple[float, dict[str, object]]:
    """Time this year's map in a process that has made last year's, as a worker has."""
    for year, its_cache in ("last", "trained"), ("this", cache):
        os.environ["SLIPMAP_CACHE_DIR"] = str(folder / its_cache)
        replace = {"rainfall": folder / f"{year}.tif"}
        spec = MapSpec(experiment=str(folder / "experiment"), replace=replace)
        reached: dict[str, float] = {}
        began = time.perf_counter()
        run_map(
            spec,
            folder / "map",
            lambda stage, _, at=reached: at.setdefault(stage, time.perf_counter()),
        )
        seconds = time.perf_counter() - began
    with rasterio.open(folder / "map" / "susceptibility.tif") as raster:
        return seconds, {"factors": reached["mapping"] - began, "scores": raster.read(1)}
