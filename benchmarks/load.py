"""Send a server as many requests as it will answer, with wrk."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

_SCRIPT = """
local paths, requests, last = {%s}, {}, 0
function init()
  for index, path in ipairs(paths) do requests[index] = wrk.format(nil, path) end
end
function request()
  last = last %% #requests + 1
  return requests[last]
end
function done(summary, latency)
  local faults = summary.errors
  print(string.format("[%%d, %%d, %%f, %%d]", summary.requests, summary.duration,
    latency:percentile(99) / 1e3,
    faults.connect + faults.read + faults.write + faults.status + faults.timeout))
end
"""


@dataclass(frozen=True)
class Load:
    per_second: float
    slowest_percent_ms: float
    errors: int
    """Lost connections, replies of 400 and above, and waits of over 5 seconds."""
    cpu_microseconds: float
    """The server's, per request. Other work on the machine disturbs it less than the rate."""


def send_load(
    server: psutil.Process,
    url: str,
    paths: Sequence[str],
    authorization: str,
    connections: int,
    seconds: int,
) -> Load:
    """Ask for the paths in turn, over connections that stay open."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(_SCRIPT % ",".join(map(json.dumps, paths)))
        script.flush()
        command = ["wrk", "--threads=1", f"--connections={connections}", f"--duration={seconds}"]
        command += ["--timeout=5", f"--header=Authorization: {authorization}"]
        before = sum(server.cpu_times()[:2])
        output = subprocess.check_output([*command, f"--script={script.name}", url], text=True)
    requests, microseconds, slowest_ms, errors = json.loads(output.splitlines()[-1])
    cpu_seconds = sum(server.cpu_times()[:2]) - before
    return Load(1e6 * requests / microseconds, slowest_ms, errors, 1e6 * cpu_seconds / requests)
