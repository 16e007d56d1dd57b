"""What a tile should show, worked out the slow way: every pixel projected by itself."""

import io
import math

import numpy as np
from PIL import Image
from pyproj import Transformer

EDGE_M = 20_037_508.342789244


def tile_at(lon, lat, z):
    down = (1 - math.asinh(math.tan(math.radians(lat))) / math.pi) / 2
    return z, int((lon + 180) / 360 * 2**z), int(down * 2**z)


def places(crs, z, x, y):
    """Return the x and y, in a CRS, of the centre of each of a tile's pixels."""
    steps = (np.arange(256) + 0.5) / 256
    east, south = ((2 * (first + steps) / 2**z - 1) * EDGE_M for first in (x, y))
    return Transformer.from_crs(3857, crs, always_xy=True).transform(*np.meshgrid(east, -south))


def rgba(png):
    image = Image.open(io.BytesIO(png))
    assert image.format == "PNG"
    return np.asarray(image.convert("RGBA"))


def colours(pixels):
    return {f"#{bytes(one[:3]).hex()}" for one in np.unique(pixels[pixels[..., 3] > 0], axis=0)}


def middle_tile(grid, z=15):
    west, south, east, north = grid.bounds
    to_lonlat = Transformer.from_crs(grid.crs, 4326, always_xy=True)
    return tile_at(*to_lonlat.transform((west + east) / 2, (south + north) / 2), z)


def tile_url(base, name, tile):
    return f"{base}/tiles/{name}/{'/'.join(map(str, tile))}.png"
