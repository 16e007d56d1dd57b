"""How much of each municipality, road or school lies in each class."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field

from slipmap_core.analyses.analysis import Analysis, Answer, Run
from slipmap_core.ground import Workspace
from slipmap_core.inputs.layer import GeometryKind
from slipmap_core.inputs.reference import Reference, Text
from slipmap_core.mapping.published import Published
from slipmap_core.mapping.zones import Zones, write_zones
from slipmap_core.progress import Tick


class ZonesAnswer(Zones, Answer):
    pass


class SumByZones(Analysis):
    """The area, length or count of your features in each class, as JSON, CSV and GeoPackage."""

    kind: Literal["zones"] = "zones"
    map: Run
    zones: Reference = Field(description="Polygons, lines or points.")
    name_column: Text | None = Field(None, description="The attribute that names each feature.")

    def answer(self, space: Workspace, folder: Path, tick: Tick) -> ZonesAnswer:
        classes = space.file(self.map, "classes.tif")
        grid, kinds = Published.open(classes).grid, get_args(GeometryKind)
        features = space.sources(self, None).features(self.zones, grid, kinds)
        zones = write_zones(classes, features, folder, self.name_column, tick)
        return ZonesAnswer(**dict(zones), warnings=features.warnings)
