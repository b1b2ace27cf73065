"""The process in which OpenDSS runs: a `Script` on standard input, a `Network` on standard output."""

import json
import math
import os
import resource
import sys

from opendssdirect import DSSException, dss

from gridgene import archive
from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.opendss import REFUSED
from gridgene.formats.opendss.elements import each_bus
from gridgene.formats.opendss.extraction import extract_network
from gridgene.formats.opendss.script import Script, Statement


def run(script: Script) -> None:
    """Leaves OpenDSS with the model built and solved, and its controls settled."""
    dss.Basic.AllowChangeDir(False)
    dss.Basic.AllowEditor(False)
    dss.Basic.AllowDOScmd(False)
    dss.Basic.AllowForms(False)
    dss.Text.Command("clear")
    dss.Text.Command("set defaultbasefrequency=60")
    for statement in script.statements:
        _execute(statement)
    try:
        _open_switchgear(script)
        _check_frequency()
        _check_size()
        _set_voltage_bases()
        _solve()
    except DSSException as error:
        raise InputError(f"the model does not solve: {_reason(error)}") from None
    if not dss.Solution.Converged() or not all(map(math.isfinite, dss.Circuit.AllBusVMag())):
        raise InputError("the model does not solve: its power flow does not converge; check loads and units")


def _execute(statement: Statement) -> None:
    try:
        if statement.text == "solve":
            _solve()
        else:
            dss.Text.Command(statement.text)
    except DSSException as error:
        if statement.text != "solve":  # Only the finished model has to solve.
            raise InputError(_reason(error), file=statement.file, row=statement.row) from None


def _reason(error: DSSException) -> str:
    return " ".join(str(error.args[-1]).split())[:300]


def _solve() -> None:
    dss.Text.Command("set maxiterations=200 maxcontroliter=200")
    dss.Text.Command("solve")


def _open_switchgear(script: Script) -> None:
    for noted in script.switchgear.values():
        element = noted.get("switchedobj") or noted.get("monitoredobj", "")
        opened = (noted.get("state") or noted.get("action", "")).strip().startswith(("o", "t"))
        if opened and dss.Circuit.SetActiveElement(element) >= 0:
            dss.CktElement.Open(1, 0)


def _check_frequency() -> None:
    """OpenDSS would silently give no voltage, or scale every reactance."""
    solved = dss.Solution.Frequency()
    dss.Circuit.SetActiveElement("vsource.source")
    for stated in (float(dss.Properties.Value(name)) for name in ("frequency", "basefreq")):
        if stated != solved:
            raise InputError(
                f"wrong base frequency: the source is at {stated:g} Hz and the circuit at {solved:g} Hz; "
                "put `Set DefaultBaseFrequency` with the grid's frequency before `New Circuit`"
            )


def _check_size() -> None:
    dss.Text.Command("makebuslist")
    if (buses := dss.Circuit.NumBuses()) > limits.BUSES:
        raise InputError(f"the model has {buses:,} buses, and the limit is {limits.BUSES:,}")


def _set_voltage_bases() -> None:
    """From the source's and the windings' ratings, where the model's own bases leave some out."""
    if all(dss.Bus.kVBase() for _ in each_bus()):
        source = dss.Vsources
        source.First()
        dss.Circuit.SetActiveBus(dss.CktElement.BusNames()[0])
        if math.isclose(dss.Bus.kVBase() * math.sqrt(3), source.BasekV(), rel_tol=0.2):
            return
    ratings = {source.BasekV() for source in dss.Vsources}
    for transformer in dss.Transformers:
        for winding in range(transformer.NumWindings()):
            transformer.Wdg(winding + 1)
            to_earth = dss.CktElement.NumPhases() == 1 and not transformer.IsDelta()
            ratings.add(transformer.kV() * (math.sqrt(3) if to_earth else 1))
    dss.Settings.VoltageBases(sorted(ratings))
    dss.Text.Command("calcvoltagebases")


def main(seconds: int, memory_bytes: int) -> int:
    for limit, most in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, memory_bytes)):
        resource.setrlimit(limit, (most, most))
    for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_CORE):
        resource.setrlimit(limit, (0, 0))
    script = archive.unpack(sys.stdin.buffer.read(), Script)
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # Whatever OpenDSS prints stays out of the result.
        try:
            run(script)
            output.write(archive.pack(extract_network(script)))
        except InputError as error:
            place = {"file": error.file or script.master, "row": error.row, "field": error.field}
            output.write(json.dumps({"cause": error.cause, **place}).encode())
            return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
