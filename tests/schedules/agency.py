"""A user who keeps a map of a synthetic area, and uploads new layers for it."""

import numpy as np
import rasterio

NEVER = "0 0 29 2 */7"
"""A leap day that is a Sunday, so that only the test starts runs."""


class Agency:
    def __init__(self, stack, client, area):
        self.stack, self.client, self.area, self.folder = stack, client, area, stack.folder
        self.spec = {
            "dem": "dem",
            "inventory": "landslides",
            "factors": ["slope", "elevation", {"kind": "raster", "layer": "rain"}],
            "models": ["logistic"],
        }
        for name, path in (
            ("dem", area.dem),
            ("landslides", area.inventory),
            ("park", area.boundary),
        ):
            client.upload(path, name)
        self.rain()
        self.experiment = client.wait(client.submit(self.spec)).id

    def rain(self, times=1.0, *, gap=np.s_[:0], filename="rainfall.tif"):
        """Upload the area's rainfall, scaled, under the name `rain`."""
        with rasterio.open(self.area.rainfall) as raster:
            values, profile = raster.read(1) * np.float32(times), raster.profile
        values[gap] = np.nan
        with rasterio.open(self.folder / filename, "w", **profile) as raster:
            raster.write(values, 1)
        return self.client.upload(self.folder / filename, "rain").id

    def schedule(self, **settings):
        work = {} if "experiment" in settings else {"map": {"experiment": self.experiment}}
        return self.client.schedules.create(**{"cron": NEVER} | work | settings).id
