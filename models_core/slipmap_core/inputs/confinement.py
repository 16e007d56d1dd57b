"""The child process that opens users' files, as its parent sees it.

A GIS file can name other files and URLs, or be made to hang or swell. So the reader has a folder of
its own, none of our environment's secrets, no way to the network, and limits on time and memory.
"""

import json
import os
import site
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from slipmap_core.errors import InputError
from slipmap_core.inputs import limits
from slipmap_core.threads import thread_count

_INHERITED = (
    *("PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX", "SYSTEMROOT"),
    *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "GDAL_DATA", "PROJ_DATA", "PROJ_LIB"),
)
_KILLED = -9
# libcurl gives up on a proxy of an unknown scheme before it opens any socket.
_NO_PROXY = "offline://offline"
_SETTINGS = {
    "PYTHONUTF8": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PROJ_NETWORK": "OFF",
    "GDAL_HTTP_PROXY": _NO_PROXY,
    "GDAL_HTTPS_PROXY": _NO_PROXY,
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_DRIVER_PATH": "disable",
    "GDAL_PAM_ENABLED": "NO",
    # Each file is opened by the one driver for its format. These, whose whole purpose is to open
    # something else, are not even loaded.
    "GDAL_SKIP": "VRT,OGR_VRT,GTI,GDALG,DERIVED,HTTP,WMS,WMTS,WCS,STACIT,STACTA",
    "OGR_SQLITE_STATIC_VIRTUAL_OGR": "NO",
    "GDAL_CACHEMAX": "32",
}


class Order(NamedTuple):
    """One file to read."""

    source: Path
    sidecars: dict[str, Path]
    sha256: str
    crs: str | None = None
    nodata: float | None = None


class Reader(ExitStack):
    """Reads files one after another in a process that starts when it is first needed."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._scratch = scratch
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self._home = Path(self.enter_context(tempfile.TemporaryDirectory(dir=self._scratch)))
        return self

    def read(self, order: Order, folder: Path) -> None:
        """Fill `folder` with the layer's files, or raise an `InputError` that names the layer."""
        if not self._process or self._process.poll() is not None:
            self._process = self._start()
        assert self._process.stdin
        assert self._process.stdout
        files = [order.source, *order.sidecars.values(), *order.source.glob("*")]
        seconds = limits.seconds(sum(file.stat().st_size for file in files))
        request = {"order": order._asdict(), "folder": folder.absolute(), "seconds": seconds}
        began = time.monotonic()
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        if line := self._process.stdout.readline():
            fault = json.loads(line)
        elif time.monotonic() - began >= seconds:
            fault = f"reading it took more than {seconds:.0f} seconds; export it afresh from a GIS"
        elif self._process.wait() == 1:  # Python's own status for an exception, which is our bug.
            raise RuntimeError((self._home / "log").read_text(errors="replace")[-4000:])
        elif self._process.returncode == _KILLED:  # From outside, so the file may well be sound.
            raise ChildProcessError(
                f"the process that read '{order.source.name}' was killed, "
                "which most often means that the machine ran out of memory"
            )
        else:
            fault = "it is damaged, or too large for this machine's memory; export it afresh"
        if not line:
            self._process.wait()
        if fault:
            raise InputError(f"layer '{order.source.name}' cannot be read: {fault}")

    def _start(self) -> subprocess.Popen[bytes]:
        home = str(self._home.absolute())
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= _SETTINGS | dict.fromkeys(("HOME", "TMPDIR", "TEMP"), home)
        environment["GDAL_NUM_THREADS"] = str(min(thread_count(), 8))
        # With HOME moved, packages installed for this user alone would not be found.
        environment["PYTHONUSERBASE"] = site.getuserbase()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "slipmap_core.inputs.reader"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.enter_context((self._home / "log").open("wb")),
            cwd=home,
            env=environment,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process
