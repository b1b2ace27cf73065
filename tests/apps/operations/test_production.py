"""Production settings, and the container files. Each service's command is run without Docker."""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack

import pytest
import urllib3
import yaml

from apps.operations.supervisor import settle_address
from harness import processes
from harness.processes import CHECKOUT, Process, Server
from harness.servers import Redis, bare_environment, self_signed_certificate
from harness.waiting import wait_for

SERVICES = yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]


@pytest.fixture
def unset(tmp_path):
    return bare_environment(tmp_path) | {"DATABASE_URL": "postgres://gridgene@127.0.0.1/gridgene"}


def test_production_refuses_to_start_without_a_key_and_hosts(gridgene, unset):
    done = gridgene("serve", env=unset)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: With DATABASE_URL set, set SECRET_KEY and ALLOWED_HOSTS too.\n",
    )


def test_the_deployment_check_is_clean(gridgene, unset):
    environment = unset | {"SECRET_KEY": secrets.token_urlsafe(48), "ALLOWED_HOSTS": "grid.example"}
    done = gridgene("check", "--deploy", "--fail-level=WARNING", env=environment)
    assert (done.returncode, done.stdout) == (0, "System check identified no issues (0 silenced).\n"), (
        done.stderr
    )


def test_the_migrations_match_the_models(gridgene, tmp_path):
    done = gridgene("makemigrations", "--check", env=bare_environment(tmp_path))
    assert done.returncode == 0, done.stdout


def test_containers_are_checked_unprivileged_and_have_no_default_password():
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["migrate"]
    for service in SERVICES.values():
        assert all(":?" in value for value in service["environment"].values() if value != "gridgene")
    assert "\nUSER gridgene\n" in (CHECKOUT / "Dockerfile").read_text()


def test_the_compose_services_make_a_ready_installation(servers, tmp_path):
    token = secrets.token_hex(16)
    environment = servers.new_environment(tmp_path) | {
        "ALLOWED_HOSTS": "localhost",  # as `make .env` writes it
        "GRIDGENE_HTTPS": "true",
        "GRIDGENE_METRICS_TOKEN": token,
    }
    commands = {
        name: one["command"].removeprefix("gridgene ") for name, one in SERVICES.items() if "build" in one
    }
    processes.run(commands.pop("migrate"), environment)
    with ExitStack() as stack:
        # A later option wins, and keeps the test on the loopback address and a free port.
        web = stack.enter_context(Server(commands.pop("web") + " --host 127.0.0.1", environment))
        assert web.status("/readyz") == 503
        with pytest.raises(RuntimeError, match="Nothing has been heard"):
            processes.run("alive live", environment)
        for command in commands.values():
            stack.enter_context(Process(command, environment))
        wait_for(lambda: web.status("/readyz") == 200)

        for name in commands:
            processes.run(" ".join(SERVICES[name]["healthcheck"]["test"][2:]), environment)
        probe = SERVICES["web"]["healthcheck"]["test"][-1].replace("8000", str(web.port))
        subprocess.run([sys.executable, "-c", probe], check=True)

        assert web.status("/accounts/login/") == 400  # Only the probes answer by address.
        sign_in = f"http://localhost:{web.port}/accounts/login/"
        assert urllib3.request("GET", sign_in, redirect=False).status == 301
        page = urllib3.request("GET", sign_in, headers={"X-Forwarded-Proto": "https"})
        assert "Secure" in page.headers["Set-Cookie"]
        assert web.status("/metrics") == 401
        metrics = urllib3.request("GET", f"{web.url}/metrics", headers={"Authorization": f"Bearer {token}"})
        assert b'gridgene_up{part="live"} 1.0' in metrics.data


@pytest.mark.parametrize(
    ("host", "given", "address"),
    [
        ("0.0.0.0", {}, "http://localhost"),
        ("0.0.0.0", {"ALLOWED_HOSTS": "grid.example"}, "http://grid.example"),
        ("10.1.2.3", {}, "http://10.1.2.3"),
    ],
)
def test_the_address_that_serve_prints_is_one_that_it_accepts(settings, monkeypatch, host, given, address):
    """The image listens on every address, which a test must not, so nothing is started."""
    monkeypatch.setattr(os, "environ", dict(given))
    settings.ALLOWED_HOSTS = [given.get("ALLOWED_HOSTS", "localhost")]
    settings.SITE_URL = ""
    settle_address(host, 8000)
    assert f"{address}:8000" == settings.SITE_URL
    assert address.removeprefix("http://") in settings.ALLOWED_HOSTS


def test_a_redis_behind_tls_must_have_a_trusted_certificate_for_its_name(servers, gridgene, tmp_path):
    certificate = self_signed_certificate(tmp_path, "localhost")
    secured = Redis(certificate)
    secured.start()
    ask = "from apps.jobs import broker; print(broker.answers())"

    def answers(host, **trust):
        url = secured.tls_url.replace("127.0.0.1", host)
        environment = servers.new_environment(tmp_path) | {"REDIS_URL": url} | trust
        return gridgene("shell", "--verbosity=0", "--command", ask, env=environment).stdout.strip()

    try:
        assert answers("localhost") == "False"
        assert answers("127.0.0.1", SSL_CERT_FILE=str(certificate)) == "False"
        assert answers("localhost", SSL_CERT_FILE=str(certificate)) == "True"
    finally:
        secured.stop()
