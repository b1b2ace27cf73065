"""Real processes on PostgreSQL and Redis are disturbed under a stream of readings, and nothing is lost."""

import socket
import time
from contextlib import contextmanager

import pytest
from celery import Celery

from harness.deployment import deployed
from harness.processes import Api, Process, Server, first_key
from harness.servers import are_installed, bare_environment
from harness.waiting import wait_for
from tests.resilience.stream import StreamedGrid

SHORT_LEASE = {"GRIDGENE_JOB_LEASE_SECONDS": "6"}

pytestmark = pytest.mark.skipif(
    not are_installed(), reason="the PostgreSQL and Redis servers are not installed"
)


@pytest.fixture(scope="module")
def deployment():
    with deployed(**SHORT_LEASE) as running:
        yield running


@pytest.fixture(scope="module")
def undisturbed(deployment, feeder):
    grid = StreamedGrid(deployment.api, feeder)
    with grid.streaming():
        pass
    warnings, events = grid.outcome()
    assert len(warnings) >= 2
    return warnings, events


@pytest.fixture
def streamed(deployment, feeder, undisturbed):
    return StreamedGrid(deployment.api, feeder)


@contextmanager
def caught_writing(deployment, table):
    """Holds up whoever writes to `table`, inside their transaction. Gives a function that waits for one."""
    with deployment.connect() as holder:
        holder.execute(f"LOCK TABLE {table} IN EXCLUSIVE MODE")
        waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
        yield lambda: wait_for(lambda: holder.execute(waiting, [table]).fetchone())


def test_a_worker_is_killed_mid_match(deployment, streamed, undisturbed):
    worker = deployment.workers["worker live"]
    with streamed.streaming():
        with caught_writing(deployment, "monitoring_monitor") as wait_for_writer:
            wait_for_writer()
            worker.kill()
        worker.start()
    assert streamed.outcome() == undisturbed


def test_a_worker_is_killed_mid_training(deployment, streamed, undisturbed):
    worker = deployment.workers["worker heavy"]
    with streamed.streaming():
        with caught_writing(deployment, "genes_gene") as wait_for_writer:
            job = streamed.train()
            wait_for_writer()
            worker.kill()
        worker.start()
    deployment.api.finish(job)
    assert deployment.api("GET", f"jobs/{job['id']}/")["attempts"] == 2
    assert len(deployment.api.every(f"gene-tables/?grid={streamed.id}")) == 2
    assert streamed.outcome() == undisturbed


def test_the_web_process_is_killed_mid_upload(deployment, streamed, undisturbed):
    web = deployment.web
    head = (
        f"POST /api/v1/grids/{streamed.id}/imports/ HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Authorization: Bearer {deployment.api.secret}\r\nContent-Length: 9000000\r\n"
        "Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        '--x\r\nContent-Disposition: form-data; name="files"; filename="half.csv"\r\n\r\n'
    )
    with streamed.streaming(), socket.create_connection(("127.0.0.1", web.port)) as upload:
        upload.sendall(head.encode() + b"timestamp,bus,v_pu\n" * 200_000)
        with caught_writing(deployment, "history_block") as wait_for_writer:
            wait_for_writer()
            web.kill()
        web.start()
    assert len(deployment.api.every(f"grids/{streamed.id}/imports/")) == 3
    assert streamed.outcome() == undisturbed


def test_redis_is_flushed_and_restarted(deployment, streamed, undisturbed):
    redis = deployment.servers.redis
    with streamed.streaming():
        redis.client.flushall()
        time.sleep(0.5)
        redis.stop()
        job = streamed.train()
        assert deployment.web.status("/readyz") == 503
        redis.start()
    deployment.api.finish(job)
    assert streamed.outcome() == undisturbed


