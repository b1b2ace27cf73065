"""OpenDSS feeder models, read as data.

The scripts are rewritten from an allow-list (`script`), and OpenDSS runs the result in a child process with
limits on time and memory (`child`). What comes back is a `Network` that needs OpenDSS no more.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from gridgene import archive
from gridgene.errors import InputError
from gridgene.formats.opendss.files import Folder, Upload
from gridgene.formats.opendss.script import Script, read_script
from gridgene.formats.source import Source, sources_at, unzipped
from gridgene.network.model import Network

MOST_SECONDS = 120
MOST_MEMORY_BYTES = 3 * 2**30
REFUSED = 3  # The child's exit status when it has written an error instead of a network.


def read_opendss(sources: Iterable[Source], master: str | None = None) -> Network:
    """The model in uploaded files and zips. `master` is needed only where several files define a circuit."""
    upload = Upload(unzipped(sources))
    return _build(read_script(upload, upload.master(master)))


def load_opendss(path: Path | str) -> Network:
    """The model whose master, folder or zip is at `path`."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() == ".zip":
        return read_opendss(sources_at(path))
    return _build(read_script(Folder(path.parent), Source.from_path(path)))


def _build(script: Script) -> Network:
    """By `subprocess`, since a daemonic worker may have no `multiprocessing` children."""
    command = [sys.executable, "-B", "-m", f"{__name__}.child", str(MOST_SECONDS), str(MOST_MEMORY_BYTES)]
    environment = {"PYTHONPATH": os.pathsep.join(str(Path(p).resolve()) for p in sys.path)}
    environment |= {"OPENBLAS_NUM_THREADS": "1", "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    with tempfile.TemporaryDirectory() as empty:
        try:
            child = subprocess.run(
                command,
                input=archive.pack(script),
                capture_output=True,
                cwd=empty,
                env=environment,
                timeout=MOST_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"the model took over {MOST_SECONDS} s to load", file=script.master) from None
    if child.returncode == REFUSED:
        raise InputError(**json.loads(child.stdout))
    if child.returncode:
        limits = f"{MOST_MEMORY_BYTES // 2**20:,} MB and {MOST_SECONDS} s"
        error = InputError(f"OpenDSS could not load the model within {limits}", file=script.master)
        error.add_note(child.stderr.decode(errors="replace")[-2000:])
        raise error
    return archive.unpack(child.stdout, Network)
