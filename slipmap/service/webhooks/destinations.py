"""Where a webhook may go. Nothing is looked up or contacted to decide that."""

from collections.abc import Collection

import httpx

from slipmap_core.errors import InputError

_USUAL_PORTS = {"http": 80, "https": 443}


def allowed_url(text: str, hosts: Collection[str]) -> httpx.URL:
    """Check a destination, and return it as parsed, so that what was checked is what is called."""
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode()
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InputError(f"the webhook's URL cannot be read ({error}); correct it") from None
    if url.scheme not in _USUAL_PORTS or not host or not 0 <= (url.port or 0) < 2**16:
        raise InputError("the webhook's URL must look like https://host/path or http://host:port/")
    if url.userinfo:
        raise InputError("the webhook's URL has a user or password; rely on the signature instead")
    host = f"[{host}]" if ":" in host else host
    port = _USUAL_PORTS[url.scheme] if url.port is None else url.port
    needed = host if port in _USUAL_PORTS.values() else f"{host}:{port}"
    if {needed, f"{host}:{port}", f"{host}:*"}.isdisjoint(map(str.lower, hosts)):
        raise InputError(
            f"webhooks may not go to {needed}; the operator can add it to SLIPMAP_WEBHOOK_HOSTS"
        )
    return url
