"""The job protocol, step by step, on both databases."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from slipmap.schemas import KeySpec
from slipmap.service import lifecycle
from slipmap.service.database import NOW
from slipmap.service.dispatching import dispatch, oldest_ready
from slipmap.service.errors import UnavailableError
from slipmap.service.idempotency import Caller
from slipmap.service.items import delete_item
from slipmap.service.jobs import cancel_job, find_file
from slipmap.service.keys import create_key
from slipmap.service.leftovers import remove_leftovers
from slipmap.service.store import StoredFile
from slipmap.service.submission import submit_layer, submit_run
from slipmap.service.tables import jobs
from slipmap.service.tasks import Advance, Failure, Success
from slipmap.service.uploads import Tray
from slipmap_core.spec import ExperimentSpec

ANY_LANE = ("long", "quick")
ADVANCE = Advance(stage="working", progress=0.5)


@pytest.fixture
def key_id(backend):
    return create_key(backend.database, KeySpec(name="test")).id


@pytest.fixture
def layer(tmp_path):
    tray = Tray(tmp_path / "tray")
    with tray.receive("dem.tif") as append:
        append(b"pixels")
    return tray.only_layer("the test")


@pytest.fixture
def job_id(backend, key_id, layer):
    return submit_layer(backend, Caller(key_id), layer, None)


def row(backend, job_id):
    with backend.database.connect() as connection:
        return connection.execute(select(jobs).where(jobs.c.id == job_id)).one()


def age(backend, **columns):
    with backend.database.connect() as connection:
        connection.execute(jobs.update().values(**columns))


def let_leases_expire(backend):
    age(backend, lease_expires_at=NOW - 1)
    lifecycle.expire_leases(backend.database, grace_seconds=0)
    dispatch(backend)


def write(backend, task, folder, content=b"map"):
    path = folder / f"{task.job_id}-{task.attempt}"
    path.write_bytes(content)
    backend.store.put(task.prefix + "map.tif", path)
    return Success(files={"map.tif": StoredFile.describe(path)}, result={}, warnings=[])


def is_stored(backend, key):
    try:
        return bool(list(backend.store.read(key, 0, 1)))
    except UnavailableError:
        return False


def test_of_many_workers_with_the_same_message_one_gets_the_job(backend, job_id):
    with ThreadPoolExecutor(8) as pool:
        tasks = list(pool.map(lambda _: lifecycle.claim(backend, job_id, ANY_LANE), range(8)))
    assert [task.attempt for task in tasks if task] == [1]


def test_a_worker_that_wakes_after_its_lease_changes_nothing(backend, job_id, tmp_path):
    frozen = lifecycle.claim(backend, job_id, ANY_LANE)
    lifecycle.expire_leases(backend.database, grace_seconds=0)
    assert lifecycle.renew(backend, frozen, ADVANCE)
    let_leases_expire(backend)
    second = lifecycle.claim(backend, job_id, ANY_LANE)
    stale, fresh = write(backend, frozen, tmp_path, b"stale"), write(backend, second, tmp_path)

    assert not lifecycle.renew(backend, frozen, ADVANCE)
    assert not lifecycle.publish(backend.database, frozen, stale, {})
    assert not lifecycle.fail(backend.database, frozen, Failure(code="input", message="no"))
    remove_leftovers(backend)
    assert lifecycle.publish(backend.database, second, fresh, {})
    remove_leftovers(backend)

    key, _ = find_file(backend.database, job_id, "map.tif")
    assert b"".join(backend.store.read(key, 0, 3)) == b"map"
    assert is_stored(backend, f"{job_id}/upload/dem.tif")
    assert not is_stored(backend, frozen.prefix + "map.tif")


def test_three_deaths_end_a_job_but_hand_backs_do_not_count(backend, job_id):
    for _ in range(4):
        assert lifecycle.hand_back(backend.database, lifecycle.claim(backend, job_id, ANY_LANE))
        dispatch(backend)
    for status in "queued", "queued", "failed":
        assert lifecycle.claim(backend, job_id, ANY_LANE)
        let_leases_expire(backend)
        assert row(backend, job_id).status == status
    job = row(backend, job_id)
    assert (job.attempt, job.failures, job.error_code) == (7, 3, "interrupted")
    assert "3 tries" in job.error


def test_a_cancelled_job_cannot_be_published(backend, job_id, tmp_path):
    task = lifecycle.claim(backend, job_id, ANY_LANE)
    cancel_job(backend, job_id)
    assert not lifecycle.publish(backend.database, task, write(backend, task, tmp_path), {})
    remove_leftovers(backend)
    assert row(backend, job_id).status == "cancelled"
    assert not is_stored(backend, task.prefix + "map.tif")


@pytest.mark.parametrize(("size_bytes", "lane"), [(10**6, "quick"), (10**10, "long")])
def test_a_job_waits_for_its_layers_whose_size_picks_its_lane(
    backend, key_id, job_id, size_bytes, lane
):
    run = submit_run(backend, Caller(key_id), ExperimentSpec(dem=job_id, inventory=job_id))
    assert lifecycle.claim(backend, run, ANY_LANE) is None
    files = {"band": StoredFile(size_bytes=size_bytes, sha256="")}
    success = Success(files=files, result={}, warnings=[])
    lifecycle.publish(backend.database, lifecycle.claim(backend, job_id, ["quick"]), success, {})
    dispatch(backend)
    assert oldest_ready(backend.database, ["quick"]) == (run if lane == "quick" else None)
    assert lifecycle.claim(backend, run, [lane]).needs[job_id].files == files


def test_a_job_fails_with_the_message_of_its_layer(backend, key_id, job_id):
    run = submit_run(backend, Caller(key_id), ExperimentSpec(dem=job_id, inventory=job_id))
    failure = Failure(code="input", message="'dem.tif' is cut short")
    lifecycle.fail(backend.database, lifecycle.claim(backend, job_id, ANY_LANE), failure)
    dispatch(backend)
    assert (row(backend, run).status, row(backend, run).error) == ("failed", failure.message)


def test_twin_requests_make_one_job_and_leave_one_upload(backend, key_id, layer):
    def submit(_):
        return submit_layer(backend, Caller(key_id, "twin"), layer, None)

    with ThreadPoolExecutor(4) as pool:
        (job_id,) = set(pool.map(submit, range(4)))
    remove_leftovers(backend)
    with backend.database.connect() as connection:
        assert connection.scalars(select(jobs.c.id)).all() == [job_id]
    assert is_stored(backend, f"{job_id}/upload/dem.tif")
    delete_item(backend.database, "layer", job_id)
    remove_leftovers(backend)
    assert not is_stored(backend, f"{job_id}/upload/dem.tif")
