"""OpenDSS itself solving faults, as the peer that the fast solver is checked and timed against."""

from pathlib import Path

import numpy as np
from opendssdirect import dss

from gridgene.formats.opendss.child import run
from gridgene.formats.opendss.files import Folder
from gridgene.formats.opendss.script import read_script
from gridgene.formats.source import Source
from gridgene.network.model import Network


class OpenDSSPeer:
    """Holds the taps where they settled, and moves one fault about without compiling again."""

    def __init__(self, master: Path, network: Network, *, tolerance: float = 1e-4) -> None:
        assert network.three_phase is not None
        run(read_script(Folder(master.parent), Source.from_path(master)))
        dss.Text.Command(f"set controlmode=off tolerance={tolerance}")
        dss.Text.Command(f"new fault.moved phases=3 bus1={network.buses[0].name} r=1e9")
        self._buses = [network.buses[bus].name.lower() for bus in network.circuit.node_bus]
        self._nodes = [
            f"{b}.{phase + 1}" for b, phase in zip(self._buses, network.circuit.node_phase, strict=True)
        ]

    def split(self, line: str, position: float, phases: list[int]) -> str:
        """Puts a bus part of the way along a line, and returns its name."""
        dss.Lines.Name(line)
        one, other, length = dss.Lines.Bus1(), dss.Lines.Bus2(), dss.Lines.Length()
        order = dss.CktElement.NodeOrder()[: len(phases)]
        middle = ".".join(["middle", *map(str, order)])
        matrices = " ".join(
            f"{name}=[{_rows(np.reshape(values, (len(phases), -1)) * length)}]"
            for name, values in (
                ("rmatrix", dss.Lines.RMatrix()),
                ("xmatrix", dss.Lines.XMatrix()),
                ("cmatrix", dss.Lines.CMatrix()),
            )
        )
        dss.Text.Command(f"disable line.{line}")
        for name, start, end, share in (
            ("near", one, middle, position),
            ("far", middle, other, 1 - position),
        ):
            dss.Text.Command(f"new line.{name} phases={len(phases)} bus1={start} bus2={end} {matrices}")
            dss.Text.Command(f"~ length={share}")
        return "middle"

    def fault(self, bus: str, conductance: np.ndarray) -> None:
        nodes = ".".join(str(phase + 1) if conductance[phase, phase] else "0" for phase in range(3))
        dss.Text.Command(f"edit fault.moved bus1={bus}.{nodes} gmatrix=[{_rows(conductance)}]")
        dss.Solution.Solve()

    def places(self) -> np.ndarray:
        """Where OpenDSS has each of the circuit's nodes, or -1."""
        known = {name: place for place, name in enumerate(dss.Circuit.AllNodeNames())}
        return np.array([known.get(node, -1) for node in self._nodes])

    def voltages(self, places: np.ndarray) -> np.ndarray:
        return np.append(np.array(dss.Circuit.AllBusVolts()).view(complex), 0)[places]


def _rows(matrix: np.ndarray) -> str:
    return " | ".join(" ".join(map(repr, row[: at + 1])) for at, row in enumerate(matrix.tolist()))
