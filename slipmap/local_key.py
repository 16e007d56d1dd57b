"""The data folder, and the key that `slipmap serve` keeps there for its own user."""

import os
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

KEY_FILE = "api-key"
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000
DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"


def data_dir() -> Path:
    """Return `SLIPMAP_DATA_DIR`, or else this user's folder for application data."""
    chosen = os.environ.get("SLIPMAP_DATA_DIR")
    return Path(chosen).absolute() if chosen else platformdirs.user_data_path("slipmap")


def stored_key(folder: Path) -> str | None:
    """Return the key that a server has left in a data folder, if any."""
    path = folder / KEY_FILE
    return path.read_text().strip() if path.is_file() else None


def local_key(server_url: str) -> str | None:
    """Return the local server's key, but only for a URL on this machine's loopback interface.

    Whoever sends it must not go through a proxy or follow a redirect to another host.
    """
    return stored_key(data_dir()) if is_loopback(server_url) else None


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
