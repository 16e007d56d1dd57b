"""Webhooks, and the log of what was sent to them."""

from typing import Any, Literal, get_args

from pydantic import AwareDatetime, Field

from slipmap.schemas import Name
from slipmap_core.settings import Record, Settings

EventType = Literal[
    "job.succeeded", "job.failed", "job.cancelled", "map.published", "map.held", "map.failed"
]
DeliveryStatus = Literal["pending", "delivered", "failed"]


class WebhookSpec(Settings):
    """Where to send events, and which."""

    url: str = Field(
        max_length=2000, description="The receiver, on a host that the operator has allowed."
    )
    name: Name | None = Field(None, description="A label for people.")
    events: tuple[EventType, ...] = Field(
        get_args(EventType), min_length=1, max_length=20, description="By default, all."
    )
    schedule: Name | None = Field(
        None, description="A schedule's id, to hear only of its maps, and of no job."
    )


class Webhook(Record):
    """A webhook, without its secret."""

    id: str
    url: str = Field(description="The receiver's.")
    name: str | None
    events: list[EventType]
    schedule: str | None
    created_at: AwareDatetime
    created_by: str


class NewWebhook(Webhook):
    secret: str = Field(description="Verifies each signature. It is shown only once.")


class Attempt(Record):
    at: AwareDatetime
    seconds: float
    http_status: int | None = Field(description="Null if there was no reply.")
    error: str | None


class Delivery(Record):
    """One event for one webhook."""

    id: str = Field(description="The `webhook-id` header, which is the same in every attempt.")
    event: EventType | Literal["ping"]
    body: dict[str, Any] = Field(description="What is sent: `type`, `timestamp` and `data`.")
    status: DeliveryStatus
    attempts: list[Attempt]
    next_attempt_at: AwareDatetime | None
    created_at: AwareDatetime
