# /// script
# requires-python = ">=3.11"
# dependencies = ["celery[redis]", "flower"]
# ///
"""Serve Flower on loopback, with a password: `BROKER_URL PORT USER:PASSWORD`."""

import sys

from celery import Celery

broker_url, port, login = sys.argv[1:]
options = ["--address=127.0.0.1", f"--port={port}", f"--basic_auth={login}", "--logging=warning"]
Celery(broker=broker_url).start(["flower", *options, "--enable_events=false"])
