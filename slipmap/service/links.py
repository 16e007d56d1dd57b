"""The URLs in replies."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from slipmap.schemas import COLLECTIONS, JobKind
from slipmap.schemas.views import RasterLinks

_quote = lru_cache(maxsize=1024)(quote)  # Nearly all jobs have the same file names.


@dataclass(frozen=True)
class ViewLinks:
    root: str
    """The address of a job, of a schedule's latest map, or of a share link."""

    @property
    def wmts(self) -> str:
        return f"{self.root}/wmts/1.0.0/WMTSCapabilities.xml"

    def file(self, name: str) -> str:
        return f"{self.root}/files/{_quote(name)}"

    def raster(self, name: str) -> RasterLinks:
        tiles = f"{self.root}/tiles/{_quote(name)}"
        return RasterLinks(
            tiles_url=tiles + "/{z}/{x}/{y}.png",
            tilejson_url=f"{tiles}/tilejson.json",
            legend_url=f"{tiles}/legend.json",
            file_url=self.file(f"{name}.tif"),
        )


@dataclass(frozen=True)
class Links:
    root: str
    """The address at which the caller sees the service, with no slash at the end."""

    def job(self, job_id: str) -> str:
        return f"{self.root}/v1/jobs/{job_id}"

    def item(self, kind: JobKind, job_id: str) -> str:
        return f"{self.root}/v1/{COLLECTIONS[kind]}/{job_id}"

    def file(self, job_id: str, name: str) -> str:
        return f"{self.root}/v1/jobs/{job_id}/files/{_quote(name)}"

    def view(self, path: str) -> ViewLinks:
        return ViewLinks(f"{self.root}/{path}")
