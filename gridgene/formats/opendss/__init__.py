"""OpenDSS feeder models, read as data.

The scripts are rewritten from an allow-list (`script`), and OpenDSS runs the result in a child process with
limits on time and memory (`child`). What comes back is a `Network` that needs OpenDSS no more.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gridgene import archive
from gridgene.errors import InputError
from gridgene.formats.opendss.files import Folder, Upload
from gridgene.formats.opendss.script import Script, read_script
from gridgene.formats.source import Source, sources_at, unzipped
from gridgene.network.model import Network

MAX_SECONDS = 120
MAX_MEMORY_BYTES = 3 * 2**30
AGREEMENT_PU = 0.001
AGREEMENT_SHARE = 0.005  # of the source's power
_LIVE_PU = 0.5  # The voltage of a conductor that is switched off may be anything.
BEGUN = "statement "  # How the child logs its progress, so that a crash has a place.
REFUSED = 3  # The child's exit status when it has written an error instead of a network.


@dataclass(frozen=True, eq=False)
class Solved:
    """What the child process returns."""

    network: Network
    voltages: np.ndarray  # (nodes,) OpenDSS's own solution, in volts
    source_kw: float


def read_opendss(sources: Iterable[Source], master: str | None = None, *, encoding: str = "") -> Network:
    """The model in uploaded files and zips. `master` is needed only where several files define a circuit."""
    upload = Upload(unzipped(sources), encoding)
    return build(read_script(upload, upload.master(master)))


def load_opendss(path: Path | str, *, encoding: str = "") -> Network:
    """The model whose master, folder or zip is at `path`."""
    return build(script_at(path, encoding=encoding))


def script_at(path: Path | str, *, encoding: str = "") -> Script:
    """The model whose master, folder or zip is at `path`, rewritten but not yet solved."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() == ".zip":
        upload = Upload(sources_at(path), encoding)
        return read_script(upload, upload.master(None))
    return read_script(Folder(path.parent, encoding), Source.from_path(path))


def build(script: Script) -> Network:
    """The script's network, with a note if GridGene's solver and OpenDSS disagree on it."""
    solved = _solve_in_child(script)
    return replace(solved.network, notes=(*solved.network.notes, *_disagreements(solved)))


def _disagreements(solved: Solved) -> Iterator[str]:
    from gridgene.network.snapshot import OwnSolution  # The child process has no use for SciPy.

    ours = OwnSolution(solved.network)
    theirs_pu = solved.voltages / ours.base_volts
    differences = np.nan_to_num(abs(ours.voltages_pu - theirs_pu), nan=1) * (theirs_pu > _LIVE_PU)
    if differences.max() > AGREEMENT_PU:
        yield (
            f"GridGene's power flow differs from OpenDSS's by {differences.max():.3f} pu at bus"
            f" {ours.bus_of(differences.argmax())}; check the elements there"
        )
    if abs(ours.source_kva.real - solved.source_kw) > max(AGREEMENT_SHARE * abs(ours.source_kva), 1):
        yield f"the source gives {ours.source_kva.real:,.0f} kW, but {solved.source_kw:,.0f} kW in OpenDSS"


def _solve_in_child(script: Script) -> Solved:
    """By `subprocess`, since a daemonic worker may have no `multiprocessing` children."""
    command = [sys.executable, "-B", "-m", __name__, str(MAX_SECONDS), str(MAX_MEMORY_BYTES)]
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
                timeout=MAX_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"the model took over {MAX_SECONDS} s to load", file=script.master) from None
    if child.returncode == REFUSED:
        raise InputError(**json.loads(child.stdout))
    if child.returncode:
        raise _stopped(script, child.stderr.decode(errors="replace"))
    return archive.unpack(child.stdout, Solved)


def _stopped(script: Script, log: str) -> InputError:
    """The child died, after logging the number of each statement that it began."""
    cause = f"OpenDSS crashed, or needed more than {MAX_MEMORY_BYTES // 2**20:,} MB of memory"
    *_, begun = [len(script.statements), *map(int, re.findall(rf"^{BEGUN}(\d+)$", log, re.MULTILINE))]
    if begun < len(script.statements):
        statement = script.statements[begun]
        error = InputError(f"{cause}; check this line's values", file=statement.file, row=statement.row)
    else:
        error = InputError(cause, file=script.master)
    error.add_note(log[-2000:])
    return error
