"""The processes of an installation, and a supervisor that runs them together."""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from apps.jobs.kinds import Queue

STOP_SECONDS = 5  # A job that is cut off runs again.
WEB_THREADS = 8
QUICK_THREADS = 16


def web_command(host: str, port: int, workers: int = 1) -> list[str]:
    options = f"--bind {host}:{port} --workers {workers} --threads {WEB_THREADS} --log-level warning"
    return [sys.executable, "-m", "gunicorn", "gridgene_site.wsgi", "--no-control-socket", *options.split()]


def worker_command(queue: Queue) -> list[str]:
    """A matcher's state stays in one process, and training takes every core, so those pools are of one."""
    pool = f"--pool threads --concurrency {QUICK_THREADS}" if queue == Queue.QUICK else "--pool solo"
    options = f"--queues {queue} {pool} --without-gossip --without-mingle --without-heartbeat"
    return [sys.executable, "-m", "celery", "--quiet", "-A", "gridgene_site", "worker", *options.split()]


class Supervisor:
    def __init__(self, commands: list[list[str]]) -> None:
        self._commands = commands
        self._children = [self._start(command) for command in commands]

    def revive(self) -> None:
        """Start again whichever process has died."""
        for place, child in enumerate(self._children):
            if child.poll() is not None:
                self._children[place] = self._start(self._commands[place])

    def stop(self) -> None:
        for child in self._children:
            child.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._children:
            try:
                child.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                child.kill()

    @staticmethod
    def _start(command: list[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL)


@contextmanager
def running(host: str, port: int) -> Iterator[Supervisor]:
    """The web server, a worker for each queue and the scheduler, until Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    workers = [worker_command(queue) + (["--beat"] if queue == Queue.QUICK else []) for queue in Queue]
    supervisor = Supervisor([web_command(host, port), *workers])
    try:
        yield supervisor
    except KeyboardInterrupt:
        pass
    finally:
        supervisor.stop()
