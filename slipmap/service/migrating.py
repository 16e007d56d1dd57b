"""Bring a database up to this version's tables."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from slipmap.service.database import Database
from slipmap_core.errors import InputError

_LOCK = 0x736C69706D6170  # "slipmap"


def migrate(database: Database) -> None:
    """Apply the missing revisions in one transaction. Any number of processes may try at once."""
    with database.transaction() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise InputError(
                f"the database belongs to a newer slipmap ({error}); upgrade this one"
            ) from None


def _scripts() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "migrations"
    return in_wheel if in_wheel.is_dir() else package.parent / "migrations"
