"""Servers that a test starts on loopback, and can stop, kill and start again."""

import random
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from filelock import FileLock, Timeout

_reserved = []


def free_port():
    """Reserve a port until this process ends, so that a server can also restart on it.

    It lies below the range that the system hands out, and a lock keeps other test runs off it.
    """
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        lock = FileLock(Path(tempfile.gettempdir(), f"slipmap-test-port-{port}"), timeout=0)
        try:
            lock.acquire()
            socket.create_server(("127.0.0.1", port)).close()
        except (Timeout, OSError):
            continue
        _reserved.append(lock)
        return port


def eventually(look, seconds=60):
    """Return the first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {seconds} s"
        time.sleep(0.05)
    return seen


class Program:
    def __init__(self, command, log_file, is_ready, stop_signal=signal.SIGTERM, **popen):
        self.command, self.log_file, self.is_ready = (
            [str(word) for word in command],
            log_file,
            is_ready,
        )
        self.stop_signal, self.popen = stop_signal, popen
        self.process = None
        self._log_start = 0

    @property
    def log(self):
        """All that it has written since it last started."""
        return self.log_file.read_bytes()[self._log_start :].decode(errors="replace")

    def launch(self):
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.popen)
        return self

    def wait_until_ready(self):
        eventually(lambda: self.process.poll() is not None or self.is_ready(self), seconds=120)
        assert self.process.poll() is None, f"{self.command[0]} did not start:\n{self.log}"
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def stop(self, how=None):
        """Send a signal, and return the exit code."""
        self.process.send_signal(how or self.stop_signal)
        self.process.send_signal(signal.SIGCONT)  # In case a test has frozen it.
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)
