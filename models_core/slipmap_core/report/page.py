"""Write `report.html`, and its tables as CSV."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from slipmap_core.provenance import Provenance
from slipmap_core.scores import MapScores, Scores


def write_report(folder: Path, scores: Scores, record: Provenance) -> None:
    """Report on an experiment whose rasters and inventory.csv are already in `folder`."""
    _write(folder, scores, record)


def write_map_report(folder: Path, scores: MapScores, record: Provenance) -> None:
    """Report on a stored model's new map, or on the table that it scored."""
    _write(folder, scores, record)


def _write(folder: Path, scores: Scores | MapScores, record: Provenance) -> None:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True)
    page = templates.get_template("page.html").render(scores=scores, record=record)
    (folder / "report.html").write_bytes(page.encode())
