"""The unit of a DEM's heights."""

import numpy as np

from slipmap_core.errors import InputError
from slipmap_core.grid import Window
from slipmap_core.inputs.crs import parse_crs
from slipmap_core.inputs.raster import METRES_PER_UNIT, Raster

_HIGHEST_GROUND_M = 8900
_STEEPEST_MEDIAN_GRADIENT = 1.1
"""48 degrees. Hillslopes fail long before a whole landscape gets so steep."""


def metres_per_unit(dem: Raster) -> tuple[float, tuple[str, ...]]:
    """Return what turns a DEM's values into metres, and a warning if that was inferred.

    A stated unit always holds. Otherwise heights are metres, except on a CRS in feet, where both
    units are common: there the user must say, unless metres would be impossible.
    """
    if dem.height_unit:
        return METRES_PER_UNIT[dem.height_unit], ()
    crs = parse_crs(dem.crs)
    foot = crs.axis_info[0].unit_conversion_factor
    if not crs.is_projected or abs(foot - METRES_PER_UNIT["ft"]) > 1e-3:
        return 1, ()
    middle = (slice(max(0, side // 2 - 512), min(side, side // 2 + 512)) for side in dem.shape)
    heights = dem.read(Window(*middle))
    rise = np.hypot(np.diff(heights, axis=0)[:, 1:], np.diff(heights, axis=1)[1:])
    gradient = rise[rise > 0] / (abs(dem.transform.determinant) ** 0.5 * foot)
    too_steep = gradient.size > 0 and np.median(gradient) > _STEEPEST_MEDIAN_GRADIENT
    doubt = f"layer '{dem.layer_name}' has a CRS in feet and states no unit for its heights"
    if too_steep or (dem.band.max or 0) > _HIGHEST_GROUND_M:
        return foot, (f"{doubt}; they were read as feet, since metres would be impossible",)
    raise InputError(
        f'{doubt}, and every slope depends on it; set its unit to "ft" or "m", '
        "as in --set dem.unit=ft"
    )
