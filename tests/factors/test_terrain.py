import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from pydantic import ValidationError
from scipy import ndimage

from slipmap_core.factors.terrain import DERIVATIVES, derivatives
from tests.conftest import require
from tests.factors.ground import NORTH, WEST, centres, grid_of, raster, stack_of, whole


def plain_derivatives(heights, dx, dy):
    """The formulas as they are printed, in double precision."""
    padded = np.pad(heights.astype(float), 1, constant_values=np.nan)
    window = np.lib.stride_tricks.sliding_window_view(padded, heights.shape).reshape(
        9, *heights.shape
    )
    window = np.where(np.isnan(window), 2 * heights - window[::-1], window)
    z1, z2, z3, z4, z5, z6, z7, z8, z9 = np.where(np.isnan(window), heights, window)
    p = ((z3 + 2 * z6 + z9) - (z1 + 2 * z4 + z7)) / (8 * dx) + 0 * z5
    q = ((z1 + 2 * z2 + z3) - (z7 + 2 * z8 + z9)) / (8 * dy)
    g, h = (z6 - z4) / (2 * dx), (z2 - z8) / (2 * dy)
    r, t = (z4 - 2 * z5 + z6) / dx**2, (z2 - 2 * z5 + z8) / dy**2
    s = (z3 + z7 - z1 - z9) / (4 * dx * dy)
    square = np.maximum(g**2 + h**2, 1e-99)
    return (
        np.degrees(np.arctan(np.hypot(p, q))),
        np.where(np.hypot(p, q) < 1e-8, -1, np.degrees(np.arctan2(-p, -q)) % 360),
        -100 * (r * h**2 - 2 * s * g * h + t * g**2) / square,
        100 * (r * g**2 + 2 * s * g * h + t * h**2) / square,
    )


def turn(first, second):
    return np.abs((first - second + 180) % 360 - 180)


def test_the_worked_window():
    window = np.array([[1.4, 3.8, 8.2], [-2, 0, 4], [-5.8, -4.2, -0.6]], np.float32)
    expected = 26.5651, 216.8699, -0.752, 0.848
    np.testing.assert_allclose(derivatives(window, 10, 10).ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("bearing", [0, 30, 90, 135, 180, 250, 270, 359])
def test_a_plane_keeps_its_slope_at_edges_and_around_holes(tmp_path, bearing):
    grid = grid_of(12, 15, 10, 25)
    x, y = centres(grid)
    plane = -0.75 * (
        (x - WEST) * np.sin(np.radians(bearing)) + (y - NORTH) * np.cos(np.radians(bearing))
    )
    plane[4:7, 5:9] = np.nan
    dem = raster(tmp_path / "dem.tif", plane, grid.transform)
    slope, aspect, plan, profile = values = whole(stack_of(*DERIVATIVES, dem=dem))
    assert (np.isnan(values) == np.isnan(plane)).all()
    known = ~np.isnan(plane)
    known[::11, ::14] = False  # A corner lacks both ends of one diagonal.
    np.testing.assert_allclose(slope[known], np.degrees(np.arctan(0.75)), atol=1e-3)
    assert turn(aspect[known], bearing).max() < 1e-3
    assert np.nanmin(aspect) >= 0
    assert np.nanmax(aspect) < 360
    np.testing.assert_allclose([plan[known], profile[known]], 0, atol=1e-3)


def test_a_dome_is_convex_both_ways_and_level_ground_has_no_aspect():
    x, y = np.mgrid[-50:51:10, -50:51:10].astype(np.float32)
    slope, aspect, plan, profile = derivatives(-(x**2 + y**2) / 200, 10, 10)
    assert (slope[4, 4], aspect[4, 4], plan[4, 4], profile[4, 4]) == (0, -1, 0, 0)
    np.testing.assert_allclose(plan[slope > 0], 1, atol=1e-5)
    np.testing.assert_allclose(profile[slope > 0], -1, atol=1e-5)


def test_rough_ground_with_holes_follows_the_formulas_across_tiles(tmp_path, heights):
    heights[np.random.default_rng(0).random(heights.shape) < 0.2] = np.nan
    dem = raster(tmp_path / "dem.tif", heights, grid_of(1, 1, 20, 30).transform)
    slope, aspect, *curvatures = whole(stack_of(*DERIVATIVES, dem=dem))
    expected = plain_derivatives(heights, 20, 30)
    np.testing.assert_allclose(slope, expected[0], atol=1e-4)
    assert np.nanmax(turn(aspect, expected[1])) < 1e-2
    np.testing.assert_allclose(curvatures, expected[2:], atol=1e-4)


def test_slope_and_aspect_agree_with_gdaldem(tmp_path, real_data):
    require(shutil.which("gdaldem"), "gdaldem is not installed")
    dem = real_data / "ecuador_rbsf" / "dem.tif"
    ours = whole(stack_of("slope", "aspect", dem=str(dem)))
    for kind, values in zip(["slope", "aspect"], ours, strict=True):
        subprocess.run(["gdaldem", kind, "-q", dem, tmp_path / f"{kind}.tif"], check=True)
        with rasterio.open(tmp_path / f"{kind}.tif") as file:
            theirs = file.read(1, masked=True)
        assert theirs.count() > 150_000
        # gdaldem sums heights in float32, which blurs the aspect of gentle slopes.
        assert turn(values, theirs)[ours[0] > 1].max() < 0.05


def test_relief_and_roughness_summarise_the_cells_that_are_there(tmp_path, heights):
    heights = heights[:300, :40]
    heights[np.random.default_rng(0).random(heights.shape) < 0.1] = np.nan
    mean_slope = {"kind": "roughness", "statistic": "mean", "window_cells": 101}
    stack = stack_of(
        "slope", "relief", "roughness", mean_slope, dem=raster(tmp_path / "d.tif", heights)
    )
    found = {name: whole(surface) for name, surface in stack.surfaces.items()}
    slope = found.pop("slope").astype(float)

    def mean(values, side):
        sums = (
            ndimage.uniform_filter(part, side, mode="constant")
            for part in (np.nan_to_num(values), 1.0 * np.isfinite(values))
        )
        return np.divide(*sums) + 0 * values

    expected = {
        f"relief_{side}": heights - mean(heights.astype(float), side) for side in (3, 9, 27)
    }
    expected |= {
        f"roughness_{n}": np.sqrt(mean(slope**2, n) - mean(slope, n) ** 2) for n in (9, 27)
    }
    expected["mean_slope_101"] = mean(slope, 101)
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-4)


def test_a_window_needs_a_centre():
    with pytest.raises(ValidationError, match="odd number"):
        stack_of({"kind": "relief", "window_cells": 4})
