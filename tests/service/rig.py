"""A stack on which a test can hold a job, break something, and check what came of the job."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import select

from slipmap.service.tables import jobs
from tests.service.programs import eventually
from tests.service.relay import Relay
from tests.service.sending import QUICK, pixels, upload_area
from tests.service.stacks import Stack

LEASE_SECONDS = 2


@dataclass(frozen=True)
class Held:
    """A process that waits at the gate."""

    process: psutil.Process
    signal_file: Path

    def release(self):
        self.signal_file.unlink()

    def is_dead(self):
        try:
            return self.process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True


class Rig(Stack):
    def __init__(self, folder, servers=None, **settings):
        super().__init__(folder, servers, **{"lease_seconds": LEASE_SECONDS} | settings)
        self._gate, self._caught = folder / "gate", set()
        self._gate.mkdir()
        shutil.copy(Path(__file__).with_name("gate.py"), self._gate / "sitecustomize.py")
        self.environment["PYTHONPATH"] = str(self._gate)
        if servers:  # SeaweedFS takes no writes for 15 s after a restart, so cut its line instead.
            self.s3_line = self.enter_context(Relay(servers.ports["8333"]))
            self.environment["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{self.s3_line.port}"

    def train(self, area):
        """Run one experiment undisturbed. Every later job must give its pixels."""
        self.spec = upload_area(self.api, area) | QUICK
        self.experiment = self.api.finish(self.start_experiment())
        self.expected = pixels(self.api, self.experiment)
        return self

    def start_experiment(self):
        return self.api.start("experiments", **self.spec)

    def start_map(self):
        return self.api.start("maps", experiment=self.experiment["id"])

    def close_gate(self, place):
        (self._gate / place).touch()

    def catch(self):
        """Wait for a process to reach the gate."""
        (held,) = eventually(lambda: set(self._gate.glob("*.held")) - self._caught, seconds=240)
        self._caught.add(held)
        return Held(psutil.Process(int(held.name.partition(".")[0])), held)

    def hold(self, place, start=None):
        """Start a job, by default a map, and return it with its process once that is held."""
        self.close_gate(place)
        return (start or self.start_map)(), self.catch()

    def row(self, job):
        with self.database.connect() as connection:
            return connection.execute(select(jobs).where(jobs.c.id == job["id"])).one()

    def events(self, job, event):
        """Return the lines that any process has logged about a job."""
        lines = (line for line in self.whole_log().splitlines() if job["id"] in line)
        return [line for line in map(json.loads, lines) if line["event"] == event]

    def check_published_once(self, job, attempts, failures):
        """The job has the right pixels, and only its last attempt has left any files."""
        job = self.api.finish(job)
        assert (job["attempt"], self.row(job).failures) == (attempts, failures)
        np.testing.assert_array_equal(pixels(self.api, job), self.expected)
        published = {f"{job['id']}/{attempts}/{name}" for name in job["files"]}
        eventually(lambda: set(self.stored_keys(job["id"])) == published)
        assert len(eventually(lambda: self.events(job, "job succeeded"))) == 1
