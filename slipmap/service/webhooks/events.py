"""Record an event for each webhook that wants it. A sweeper sends the records later."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, select

from slipmap.schemas.webhooks import EventType
from slipmap.service.database import NOW
from slipmap.service.links import Links
from slipmap.service.tables import deliveries, new_id, webhooks


def emit(
    connection: Connection,
    event: EventType,
    describe: Callable[[Links], Mapping[str, Any]],
    schedule_id: str | None = None,
) -> None:
    """Call this in the event's own transaction: then it is sent if, and only if, it happened."""
    listening = select(webhooks).where(
        webhooks.c.schedule.is_(None) | (webhooks.c.schedule == schedule_id)
    )
    # The lock keeps a webhook's deletion from failing the event's transaction.
    for webhook in connection.execute(listening.with_for_update(read=True, key_share=True)).all():
        if event in webhook.events:
            add_delivery(connection, webhook.id, event, describe(Links(webhook.root_url)))


def add_delivery(
    connection: Connection,
    webhook_id: str,
    event: EventType | Literal["ping"],
    details: Mapping[str, Any],
) -> str:
    body = {"type": event, "timestamp": datetime.now(UTC).isoformat(), "data": details}
    connection.execute(
        deliveries.insert().values(
            id=(delivery_id := new_id()),
            webhook_id=webhook_id,
            event=event,
            body=body,
            status="pending",
            next_attempt_at=NOW,
            created_at=NOW,
        )
    )
    return delivery_id
