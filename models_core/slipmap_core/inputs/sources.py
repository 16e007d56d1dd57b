"""Turn a spec's layer references into data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from slipmap_core.grid import Grid
from slipmap_core.inputs.features import Features
from slipmap_core.inputs.inventory import Inventory, InventoryFilter
from slipmap_core.inputs.layer import GeometryKind, Layer
from slipmap_core.inputs.raster import Raster
from slipmap_core.inputs.reference import LayerReference
from slipmap_core.inputs.table import Table


@dataclass(frozen=True)
class Sources:
    """The imported layers of one run. Every method applies the reference's overrides."""

    layers: Mapping[str, Layer]
    default_crs: str | None = None
    """The CRS of files that state none."""

    def layer(self, reference: LayerReference) -> Layer:
        return self.layers[reference.layer]

    def key(self, reference: LayerReference) -> str:
        """Return a digest of all that decides the data behind a reference, for cache keys."""
        raise NotImplementedError

    def raster(self, reference: LayerReference) -> Raster:
        """Return the band that the reference names, or the only one."""
        raise NotImplementedError

    def rasters(self, reference: LayerReference) -> list[Raster]:
        """Return the band that the reference names, or else every band."""
        raise NotImplementedError

    def features(
        self,
        reference: LayerReference,
        grid: Grid,
        kinds: Collection[GeometryKind],
        reach_m: float = 0,
    ) -> Features:
        """Return a layer's geometries of these kinds, of which one must be in reach of the grid."""
        raise NotImplementedError

    def table(self, reference: LayerReference) -> Table:
        """Return the rows of a table, or the attributes of a vector layer."""
        raise NotImplementedError

    def inventory(
        self, reference: LayerReference, grid: Grid, filter: InventoryFilter
    ) -> Inventory:
        """Return the landslides of a layer of points, polygons or lines, or of a raster."""
        raise NotImplementedError
