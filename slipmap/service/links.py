"""The URLs in replies."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from slipmap.schemas import COLLECTIONS, JobKind

_quote = lru_cache(maxsize=1024)(quote)  # Nearly all jobs have the same file names.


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
