"""A folder on an SFTP server, whose key must be the one that the settings name."""

import logging
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import unquote, urlsplit

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from gridgene.collector.settings import FileSettings
from gridgene.collector.sources.folders import Entry, Folder
from gridgene.errors import InputError

TIMEOUT_SECONDS = 60

logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # It logs with a traceback what it also raises.


class KnownFingerprint(paramiko.MissingHostKeyPolicy):
    """fsspec would otherwise trust any server."""

    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        if key.fingerprint != self._fingerprint:
            client.close()
            cause = f"the server's key is {key.fingerprint}; if its admin confirms that, put it here"
            raise InputError(cause, field="host_key")


class SftpFolder(Folder):
    def __init__(self, settings: FileSettings) -> None:
        url = urlsplit(settings.folder)
        if url.scheme != "sftp":
            raise InputError("give a path, or an address such as sftp://user@host/exports", field="folder")
        self._root = PurePosixPath(unquote(url.path) or "/")
        self._files = SFTPFileSystem(
            url.hostname,
            port=url.port or 22,
            username=unquote(url.username or "") or None,
            password=settings.password or unquote(url.password or "") or None,
            key_filename=str(settings.private_key) if settings.private_key else None,
            look_for_keys=False,
            allow_agent=False,
            host_key_policy=KnownFingerprint(settings.host_key),
            timeout=TIMEOUT_SECONDS,
            skip_instance_cache=True,
        )
        self._files.ftp.get_channel().settimeout(TIMEOUT_SECONDS)

    def entries(self, below: PurePosixPath) -> list[Entry]:
        found = []
        for facts in self._files.ls(str(self._root / below), detail=True):
            path = below / PurePosixPath(facts["name"]).name
            if facts["type"] != "link":
                found.append(_entry(path, facts))
                continue
            with suppress(FileNotFoundError):
                if not (target := self.look_at(path)).is_folder:
                    found.append(target)
        return found

    def copy(self, path: PurePosixPath, target: BinaryIO) -> None:
        self._files.ftp.getfo(str(self._root / path), target)

    def look_at(self, path: PurePosixPath) -> Entry:
        return _entry(path, self._files.info(str(self._root / path)))

    def close(self) -> None:
        self._files.client.close()


def _entry(path: PurePosixPath, facts: dict[str, Any]) -> Entry:
    return Entry(path, facts["type"] == "directory", facts["size"], facts["mtime"].timestamp())
