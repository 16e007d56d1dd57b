"""The commands for a server's layers and jobs."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slipmap.cli.describe import show_layer
from slipmap.cli.options import json_option, out_option, together
from slipmap.cli.text import progress_bar, say, table, warn
from slipmap.local_key import DEFAULT_URL

if TYPE_CHECKING:
    from pydantic import BaseModel

    from slipmap.client import Client
    from slipmap.schemas import Job, Layer

server_options = together(
    click.option("--server", metavar="URL", help=f"[default: SLIPMAP_SERVER, or {DEFAULT_URL}]"),
    json_option,
)
limit_option = click.option("--limit", type=click.IntRange(1), default=50, show_default=True)


def connect(server: str | None) -> Client:
    """Return a client that closes when the command ends."""
    from slipmap.client import Client

    return click.get_current_context().with_resource(Client(server))


def show_one(item: BaseModel, as_json: bool, show: Callable[[Any], None]) -> None:
    if as_json:
        click.echo(item.model_dump_json(indent=2))
    else:
        show(item)


def show_many(
    items: Iterable[BaseModel],
    as_json: bool,
    header: Sequence[str],
    row: Callable[[Any], Sequence[object]],
) -> None:
    if as_json:
        click.echo(json.dumps([item.model_dump(mode="json") for item in items], indent=2))
    else:
        table(header, map(row, items))


@click.group()
def layers() -> None:
    """Upload and manage a server's layers."""


@layers.command("upload")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--name", help="For specs and schedules to use. An older layer loses it.")
@click.option("--crs", help="The file's CRS, as in EPSG:23700.")
@click.option("--nodata", type=float, help="The value that marks missing cells.")
@server_options
def upload(file: Path, server: str | None, as_json: bool, **options: Any) -> None:
    """Upload FILE with its sidecars, and say how it was read."""
    client = connect(server)
    with progress_bar() as progress:
        job = client.wait(client.upload(file, progress=progress, **options), progress)
    show_one(client.layers.get(job.id), as_json, _show_layer)


@layers.command("list")
@limit_option
@server_options
def list_layers(limit: int, server: str | None, as_json: bool) -> None:
    """List the layers, newest first."""
    show_many(
        islice(connect(server).layers.list(), limit),
        as_json,
        ["Id", "Name", "File", ">MB", "Status", "Uploaded"],
        lambda it: [
            it.id,
            it.name,
            it.filename,
            f"{it.size_bytes / 1e6:,.1f}",
            it.status,
            when(it.created_at),
        ],
    )


@layers.command("show")
@click.argument("layer")
@server_options
def show_one_layer(layer: str, server: str | None, as_json: bool) -> None:
    """Say how the LAYER with this name or id was read."""
    show_one(connect(server).layers.get(layer), as_json, _show_layer)


@layers.command("delete")
@click.argument("layer")
@server_options
def delete_layer(layer: str, server: str | None, as_json: bool) -> None:
    """Delete a LAYER that nothing depends on."""
    client = connect(server)
    found = client.layers.get(layer)
    client.layers.delete(found.id)
    show_one(found, as_json, lambda _: say(f"Deleted layer {found.id}."))


@click.group()
def jobs() -> None:
    """Follow, cancel and download a server's jobs."""


@jobs.command("list")
@click.option("--status", help="queued, running, succeeded, failed or cancelled.")
@click.option("--kind", help="layer, experiment, map or analysis.")
@limit_option
@server_options
def list_jobs(limit: int, server: str | None, as_json: bool, **filters: Any) -> None:
    """List the jobs, newest first."""
    show_many(
        islice(connect(server).jobs.list(**filters), limit),
        as_json,
        ["Id", "Kind", "Status", "Stage", ">Done", "Created"],
        lambda it: [it.id, it.kind, it.status, it.stage, f"{it.progress:.0%}", when(it.created_at)],
    )


@jobs.command("show")
@click.argument("job")
@click.option("--wait", is_flag=True, help="First wait for it to end; exit 0 only on success.")
@server_options
def show_one_job(job: str, wait: bool, server: str | None, as_json: bool) -> None:
    """Show a JOB's status, warnings and files."""
    client = connect(server)
    with progress_bar() as progress:
        found = client.wait(job, progress) if wait else client.jobs.get(job)
    show_one(found, as_json, show_job)


@jobs.command("cancel")
@click.argument("job")
@server_options
def cancel(job: str, server: str | None, as_json: bool) -> None:
    """Stop a queued or running JOB."""
    show_one(connect(server).cancel(job), as_json, show_job)


@jobs.command("download")
@click.argument("job")
@click.argument("names", nargs=-1)
@out_option(required=True)
@server_options
def download(
    job: str, names: tuple[str, ...], out: Path, server: str | None, as_json: bool
) -> None:
    """Wait for a JOB, and download its files or just NAMES."""
    client = connect(server)
    with progress_bar() as progress:
        found = client.wait(job, progress)
        client.download(found, out, names, progress)
    show_one(found, as_json, lambda _: say(f"The files are in {out}"))


@jobs.command("delete")
@click.argument("job")
@server_options
def delete_job(job: str, server: str | None, as_json: bool) -> None:
    """Delete a JOB with its item and its files, if nothing depends on it."""
    from slipmap.schemas import COLLECTIONS

    client = connect(server)
    found = client.jobs.get(job)
    getattr(client, COLLECTIONS[found.kind]).delete(found.id)
    show_one(found, as_json, lambda _: say(f"Deleted {found.kind} {found.id}."))


def show_job(job: Job) -> None:
    doing = "" if job.ended else f", {job.stage} ({job.progress:.0%})"
    say(f"{job.kind} {job.id}: {job.status}{doing}", "bold")
    for line in filter(None, (job.error, *job.files)):
        say(line)
    warn(job.warnings)


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _show_layer(layer: Layer) -> None:
    say(f"Layer {layer.id}" + (f", named {layer.name}" if layer.name else ""))
    if layer.description:
        show_layer(layer.description)
    else:
        say(layer.error or f"Its import is {layer.status}.")
