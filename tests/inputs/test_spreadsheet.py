import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slipmap_core.spreadsheet import write_csv


@pytest.fixture
def written(tmp_path):
    def written(columns):
        write_csv(tmp_path / "a.csv", columns)
        with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))

    return written


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_float_reads_back_exactly(written, dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(200_000), dtype)
    assert_array_equal([dtype(cell or "nan") for (cell,) in written({"a": values})[1:]], values)


def test_cells_are_as_short_as_they_can_be(written):
    columns = {
        "single": np.float32([0.1, np.nan, 1711.204]),
        "flag": np.array([True, False, True]),
        "mixed": [None, -2, np.float32(0.1)],
    }
    assert written(columns)[1:] == [["0.1", "1", ""], ["", "0", "-2"], ["1711.204", "1", "0.1"]]


def test_text_stays_text_and_numbers_stay_numbers(written):
    formulas = ["=SUM(A1)", "+A1", "-1+1", "@x", " =1", "\t1"]
    harmless = ["-1.5", "Évora/2", '<b>"x",\ny</b>', "a;=1"]
    rows = written({"=name": formulas + harmless})
    assert [cell for (cell,) in rows] == ["'" + text for text in ["=name", *formulas]] + harmless
