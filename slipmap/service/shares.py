"""Share links, for viewers that cannot send a header. Only a digest of each token is stored."""

import secrets
from collections.abc import Collection
from typing import Any

from pydantic import Field
from sqlalchemy import Row, select
from sqlalchemy.exc import IntegrityError

from slipmap.schemas import Page
from slipmap.schemas.views import NewShare, Share, ShareSpec
from slipmap.service.backend import Backend
from slipmap.service.database import NOW, Database
from slipmap.service.errors import NotFoundError
from slipmap.service.jobs import job_rows
from slipmap.service.keys import digest_of, expiry_seconds, in_force, revoke
from slipmap.service.links import Links
from slipmap.service.outputs import Outputs
from slipmap.service.paging import Paging, read_page
from slipmap.service.tables import ID_PATTERN, is_id, new_id, shares
from slipmap_core.errors import InputError


class ShareFilter(Paging, frozen=True):
    job: str | None = Field(None, pattern=ID_PATTERN, description="Only this job's links.")
    schedule: str | None = Field(None, pattern=ID_PATTERN, description="Only this schedule's.")


def create_share(backend: Backend, spec: ShareSpec, created_by: str, links: Links) -> NewShare:
    shown = _first_raster(backend, spec.job) if spec.job else "classes"
    token = f"share_{secrets.token_urlsafe(32)}"
    insert = shares.insert().values(
        **spec.model_dump(exclude={"expires_at"}),
        id=new_id(),
        digest=digest_of(token),
        created_at=NOW,
        created_by=created_by,
        expires_at=expiry_seconds(spec.expires_at),
    )
    try:
        with backend.database.connect() as connection:
            row = connection.execute(insert.returning(shares)).one()
    except IntegrityError:
        kind = "job" if spec.job else "schedule"
        raise InputError(
            f"there is no {kind} {getattr(spec, kind)!r}; `GET /v1/{kind}s` lists them"
        ) from None
    view = links.view(f"shared/{token}")
    urls = {"url": view.root, "tiles_url": view.raster(shown).tiles_url, "wmts_url": view.wmts}
    return NewShare.model_validate({**row._mapping, **urls})


def valid_shares(database: Database, digests: Collection[str]) -> dict[str, Share]:
    """Return, by digest, those of the links that are known, unexpired and not revoked."""
    query = select(shares).where(shares.c.digest.in_(digests), in_force(shares))
    with database.connect() as connection:
        return {row.digest: _view(row) for row in connection.execute(query)}


def list_shares(database: Database, only: ShareFilter) -> Page[Share]:
    subject = only.model_dump(include={"job", "schedule"}, exclude_none=True)
    return read_page(database, select(shares).filter_by(**subject), only, _view)


def get_share(database: Database, share_id: str) -> Share:
    with database.connect() as connection:
        query = select(shares).filter_by(id=share_id)
        row = connection.execute(query).first() if is_id(share_id) else None
    if row is None:
        raise NotFoundError(f"there is no share link {share_id!r}; `GET /v1/shares` lists them")
    return _view(row)


def revoke_share(database: Database, share_id: str) -> None:
    revoke(database, shares, get_share(database, share_id).id)


def _first_raster(backend: Backend, job_id: str) -> str:
    job = job_rows(backend.database, [job_id]).get(job_id)
    if job and job.status == "succeeded" and (rasters := Outputs.of(job, backend.store).rasters):
        return rasters[0]
    raise InputError(f"there is no finished job {job_id!r} with a map; share one that has a map")


def _view(row: Row[Any]) -> Share:
    return Share.model_validate(row._mapping)
