"""The REST API, as the collector uses it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import requests
from urllib3.fields import format_multipart_header_param

from gridgene.collector.settings import Settings

TIMEOUT_SECONDS = (10, 300)  # to connect, and for each part of the answer
REFUSALS = (400, 409, 413, 415, 422)  # Sending the same again would not help.
CHUNK_BYTES = 2**20


class Unavailable(Exception):
    """The server cannot take anything now: it is away, or the key or the grid is not right yet."""

    def __init__(self, cause: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.status = status
        self.retry_after = retry_after


class Refused(Exception):
    """Something is wrong with what was sent. If it `may_pass`, it only does not suit the server's state."""

    def __init__(self, cause: str, row: int | None = None, *, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.row = row
        self.may_pass = may_pass


@dataclass(frozen=True)
class Destination:
    grid: str | None  # its id; None for the whole utility
    time_zone: str
    permissions: list[str]  # of the key


class Multipart:
    """A form's body, read from its files as it is sent. `requests` would hold them all in memory."""

    def __init__(self, fields: Mapping[str, str], files: Sequence[Path]) -> None:
        boundary = uuid4().hex
        self.content_type = f"multipart/form-data; boundary={boundary}"
        parts: list[tuple[str, bytes | Path]] = [
            (f'name="{name}"', value.encode()) for name, value in fields.items()
        ]
        parts += [(f'name="files"; {format_multipart_header_param("filename", f.name)}', f) for f in files]
        self._pieces: list[bytes | Path] = []
        for names, content in parts:
            head = f"--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n"
            self._pieces += [head.encode(), content, b"\r\n"]
        self._pieces.append(f"--{boundary}--\r\n".encode())

    def __len__(self) -> int:
        return sum(len(one) if isinstance(one, bytes) else one.stat().st_size for one in self._pieces)

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            if isinstance(piece, bytes):
                yield piece
                continue
            with piece.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk


class Server:
    """Each call raises `Unavailable` or `Refused` unless it succeeds. `HTTPS_PROXY` is followed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def destination(self, grid: str) -> Destination:
        """Of a grid's name or id, or of "" for the whole utility. It shows that the server and key work."""
        try:
            answer = self.ask("GET", "sources/destination/", params={"grid": grid})
        except Refused as error:
            raise Unavailable(str(error)) from error
        return Destination(answer["grid"], answer["time_zone"], answer["permissions"])

    def every_row(self, path: str) -> list[Any]:
        """Of a list. A link gives only its query, since behind a proxy its host may be another."""
        rows = []
        query = "limit=1000"
        while query:
            page = self.ask("GET", f"{path}?{query}")
            rows += page["results"]
            query = urlsplit(page["next"] or "").query
        return rows

    def upload(self, path: str, key: str, files: Sequence[Path], fields: Mapping[str, Any]) -> Any:
        texts = {
            name: one if isinstance(one, str) else json.dumps(one, default=str)
            for name, one in fields.items()
        }
        body = Multipart(texts, files)
        headers = {"Idempotency-Key": key, "Content-Type": body.content_type}
        return self.ask("POST", path, data=body, headers=headers)

    def ask(self, method: str, path: str, **options: Any) -> Any:
        settings = self._settings
        try:
            response = requests.request(
                method,
                f"{settings.server.rstrip('/')}/api/v1/{path}",
                auth=self._sign,
                timeout=TIMEOUT_SECONDS,
                verify=str(settings.ca_file) if settings.ca_file else True,
                allow_redirects=False,
                **options,
            )
            if response.status_code < 300:
                return response.json()
        except requests.JSONDecodeError as error:
            raise Unavailable(f"{settings.server} does not answer as GridGene does") from error
        except requests.RequestException as error:
            raise Unavailable(f"{settings.server} cannot be reached: {_first_cause(error)}") from error
        raise _trouble(response)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._settings.key}"
        return request


def _first_cause(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _trouble(response: requests.Response) -> Exception:
    status = response.status_code
    is_problem = response.headers.get("Content-Type", "").startswith("application/problem+json")
    problem = response.json() if is_problem else {}  # Otherwise a proxy has answered.
    detail = problem.get("detail") or f"{status} {response.reason}"
    if status in REFUSALS and (is_problem or status == 413):
        errors = problem.get("errors") or [{}]
        return Refused(detail, errors[0].get("row"), may_pass=status == 409)
    wait = response.headers.get("Retry-After", "")
    return Unavailable(f"The server answered: {detail}", status, int(wait) if wait.isdecimal() else 0)
