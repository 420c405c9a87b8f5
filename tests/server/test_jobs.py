import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest

from epitomize import InvalidInputError
from epitomize_server import limits
from epitomize_server.errors import NotFoundError, OverloadedError
from epitomize_server.jobs import Jobs
from epitomize_server.store import open_store

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["sqlite", "redis"])
def open_jobs(request, tmp_path, monkeypatch):
    monkeypatch.setattr("epitomize_server.jobs.service._TICK_SECONDS", 0.01)
    url = (
        f"sqlite:///{tmp_path / 'jobs.db'}"
        if request.param == "sqlite"
        else request.getfixturevalue("redis_server").url
    )

    @asynccontextmanager
    async def opened():
        store = await open_store(url)
        jobs = Jobs(store, ThreadPoolExecutor(1))
        try:
            yield jobs
        finally:
            await jobs.close()
            await store.close()

    return opened


@pytest.fixture
async def jobs(open_jobs):
    async with open_jobs() as opened:
        yield opened


def until_cancelled(control, stopped=None):
    deadline = time.monotonic() + 20
    while not control.cancelled() and time.monotonic() < deadline:
        time.sleep(0.005)
    if stopped:
        stopped.set()


def raising(_, error):
    raise error


async def test_a_result_passes_through_finish(jobs):
    async def finish(total):
        return {"twice": 2 * total}

    job = await jobs.read((await jobs.submit(lambda _, a, b: a + b, 1, 2, finish=finish)).id, 10)
    expected = {"id": job.id, "status": "done", "progress": 1, "result": {"twice": 6}, "error": None}
    assert json.loads(job.to_json()) == expected


async def test_a_refusal_is_shown_and_a_crash_is_not(jobs):
    refused = await jobs.read((await jobs.submit(raising, InvalidInputError("one class"))).id, 10)
    assert (refused.status, refused.error) == ("failed", {"code": "invalid_input", "message": "one class"})
    crashed = await jobs.read((await jobs.submit(raising, KeyError("secret"))).id, 10)
    assert (crashed.status, crashed.error["code"], b"secret" in crashed.to_json()) == ("failed", "internal", False)


async def test_cancelling_stops_a_running_job_skips_a_waiting_one_and_finishes_neither(jobs, open_jobs):
    calls, stopped = [], threading.Event()

    async def finish(outcome):
        calls.append(outcome)

    running = await jobs.submit(until_cancelled, stopped, finish=finish)
    await asyncio.sleep(0.05)
    waiting = await jobs.submit(calls.append, finish=finish)
    async with open_jobs() as other:
        for job in waiting, running:
            assert (await other.cancel(job.id)).status == "cancelled"
            await asyncio.sleep(0.2)
    assert await asyncio.to_thread(stopped.wait, 5)
    assert (await jobs.read((await jobs.submit(lambda _: {})).id, 10)).status == "done"
    assert (calls, (await jobs.read(running.id)).status) == ([], "cancelled")


async def test_a_job_that_is_storing_its_outcome_cannot_be_cancelled(jobs):
    storing, stored = asyncio.Event(), asyncio.Event()

    async def finish(_):
        storing.set()
        await stored.wait()

    job = await jobs.submit(lambda _: None, finish=finish)
    await storing.wait()
    assert (await jobs.cancel(job.id)).status == "running"
    stored.set()
    assert (await jobs.read(job.id, 10)).status == "done"


async def test_a_silent_job_outlives_its_pulse_while_its_server_lives(jobs, monkeypatch):
    monkeypatch.setattr(limits, "JOB_PULSE_SECONDS", 0.6)
    job = await jobs.submit(until_cancelled)
    assert (await jobs.read(job.id, 1.3)).status == "running"
    await jobs.cancel(job.id)


async def test_stopping_lets_a_short_job_end_and_fails_a_long_one(open_jobs, monkeypatch):
    monkeypatch.setattr(limits, "JOB_GRACE_SECONDS", 0.5)
    stopped = threading.Event()
    async with open_jobs() as jobs:
        short = await jobs.submit(lambda _: time.sleep(0.1))
        await asyncio.sleep(0.05)
        long = await jobs.submit(until_cancelled, stopped)
    assert await asyncio.to_thread(stopped.wait, 5)
    async with open_jobs() as jobs:
        assert [(await jobs.read(job.id)).status for job in (short, long)] == ["done", "failed"]


async def test_an_ended_job_expires(jobs, monkeypatch):
    monkeypatch.setattr(limits, "JOB_KEPT_SECONDS", 0.4)
    job = await jobs.read((await jobs.submit(lambda _: {})).id, 10)
    await asyncio.sleep(0.5)
    with pytest.raises(NotFoundError):
        await jobs.read(job.id)


@pytest.mark.parametrize("limit", ["JOBS_UNENDED", "JOBS_STORED"])
async def test_limits_refuse_and_hold_no_place(jobs, monkeypatch, limit):
    monkeypatch.setattr(limits, "JOBS_UNENDED", 2)
    job = await jobs.submit(until_cancelled)
    with monkeypatch.context() as tighter:
        tighter.setattr(limits, limit, 1)
        with pytest.raises(OverloadedError):
            await jobs.submit(until_cancelled)
    for each in job, await jobs.submit(until_cancelled):
        await jobs.cancel(each.id)
