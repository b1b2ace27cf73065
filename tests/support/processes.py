"""Running GridGene as its users do."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import urllib3

MANAGE = Path(__file__).parents[2] / "manage.py"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not so after {seconds} s"
        time.sleep(0.1)
    return value


class Installation:
    """`gridgene serve` or `gridgene demo`, on a free port of the loopback address."""

    def __init__(self, command, environment):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [sys.executable, str(MANAGE), command, "--port", str(self.port)]
        self._environment = environment

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile("a")
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            wait_for(self._answers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        print(self.output)
        self._log.close()

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def call(self, method, path, secret, **options):
        """A request to the API, which must succeed. Its JSON."""
        headers = {"Authorization": f"Bearer {secret}"}
        response = urllib3.request(
            method, f"{self.url}/api/v1/{path}", headers=headers, timeout=120, **options
        )
        assert response.status < 300, response.data
        return response.json()

    def _answers(self):
        assert self.process.poll() is None, self.output
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"{self.url}/healthz", retries=False, timeout=30).status == 200
