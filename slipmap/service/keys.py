"""API keys. Only a digest is stored; a secret is long and random, so a fast hash is enough."""

import hashlib
import os
import secrets
import time
from collections.abc import Collection
from datetime import datetime
from typing import Any

from filelock import FileLock
from sqlalchemy import ColumnElement, Row, Table, func, or_, select

from slipmap.local_key import KEY_FILE, stored_key
from slipmap.schemas import Key, KeySpec, NewKey, Page
from slipmap.service.database import NOW, Database, upsert
from slipmap.service.errors import NotFoundError
from slipmap.service.paging import Paging, read_page
from slipmap.service.settings import ServiceSettings
from slipmap.service.tables import is_id, keys, new_id
from slipmap_core.errors import InputError

TRUST_SECONDS = 0.25
"""How long a server may go on trusting a key or a share link that it has looked up."""

_FROM_SETTINGS = "SLIPMAP_API_KEY"


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def in_force(table: Table) -> ColumnElement[bool]:
    """Select the keys, or the share links, that are neither revoked nor expired."""
    unexpired = or_(table.c.expires_at.is_(None), table.c.expires_at > NOW)
    return table.c.revoked_at.is_(None) & unexpired


def expiry_seconds(expires_at: datetime | None) -> float | None:
    if expires_at and not 0 < expires_at.timestamp() - time.time() < 100 * 365 * 86_400:
        raise InputError("the expiry must lie in the next 100 years; omit it for none")
    return expires_at.timestamp() if expires_at else None


def revoke(database: Database, table: Table, row_id: str) -> None:
    """Revoke a key or a share link. Once this returns, no server accepts it."""
    update = table.update().values(revoked_at=func.coalesce(table.c.revoked_at, NOW))
    with database.connect() as connection:
        connection.execute(update.filter_by(id=row_id))
    time.sleep(TRUST_SECONDS)


def create_key(database: Database, spec: KeySpec, created_by: str | None = None) -> NewKey:
    if spec.name == _FROM_SETTINGS:
        raise InputError(f"the name '{spec.name}' is kept for that setting's key; choose another")
    secret = f"slipmap_{secrets.token_urlsafe(32)}"
    insert = keys.insert().values(
        id=new_id(),
        name=spec.name,
        role=spec.role,
        digest=digest_of(secret),
        created_at=NOW,
        created_by=created_by,
        expires_at=expiry_seconds(spec.expires_at),
    )
    with database.connect() as connection:
        row = connection.execute(insert.returning(keys)).one()
    return NewKey.model_validate({**row._mapping, "secret": secret})


def valid_keys(database: Database, digests: Collection[str]) -> dict[str, Key]:
    """Return, by digest, those of the keys that are known, unexpired and not revoked."""
    query = select(keys).where(keys.c.digest.in_(digests), in_force(keys))
    with database.connect() as connection:
        return {row.digest: _view(row) for row in connection.execute(query)}


def list_keys(database: Database, paging: Paging) -> Page[Key]:
    return read_page(database, select(keys), paging, _view)


def get_key(database: Database, key_id: str) -> Key:
    with database.connect() as connection:
        query = select(keys).where(keys.c.id == key_id)
        row = connection.execute(query).first() if is_id(key_id) else None
    if row is None:
        raise NotFoundError(f"there is no key with the id {key_id!r}; list the keys to find it")
    return _view(row)


def revoke_key(database: Database, key_id: str) -> None:
    revoke(database, keys, get_key(database, key_id).id)


def first_key(database: Database, settings: ServiceSettings) -> str | None:
    """Set up the admin key that a server starts with, and return its secret.

    It is `SLIPMAP_API_KEY` or, with the embedded database, a key kept in the data folder.
    """
    if settings.api_key:
        _adopt(database, settings.api_key.get_secret_value())
        return settings.api_key.get_secret_value()
    if settings.database_url:
        return None
    with FileLock(settings.data_dir / f"{KEY_FILE}.lock"):
        secret = stored_key(settings.data_dir)
        if not secret or not valid_keys(database, [digest_of(secret)]):
            secret = create_key(database, KeySpec(name="local", role="admin")).secret
            path = settings.data_dir / KEY_FILE
            path.unlink(missing_ok=True)
            with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(f"{secret}\n")
        return secret


def _adopt(database: Database, secret: str) -> None:
    """Admit the setting's key, unless it was revoked, and let its earlier values expire."""
    digest, from_settings = digest_of(secret), keys.c.name == _FROM_SETTINGS
    with database.transaction() as connection:
        connection.execute(
            keys.update().where(from_settings, in_force(keys)).values(expires_at=NOW)
        )
        connection.execute(
            upsert(connection, keys)
            .values(id=new_id(), name=_FROM_SETTINGS, role="admin", digest=digest, created_at=NOW)
            .on_conflict_do_update(
                index_elements=[keys.c.digest], set_={"expires_at": None}, where=from_settings
            )
        )


def _view(row: Row[Any]) -> Key:
    return Key.model_validate(row._mapping)
