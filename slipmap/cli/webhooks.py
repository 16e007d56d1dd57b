"""The commands for a server's webhooks."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from slipmap.cli.remote import connect, limit_option, server_options, show_many, show_one, when
from slipmap.cli.text import say

if TYPE_CHECKING:
    from slipmap.schemas.webhooks import Delivery, NewWebhook


@click.group()
def webhooks() -> None:
    """Have a server tell another of its jobs and maps."""


@webhooks.command("create")
@click.argument("url")
@click.option(
    "--event",
    "events",
    multiple=True,
    help="job.succeeded, job.failed, job.cancelled, map.published, map.held or map.failed.  "
    "[default: all]",
)
@click.option("--schedule", metavar="ID", help="Hear only of this schedule's maps.")
@click.option("--name", help="A label for people.")
@server_options
def create(url: str, server: str | None, as_json: bool, **options: Any) -> None:
    """Send signed events to URL, whose host must be in SLIPMAP_WEBHOOK_HOSTS."""
    given = {name: value for name, value in options.items() if value}
    show_one(connect(server).webhooks.create(url, **given), as_json, _show_secret)


@webhooks.command("list")
@limit_option
@server_options
def list_webhooks(limit: int, server: str | None, as_json: bool) -> None:
    """List the webhooks, newest first."""
    show_many(
        islice(connect(server).webhooks.list(), limit),
        as_json,
        ["Id", "Name", "URL", "Events", "Schedule"],
        lambda it: [it.id, it.name, it.url, " ".join(it.events), it.schedule],
    )


@webhooks.command("ping")
@click.argument("webhook")
@server_options
def ping(webhook: str, server: str | None, as_json: bool) -> None:
    """Send a WEBHOOK a `ping` event."""
    show_one(connect(server).webhooks.ping(webhook), as_json, _show_queued)


@webhooks.command("deliveries")
@click.argument("webhook")
@click.option("--status", help="pending, delivered or failed.")
@limit_option
@server_options
def deliveries(
    webhook: str, status: str | None, limit: int, server: str | None, as_json: bool
) -> None:
    """List what was sent to a WEBHOOK, newest first."""
    show_many(
        islice(connect(server).webhooks.deliveries(webhook).list(status=status), limit),
        as_json,
        ["Id", "Event", "Created", "Status", ">Attempts", "Last error"],
        lambda it: [
            *(it.id, it.event, when(it.created_at), it.status, len(it.attempts)),
            it.attempts[-1].error if it.attempts else None,
        ],
    )


@webhooks.command("retry")
@click.argument("webhook")
@click.argument("delivery")
@server_options
def retry(webhook: str, delivery: str, server: str | None, as_json: bool) -> None:
    """Send one DELIVERY of a WEBHOOK again."""
    show_one(connect(server).webhooks.retry(webhook, delivery), as_json, _show_queued)


@webhooks.command("delete")
@click.argument("webhook")
@server_options
def delete(webhook: str, server: str | None, as_json: bool) -> None:
    """Delete a WEBHOOK with its deliveries."""
    client = connect(server)
    found = client.webhooks.get(webhook)
    client.webhooks.delete(found.id)
    show_one(found, as_json, lambda _: say(f"Deleted webhook {found.id}."))


def _show_secret(webhook: NewWebhook) -> None:
    say(f"Webhook {webhook.id} signs with this secret, which is shown only now:")
    say(webhook.secret, "bold")


def _show_queued(delivery: Delivery) -> None:
    say(f"Delivery {delivery.id} is queued; `slipmap webhooks deliveries` shows how it goes.")
