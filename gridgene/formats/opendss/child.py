"""The process in which OpenDSS runs: a `Script` on standard input, a `Solved` on standard output."""

import json
import math
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress

from opendssdirect import DSSException, dss

from gridgene import archive
from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.opendss import BEGUN, REFUSED
from gridgene.formats.opendss.elements import each, each_bus, numbers
from gridgene.formats.opendss.extraction import extract
from gridgene.formats.opendss.script import Script, Statement

_CONTROLS_UNSETTLED = 485  # OpenDSS's number for this error
_RATINGS = dict.fromkeys(("load", "generator", "pvsystem", "storage", "capacitor"), ("kV",)) | {
    "transformer": ("kVs", "kVAs"),
    "vsource": ("BasekV",),
}


def run(script: Script, begun: Callable[[int], object] = lambda _: None) -> None:
    """Leaves OpenDSS with the model built and solved, and its controls settled. Adds to its notes."""
    dss.Basic.AllowChangeDir(False)
    dss.Basic.AllowEditor(False)
    dss.Basic.AllowDOScmd(False)
    dss.Basic.AllowForms(False)
    dss.Text.Command("clear")
    dss.Text.Command("set defaultbasefrequency=60")
    for index, statement in enumerate(script.statements):
        begun(index)
        _execute(script, statement)
    begun(len(script.statements))
    try:
        _check_frequency()
        _check_size()
        _check_ratings(script)
        _set_voltage_bases()
        dss.Solution.BuildYMatrix(2, False)  # `AllocateLoads` can leave the matrix behind the loads.
        _solve()
    except DSSException as error:
        if error.args[0] != _CONTROLS_UNSETTLED:
            raise InputError(f"the model does not solve: {_reason(error)}") from None
        script.note("the model's controls do not settle; they are held where OpenDSS gave up")
    if not dss.Solution.Converged() or not all(map(math.isfinite, dss.Circuit.AllBusVMag())):
        raise InputError("the model does not solve: its power flow does not converge; check loads and units")


def _execute(script: Script, statement: Statement) -> None:
    try:
        if statement.text == "solve":
            _solve()
        else:
            dss.Text.Command(statement.text)
    except DSSException as error:
        if statement.auxiliary:
            with suppress(DSSException):  # It may be a curve, or not exist.
                dss.Circuit.Disable(statement.auxiliary)
            text = f"OpenDSS leaves this out, and any like it: {_reason(error)}"
            script.note(text, statement.file, statement.row, topic=f"error {error.args[0]}")
        elif statement.text != "solve":  # Only the finished model has to solve.
            raise InputError(_reason(error), file=statement.file, row=statement.row) from None


def _reason(error: DSSException) -> str:
    return " ".join(str(error.args[-1]).split())[:300]


def _solve() -> None:
    dss.Text.Command("set maxiterations=200 maxcontroliter=200")
    dss.Text.Command("solve")


def _check_ratings(script: Script) -> None:
    """A rating of zero, as converters write, would only show as a power flow that does not converge."""
    for kind, ratings in _RATINGS.items():
        for name in each(kind):
            for rating in ratings:
                if not all(0 < value < math.inf for value in numbers(rating)):
                    cause = f"the {kind} {script.spelling(f'{kind}.{name}')!r} needs a {rating} above zero"
                    file, row = script.place_of(f"{kind}.{name}")
                    raise InputError(cause, file=file, row=row)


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


def limit_resources(seconds: int, memory_bytes: int) -> None:
    for limit, maximum in (
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_FSIZE, 0),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (maximum, maximum))
    # macOS on Apple Silicon refuses any limit below the hundreds of gigabytes that each process reserves.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))


def main(seconds: int, memory_bytes: int) -> int:
    limit_resources(seconds, memory_bytes)
    script = archive.unpack(sys.stdin.buffer.read(), Script)
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # Whatever OpenDSS prints stays out of the result.
        try:
            run(script, lambda index: os.write(2, f"{BEGUN}{index}\n".encode()))
            output.write(archive.pack(extract(script)))
        except InputError as error:
            place = {"file": error.file or script.master, "row": error.row, "field": error.field}
            output.write(json.dumps({"cause": error.cause, **place}).encode())
            return REFUSED
    return 0
