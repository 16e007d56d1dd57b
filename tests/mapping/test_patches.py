import numpy as np
import pytest

from slipmap_core.mapping import patches
from tests.mapping.stacks import stack_of


@pytest.fixture(params=["whole", "in strips"], autouse=True)
def reading(request, monkeypatch):
    if request.param == "in strips":
        monkeypatch.setattr(patches, "_HELD", 1)


def gathered(folder, wanted):
    """Return the cells in order, and the values of two factors: their row and their column."""
    stack = stack_of(folder, np.indices(wanted.shape))
    chunks = patches.in_patches(stack, stack.grid.windows()[0], wanted)
    return map(np.hstack, zip(*chunks, strict=True))


def test_runs_of_cells_are_square_patches(tmp_path):
    _, places = gathered(tmp_path, np.ones((512, 512), bool))
    for side in (4, 16, 64):
        assert (np.ptp(places.reshape(2, -1, side**2), axis=2) == side - 1).all()


@pytest.mark.parametrize(
    ("shape", "share"), [((1, 1), 1), ((71, 12), 1), ((9, 5), 1), ((300, 512), 0.6)]
)
def test_each_wanted_cell_comes_once_with_its_own_values(tmp_path, shape, share):
    wanted = np.random.default_rng(0).random(shape) < share
    cells, places = gathered(tmp_path, wanted)
    np.testing.assert_array_equal(places, np.divmod(cells, shape[1]))
    np.testing.assert_array_equal(np.sort(cells), np.flatnonzero(wanted))
