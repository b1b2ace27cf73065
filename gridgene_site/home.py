"""The folder that holds an installation's files."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def prepare_home(path: Path) -> Path:
    home = path.expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "broker").mkdir(exist_ok=True)
    return home


def generated_secret_key(home: Path) -> str:
    """The embedded mode's key, made on first use."""
    path = home / "secret-key"
    if not path.exists():
        # Linked into place whole, so that processes which start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text()
