"""An SFTP server and an MQTT broker of one's own, for the collector to read from."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Self

from harness.waiting import free_port, wait_for


def find_daemon(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


class Daemon:
    """It keeps its port when it is stopped and started."""

    command: list[str]

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.port = free_port()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        self._process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self._listens)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _listens(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"{' '.join(self.command)} has stopped")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class SftpServer(Daemon):
    """OpenSSH, which lets this user read files with `private_key`, and do nothing else."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        host_key = folder / "host"
        self.private_key = folder / "client"
        for key in host_key, self.private_key:
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        self.fingerprint = subprocess.check_output(["ssh-keygen", "-lf", host_key], text=True).split()[1]
        self.url = f"sftp://{getpass.getuser()}@127.0.0.1:{self.port}"
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": host_key,
            "AuthorizedKeysFile": f"{self.private_key}.pub",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",
            "PidFile": "none",
            "DisableForwarding": "yes",
            "Subsystem": "sftp internal-sftp",
            "ForceCommand": "internal-sftp -R",
        }
        (folder / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        self.command = [find_daemon("sshd") or "sshd", "-D", "-e", "-f", str(folder / "config")]
        if os.geteuid() == 0:  # It needs this empty folder, which otherwise only the system's service makes.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)


class MqttBroker(Daemon):
    """Mosquitto, with one user, and sessions that outlast a restart."""

    user = "collector"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.password = secrets.token_hex(16)
        self.url = f"mqtt://{self.user}@127.0.0.1:{self.port}"
        passwords = folder / "passwords"
        subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, self.user, self.password], check=True)
        settings = {
            "listener": f"{self.port} 127.0.0.1",
            "user": getpass.getuser(),
            "password_file": passwords,
            "persistence": "true",
            "persistence_location": f"{folder}/",
        }
        (folder / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        self.command = [find_daemon("mosquitto") or "mosquitto", "-c", str(folder / "config")]