def test_postgresql_crashes_and_recovers(deployment, streamed, undisturbed):
    postgres = deployment.servers.postgres
    with streamed.streaming():
        postgres.stop()
        assert (deployment.web.status("/healthz"), deployment.web.status("/readyz")) == (200, 503)
        time.sleep(2)
        postgres.start()
    assert streamed.outcome() == undisturbed
    wait_for(lambda: deployment.web.status("/readyz") == 200)


def test_tasks_are_delivered_twice(deployment, streamed, undisturbed):
    prefix = f"gridgene:{deployment.environment['DATABASE_URL'].rpartition('/')[2]}:"
    celery = Celery(set_as_current=False)
    celery.conf.update(broker_transport_options={"global_keyprefix": prefix})
    with (
        streamed.streaming(),
        deployment.connect(autocommit=True) as database,
        celery.connection_for_write(deployment.servers.redis.url) as broker,
    ):
        job = streamed.train()
        for _ in range(10):
            for job_id, kind in database.execute(
                "SELECT id, kind FROM jobs_job WHERE grid_id = %s", [streamed.id]
            ):
                if kind == "match":
                    celery.send_task("jobs.run", [str(job_id)], queue="live", connection=broker)
                else:
                    celery.send_task("jobs.run_next", ["heavy"], queue="heavy", connection=broker)
            time.sleep(0.1)
    deployment.api.finish(job)
    wait_for(lambda: not deployment.servers.redis.client.llen(f"{prefix}heavy"))
    assert len(deployment.api.every(f"gene-tables/?grid={streamed.id}")) == 2
    assert streamed.outcome() == undisturbed


def test_two_workers_share_one_grid(deployment, streamed, undisturbed):
    with Process("worker live", deployment.environment | {"GRIDGENE_LOG_LEVEL": "INFO"}) as second:
        wait_for(lambda: "ready." in second.output)
        with streamed.streaming():
            time.sleep(2)
        assert streamed.outcome() == undisturbed
        assert "succeeded" in second.output


def test_a_grid_stays_with_one_of_two_workers_until_that_is_killed(
    deployment, streamed, undisturbed, request
):
    environment = deployment.environment | {"GRIDGENE_LOG_LEVEL": "INFO"}
    deployment.workers["worker live"].kill()
    request.addfinalizer(deployment.workers["worker live"].start)
    with Process("worker live", environment) as first, Process("worker live", environment) as second:
        deployment.wait_for_roster(2)
        before = {worker: len(worker.output) for worker in (first, second)}

        def steps(worker):
            return worker.output[before[worker] :].count("succeeded")

        with streamed.streaming():
            wait_for(lambda: steps(first) + steps(second) >= 3)
            other, owner = sorted(before, key=steps)
            assert steps(other) == 0
            owner.kill()
        assert streamed.outcome() == undisturbed


def test_one_grids_failure_delays_no_other(deployment, streamed, undisturbed, feeder):
    broken = StreamedGrid(deployment.api, feeder)
    with deployment.connect() as database:
        database.execute(
            "INSERT INTO history_block (grid_id, first_at, last_at, count, received_at, data, is_loose) "
            "VALUES (%s, '2025-01-01', '2025-01-01', 1, now(), 'damaged', false)",
            [broken.id],
        )
    with streamed.streaming():
        broken.send(0)
    assert streamed.outcome() == undisturbed
    failed = wait_for(lambda: deployment.api.every(f"jobs/?grid={broken.id}&kind=match&state=failed"))
    assert failed[0]["attempts"] == 3
    assert "internal error" in failed[0]["error"]["detail"]


def test_the_embedded_mode_is_killed_and_restarted(tmp_path, feeder, undisturbed):
    environment = bare_environment(tmp_path) | SHORT_LEASE
    secret = first_key(environment)
    with Server("serve", environment) as server:
        grid = StreamedGrid(Api(server, secret), feeder)
        with grid.streaming():
            job = grid.train()
            server.kill()
            server.start()
        grid.api.finish(job)
        assert grid.outcome() == undisturbed

        server.process.kill()  # The supervisor alone: its children must not keep the port.
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", server.port)))
