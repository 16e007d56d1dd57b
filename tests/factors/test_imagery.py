import re

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from slipmap_core.errors import InputError
from slipmap_core.factors.likelihood import Signatures, held_out_accuracy
from tests.factors.ground import box, raster, stack_of, vector, whole

COVERS = np.array(["forest", "town", "water"])


@pytest.fixture
def scene():
    """Three stripes of cover whose spectra overlap, and the truth."""
    rng, truth = np.random.default_rng(0), np.tile(np.repeat([0, 1, 2], 30), (60, 1))
    means = np.array([[30, 50, 35], [40, 48, 30], [60, 55, 30]])
    return means[:, truth] + rng.normal(0, 1, (3, 60, 90)) * np.array([5, 9, 3])[truth], truth


def test_ndvi_from_one_file_or_two(tmp_path):
    red, nir = np.uint16([[[100, 0, 40_000]], [[300, 0, 30_000]]])
    image = raster(tmp_path / "image.tif", [nir, red], names=("NIR", "Red"))
    apart = {
        "layer": raster(tmp_path / "b3.tif", red),
        "nir_layer": raster(tmp_path / "b4.tif", nir),
    }
    for settings in ({"layer": image}, {"layer": image, "red": 2, "nir": 1}, apart):
        stack = stack_of({"kind": "ndvi", **settings})
        np.testing.assert_allclose(whole(stack).ravel(), [0.5, np.nan, -1 / 7], rtol=1e-6)


def test_ndvi_never_guesses_its_bands(tmp_path, scene):
    with pytest.raises(InputError, match="which of its 3 bands is red"):
        stack_of({"kind": "ndvi", "layer": raster(tmp_path / "image.tif", scene[0])})
    with pytest.raises(InputError, match="both red and NIR"):
        stack_of({"kind": "ndvi", "layer": raster(tmp_path / "one.tif", scene[0][0])})


def test_each_pixel_gets_the_class_of_greatest_likelihood(scene):
    mixing = np.array([[1, 0.5, 0], [0, 1, 0.8], [0.3, 0, 1]])
    pixels, truth = (mixing @ scene[0].reshape(3, -1)).astype(np.float32), scene[1].ravel()
    own = [pixels[:, truth == index] for index in range(3)]
    likelihoods = [
        multivariate_normal(one.mean(axis=1), np.cov(one)).logpdf(pixels.T) for one in own
    ]
    found = Signatures.fit(pixels, truth, 3).classify(pixels)
    assert (found != np.argmax(likelihoods, axis=0)).sum() <= 1


def test_a_finished_map_is_not_classified_again(tmp_path, scene):
    areas = [box(left, 2, left + 20, 8) for left in (5, 35, 65)]
    training = vector(tmp_path / "training.gpkg", areas, cover=COVERS.tolist())
    finished = raster(tmp_path / "cover.tif", scene[1].astype(np.uint8))
    with pytest.raises(InputError, match=r"'cover\.tif' already holds classes"):
        stack_of({"kind": "land_use", "layer": finished, "training": training})


def test_land_use_reports_the_accuracy_that_its_map_has(tmp_path, scene):
    image, truth = scene
    image[1, 59, 89] = np.nan
    areas = [box(left, top, left + 20, top + 6) for left in (5, 35, 65) for top in (2, 22, 42)]
    factor = {
        "kind": "land_use",
        "layer": raster(tmp_path / "image.tif", image[:2]),
        "more_layers": [raster(tmp_path / "third.tif", image[2])],
        "training": vector(tmp_path / "training.gpkg", areas, cover=COVERS.repeat(3).tolist()),
    }
    stack = stack_of(factor)
    assert stack.variables[0].categories == tuple(COVERS)
    assert stack.complete.count == truth.size - 1
    accuracy = (whole(stack)[0] == truth).mean()
    reported = float(re.search(r"accuracy ([\d.]+)%.* 1,080 cells", stack.notes["land_use"][0])[1])
    assert 0.9 < accuracy < 0.99
    assert reported / 100 == pytest.approx(accuracy, abs=0.02)


def test_accuracy_is_not_flattered_by_cells_of_the_same_area():
    rng, areas = np.random.default_rng(0), np.arange(8).repeat(100)
    # Each area has a colour of its own, which says nothing of its class.
    pixels = (rng.normal(0, 1, (8, 8))[:, areas] + rng.normal(0, 0.01, (8, 800))).astype(np.float32)
    assert (Signatures.fit(pixels, areas % 2, 2).classify(pixels) == areas % 2).all()
    note = held_out_accuracy(pixels, areas % 2, areas, ["a", "b"])[0]
    assert float(re.search(r"([\d.]+)%", note)[1]) < 80


def test_points_train_too_but_a_class_needs_enough_cells(tmp_path, scene):
    image = raster(tmp_path / "image.tif", scene[0])
    points = [box(left, top, left + 1, top + 1).centroid for left in (9, 69) for top in range(20)]
    covers = ["forest"] * 20 + ["water"] * 20
    factor = {"kind": "land_use", "layer": image}
    found = whole(
        stack_of(factor | {"training": vector(tmp_path / "a.gpkg", points, cover=covers)})
    )
    assert (found[0, :, :30] == 0).mean() > 0.95
    assert (found[0, :, 60:] == 1).mean() > 0.95
    with pytest.raises(InputError, match=r"needs 5 cells.*'water' has 2"):
        stack_of(factor | {"training": vector(tmp_path / "b.gpkg", points[:22], cover=covers[:22])})
