"""Whole commands, start-up included, from raw files and an empty cache to the report."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from scipy.stats import spearmanr

from benchmarks.harness import WORK, Row, measure, measure_peer
from benchmarks.real_areas import ABSENT, DATA, FROM_FILES
from benchmarks.topics.terrain import area
from tests.runs.files import pixels

PEER_SIDE, SIDE = 2828, 8832
"""8M cells, from which the peer is extrapolated, and the 78M of Moayedi et al. (2019)."""
OUT = WORK / "whole-job"
PIPELINE = "gdaldem, pyflwdir, scipy, scikit-learn"


def rows():
    measure(command, fourteen_factors(200))  # Compiles.
    yield from small_jobs() if DATA.is_dir() else [ABSENT]
    yield from large_jobs()


def small_jobs():
    for name, extra in (
        ("ecuador_rbsf", []),
        ("ecuador_rbsf", ["--preset", "moayedi2019"]),
        ("ecuador_rbsf", ["--preset", "chen2019"]),
        ("korea_dem_points", []),
        ("pakistan_balakot", []),
    ):
        words = [*options(FROM_FILES[name]), *extra]
        runs = [measure(command, words, threads=2) for _ in range(2)]
        ours = min(runs, key=lambda run: run.seconds)
        workload = f"{name}, {extra[-1] if extra else 'default run'}, 2 threads"
        yield Row(workload, ours, note=f"AUC {ours.value:.3f}")


def large_jobs():
    forest = ["--model", "forest"]
    small = measure(command, [*fourteen_factors(PEER_SIDE), *forest])
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        peer = measure_peer("gis_pipeline.py", area(PEER_SIDE), scratch)
        maps = (
            pixels(path)[::9, ::9]
            for path in (OUT / "susceptibility.tif", Path(scratch, "peer.tif"))
        )
        agreement = spearmanr(*maps, axis=None).statistic
    assert agreement > 0.9, agreement
    yield Row(
        "Forest map, 8M cells", small, PIPELINE, peer, note=f"rank correlation {agreement:.2f}"
    )

    def scaled(seconds, side):
        return replace(peer, seconds=seconds * (side / PEER_SIDE) ** 2)

    note = "the peer is extrapolated from 8M cells"
    ours = measure(command, [*fourteen_factors(4096)[:4], *forest])
    yield Row(
        "Forest map from a DEM, 16.8M cells",
        ours,
        "scikit-learn's prediction alone",
        scaled(peer.value, 4096),
        2,
        note,
    )
    for name, extra, target in (("Forest map", forest, 10), ("Default run", [], 3)):
        one, two = (measure(command, [*fourteen_factors(SIDE), *extra], threads=n) for n in (1, 2))
        yield Row(f"{name}, 78M cells", one, PIPELINE, scaled(peer.seconds, SIDE), target, note)
        yield Row(f"{name}, 78M cells, 2 threads", two, "one thread", one, 1.7)


def fourteen_factors(side):
    """Synthetic. The true law stands in for a rough continuous raster, such as NDVI."""
    folder = area(side)
    return options(
        {
            "dem": folder / "dem.tif",
            "inventory": folder / "landslides.gpkg",
            "distance_to": [folder / "faults.gpkg"],
            "categorical": [folder / "geology.gpkg", folder / "geology.tif"],
            "factor": [folder / "rainfall.tif", folder / "law.tif"],
        }
    )


def options(files):
    return [
        word
        for role, given in files.items()
        for file in (given if isinstance(given, list) else [given])
        for word in (f"--{role.replace('_', '-')}", str(file))
    ]


def command(words):
    """Time `slipmap run`, and return the mapped model's AUC."""
    with tempfile.TemporaryDirectory(dir=WORK) as cache:
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "slipmap", "run", *words, "--out", OUT, "--json"],
            env=os.environ | {"SLIPMAP_CACHE_DIR": cache},
            stdout=subprocess.PIPE,
            check=True,
        )
        seconds, scores = time.perf_counter() - began, json.loads(done.stdout)
    return seconds, next(one["auc"] for one in scores["models"] if one["name"] == scores["mapped"])
