"""A map's classes as polygons."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from slipmap_core.analyses.analysis import Analysis, Answer, Run
from slipmap_core.ground import Workspace
from slipmap_core.mapping.polygons import Polygons, write_polygons
from slipmap_core.progress import Tick


class PolygonsAnswer(Polygons, Answer):
    pass


class TraceClasses(Analysis):
    """A map's classes as polygons, in `classes.gpkg`."""

    kind: Literal["polygons"] = "polygons"
    map: Run
    smallest_cells: int = Field(
        1, ge=1, le=1024, description="A smaller patch joins its largest neighbour."
    )

    def answer(self, space: Workspace, folder: Path, tick: Tick) -> PolygonsAnswer:
        classes, path = space.file(self.map, "classes.tif"), folder / "classes.gpkg"
        polygons = write_polygons(classes, path, smallest_cells=self.smallest_cells, tick=tick)
        return PolygonsAnswer(**dict(polygons))
