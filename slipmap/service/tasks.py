"""What a worker is given to do, and what comes of it."""

from typing import Any, Literal

from slipmap.schemas import ErrorCode, JobKind
from slipmap.service.store import StoredFile, attempt_prefix
from slipmap_core.settings import Record


class Upload(Record):
    """The spec of a layer's import: a file and its sidecars."""

    filename: str
    files: dict[str, StoredFile]
    crs: str | None = None
    nodata: float | None = None


class Published(Record):
    """The files of a job that has succeeded."""

    kind: JobKind
    prefix: str
    files: dict[str, StoredFile]
    layer_name: str | None


class Task(Record):
    """One attempt at a job, with all that it may read: running it needs no database."""

    job_id: str
    attempt: int
    kind: JobKind
    spec: dict[str, Any]
    needs: dict[str, Published]

    @property
    def prefix(self) -> str:
        return attempt_prefix(self.job_id, self.attempt)


class Advance(Record):
    event: Literal["advance"] = "advance"
    stage: str
    progress: float


class Success(Record):
    event: Literal["success"] = "success"
    files: dict[str, StoredFile]
    result: dict[str, Any]
    warnings: list[str]


class Failure(Record):
    event: Literal["failure"] = "failure"
    code: ErrorCode
    message: str
    traceback: str | None = None
    """For the log only."""

    @property
    def is_transient(self) -> bool:
        """Deaths and outages may not happen again. An exception or a limit would."""
        return self.code in ("interrupted", "disk_full")
