"""The papers' printed tables; README.md has the citations."""

import csv
from pathlib import Path

import numpy as np

from slipmap_core.mapping.classes import STEPS, class_table


def printed(name):
    with (Path(__file__).parent / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return [float(row[name]) for row in rows]


def table_of(cells, cell_km2=1):
    """Return our class table of a map that has so many cells in each class."""
    histogram = np.zeros(STEPS + 1, np.int64)
    histogram[(2 * np.arange(len(cells)) + 1) * STEPS // (2 * len(cells))] = cells
    breaks = np.arange(1, len(cells)) / len(cells)
    return class_table(breaks, histogram, np.empty(0, np.float32), cell_km2)
