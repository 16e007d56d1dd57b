"""The disk really fills: the stack runs on a small tmpfs that only its own processes can see."""

import errno
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import require
from tests.service.programs import eventually
from tests.service.rig import Rig
from tests.service.sending import pixels, refusal

_MOUNT = (
    'mkdir "$SLIPMAP_DATA_DIR" && mount -t tmpfs -o size=32m disk "$SLIPMAP_DATA_DIR" && exec "$@"'
)
_UNSHARE = ["unshare", "--map-root-user", "--mount"]


@contextmanager
def on_small_disk(folder, servers=None, **settings):
    can_mount = shutil.which("unshare") and not subprocess.run([*_UNSHARE, "true"]).returncode
    require(can_mount, "this system gives no mount namespace")
    with Rig(folder, servers, **settings) as rig:
        rig.launcher = [*_UNSHARE, "sh", "-c", _MOUNT, "sh"]
        yield rig


def on_its_disk(program, name):
    return Path(f"/proc/{program.process.pid}/root{program.popen['env']['SLIPMAP_DATA_DIR']}", name)


def fill(program, name):
    """Take all that is left of a program's disk, with a file in its data folder."""
    path = on_its_disk(program, name)
    path.parent.mkdir(exist_ok=True)
    with pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        path.write_bytes(bytes(64 << 20))
    return path


def test_a_worker_with_a_full_disk_empties_its_cache_or_says_so(tmp_path, servers, area):
    with on_small_disk(tmp_path, servers) as rig:
        worker = rig.start(workers=0).add_worker("--lane", "long")
        job, held = rig.train(area).hold("mapping")
        fill(worker, "cache/entries/old/factor")
        held.release()
        rig.check_published_once(job, attempts=2, failures=1)

        shutil.rmtree(on_its_disk(worker, "cache/entries"))
        job, held = rig.hold("reader", lambda: rig.api.upload(area.rainfall))
        fill(worker, "someone-elses")
        held.release()
        job = rig.api.wait(job)
        assert (job["status"], job["error_code"], job["attempt"]) == ("failed", "disk_full", 3)
        assert "disk was full" in job["error"]
        assert 'cause="disk_full",kind="layer"} 3' in rig.api.get("/metrics").text


def test_the_embedded_stack_outlives_a_full_disk(tmp_path, area):
    with on_small_disk(tmp_path, api_key="k" * 32) as rig:
        job, held = rig.start().train(area).hold("storing")
        filler = fill(rig.server, "someone-elses")
        reply = rig.api.post("/v1/layers?filename=dem.tif", content=area.dem.read_bytes())
        assert "disk space" in refusal(reply, 503)
        assert "retry-after" in reply.headers
        assert rig.api.get(rig.experiment["files"]["classes.tif"]).is_success
        held.release()
        eventually(lambda: "database or disk is full" in rig.server.log)
        filler.unlink()
        np.testing.assert_array_equal(pixels(rig.api, rig.api.finish(job)), rig.expected)
