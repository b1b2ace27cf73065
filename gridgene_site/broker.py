"""The embedded mode's broker: kombu's folder of messages, with each message written whole."""

import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        # kombu's reader takes no lock, and a worker that meets a half-written message stops.
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid4()}.draft")
        draft.write_text(dumps(payload))
        draft.rename(draft.with_suffix(f".{queue}.msg"))


class Transport(filesystem.Transport):
    Channel = Channel
