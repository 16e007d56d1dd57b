"""The commands for share links."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from slipmap.cli.operate import standing
from slipmap.cli.remote import connect, limit_option, server_options, show_many, show_one, when
from slipmap.cli.text import say

if TYPE_CHECKING:
    from slipmap.schemas.views import NewShare


@click.group()
def shares() -> None:
    """Open one map to QGIS or a web map, with no key."""


@shares.command("create")
@click.argument("job", required=False)
@click.option("--schedule", metavar="ID", help="Share a schedule's latest map instead of a JOB.")
@click.option("--name", help="Who or what will use it.")
@click.option("--days", type=click.IntRange(1, 36_000), help="Let it expire after this many days.")
@server_options
def create(days: int | None, server: str | None, as_json: bool, **settings: Any) -> None:
    """Make a read-only link to a JOB's rasters. It cannot be shown again."""
    expires_at = datetime.now(UTC) + timedelta(days=days) if days else None
    show_one(connect(server).create_share(expires_at=expires_at, **settings), as_json, _show_new)


@shares.command("list")
@click.option("--job", metavar="ID", help="Only this job's links.")
@click.option("--schedule", metavar="ID", help="Only this schedule's links.")
@limit_option
@server_options
def list_shares(limit: int, server: str | None, as_json: bool, **filters: Any) -> None:
    """List the share links, newest first."""
    show_many(
        islice(connect(server).shares.list(**filters), limit),
        as_json,
        ["Id", "Name", "Opens", "State", "Created"],
        lambda it: [
            it.id,
            it.name,
            f"job {it.job}" if it.job else f"schedule {it.schedule}",
            standing(it),
            when(it.created_at),
        ],
    )


@shares.command("revoke")
@click.argument("share", metavar="ID")
@server_options
def revoke(share: str, server: str | None, as_json: bool) -> None:
    """Revoke a share link for good."""
    client = connect(server)
    client.shares.delete(share)
    show_one(client.shares.get(share), as_json, lambda _: say(f"Revoked {share}."))


def _show_new(share: NewShare) -> None:
    say(f"Made the share link {share.id}. Keep its addresses: they are shown only now.")
    say(f"Rasters  {share.url}")
    say(f"XYZ      {share.tiles_url}")
    say(f"WMTS     {share.wmts_url}")
