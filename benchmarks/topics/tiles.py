"""Tile latency beside titiler: the same COGs, over HTTP, from a local folder and from S3."""

import json
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks.deployments import KINDS, deployed, synthetic_layers
from benchmarks.harness import HERE, Row, Timing
from slipmap_core.mapping.legends import Legend
from tests.service.programs import Program, free_port
from tests.service.sending import QUICK
from tests.service.stacks import Stack
from tests.tiles.drawing import rgba, tile_at, tile_url

Tile = tuple[int, int, int]

TARGET = 2
RASTERS = {"susceptibility": "&rescale=0,1", "classes": ""}
"""Each raster, and what titiler needs to be told about it."""


class _Served(NamedTuple):
    images: list[bytes]
    cpu_ms: float
    """The server's own, for each tile."""


def rows(side: int = 2048) -> Iterator[Row]:
    for kind in KINDS:
        with deployed(kind) as stack:
            api = stack.start().api
            job = api.finish(api.start("experiments", **synthetic_layers(stack, side), **QUICK))
            with _titiler(stack, job) as (titiler, port):
                for name, options in RASTERS.items():
                    tiles = _covering(api.json(f"{job['url']}/tiles/{name}/tilejson.json"))
                    own = [tile_url(f"/v1/jobs/{job['id']}", name, tile) for tile in tiles]
                    query = f"raster={name}&colormap_name={name}{options}"
                    theirs = [
                        f"/tiles/WebMercatorQuad/{z}/{x}/{y}.png?{query}" for z, x, y in tiles
                    ]
                    ours = _fetch(stack.server, stack.port, own, f"Bearer {stack.key}")
                    peer = _fetch(titiler, port, theirs)
                    store = "S3" if stack.servers else "a folder"
                    workload = (
                        f"Mean of {len(tiles)} tiles, each asked for once: {name} of "
                        f"{side**2 / 1e6:.1f}M synthetic cells, from {store}"
                    )
                    note = _compare(ours.value, peer.value)
                    yield Row(workload, ours, "titiler", peer, TARGET, note)


def _covering(tilejson: dict[str, Any]) -> list[Tile]:
    """Return, shuffled, the tiles of the three deepest zooms that lie well inside the bounds."""
    (west, south, east, north), tiles = tilejson["bounds"], []
    for z in range(tilejson["maxzoom"] - 2, tilejson["maxzoom"] + 1):
        (_, left, top), (_, right, bottom) = tile_at(west, north, z), tile_at(east, south, z)
        tiles += product([z], range(left + 1, right), range(top + 1, bottom))
    return random.Random(0).sample(tiles, len(tiles))


def _fetch(server: Program, port: int, paths: list[str], authorization: str = "") -> Timing:
    """Ask for each path in turn. The first also sets the server up, so its time is left out."""
    processes = [psutil.Process(server.process.pid)]
    processes += processes[0].children(recursive=True)
    (listener,) = (
        process
        for process in processes
        if any(socket.laddr.port == port for socket in process.net_connections())
    )
    seconds, images, used = [], [], []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for path in paths:
            began = time.perf_counter()
            connection.request("GET", path, headers={"Authorization": authorization})
            reply = connection.getresponse()
            images.append(reply.read())
            seconds.append(time.perf_counter() - began)
            used.append(sum(listener.cpu_times()[:2]))
            assert reply.status == 200, images[-1]
    served = _Served(images, 1000 * (used[-1] - used[0]) / (len(used) - 1))
    return Timing(statistics.mean(seconds[1:]), listener.memory_info().rss / 1e6, served)


def _compare(ours: _Served, peer: _Served) -> str:
    """GDAL places pixels to an eighth of a cell, and picks its overviews a little differently."""
    own, theirs = (np.array([*map(rgba, side.images)], np.int16) for side in (ours, peer))
    alike = np.median((np.abs(own - theirs).max(axis=3) <= 4).mean(axis=(1, 2)))
    assert alike > 0.9, f"only {alike:.0%} of the pixels agree"
    own_kb, their_kb = (statistics.mean(map(len, side.images)) / 1e3 for side in (ours, peer))
    return (
        f"{alike:.1%} of the median tile's pixels agree; {own_kb:.0f} kB against {their_kb:.0f}; "
        f"{ours.cpu_ms:.1f} ms of the server's CPU against {peer.cpu_ms:.1f}"
    )


@contextmanager
def _titiler(stack: Stack, job: dict[str, Any]) -> Iterator[tuple[Program, int]]:
    """Run titiler on the job's own stored files, with the colours of their legends."""
    for name in RASTERS:
        legend = Legend(**stack.api.json(f"{job['url']}/tiles/{name}/legend.json"))
        colours = legend.paint(np.linspace(0, 1, 256) if legend.continuous else np.arange(256))
        (stack.folder / f"{name}.json").write_text(json.dumps(colours.tolist()))
    prefix, environment = f"{job['id']}/{job['attempt']}", dict(stack.environment)
    folder = f"{stack.data_dir}/store/{prefix}"
    if stack.servers:
        folder = "/vsis3/{Bucket}/{Key}".format_map(stack.place_of(prefix))
        environment |= {
            "AWS_S3_ENDPOINT": environment["AWS_ENDPOINT_URL"].removeprefix("http://"),
            "AWS_HTTPS": "NO",
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "CPL_AWS_AUTODETECT_EC2": "NO",
        }
    script, port = [os.environ.get("UV", "uv"), "run", "--quiet", "--script"], free_port()
    titiler = Program(
        [*script, HERE / "peers/tiles_titiler.py", folder, port],
        stack.folder / "titiler.txt",
        lambda self: "Uvicorn running" in self.log,
        env=environment,
        cwd=stack.folder,
    )
    try:
        yield titiler.start(), port
    finally:
        titiler.stop()
