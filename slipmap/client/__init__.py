"""A typed client for a slipmap server."""

from slipmap.client.client import Client, JobError
from slipmap.client.connection import ServerError

__all__ = ["Client", "JobError", "ServerError"]
