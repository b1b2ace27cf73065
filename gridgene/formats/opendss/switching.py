"""What is open in the circuit that OpenDSS has solved, and what protects each branch."""

from dataclasses import replace

from opendssdirect import dss

from gridgene.formats.opendss import vocabulary
from gridgene.formats.opendss.elements import each, number
from gridgene.formats.opendss.script import Script
from gridgene.network.model import Branch, Device

_NAMES_SHOWN = 5


def _open_conductors() -> list[int]:
    """The active element's phases that are open at either of its first two terminals, from 0."""
    element = dss.CktElement
    if not (element.IsOpen(1, 0) or element.IsOpen(2, 0)):
        return []
    return [n for n in range(element.NumPhases()) if any(element.IsOpen(end, n + 1) for end in (1, 2))]


def is_open() -> bool:
    """Whether the active element is open on every phase."""
    return len(_open_conductors()) == dss.CktElement.NumPhases()


def close_lines(script: Script) -> tuple[set[str], dict[str, list[int]]]:
    """Closes every line, so that OpenDSS gives its impedance.

    Returns the lines that were open, and the open conductors of those that were open on only some phases.
    """
    opened = set()
    broken = {}
    for name in each("line", disabled_too=True):
        if is_open() or not dss.CktElement.Enabled():
            opened.add(name)
        elif conductors := _open_conductors():
            broken[name] = conductors
        else:
            continue
        dss.CktElement.Enabled(True)
        for end in (1, 2):
            dss.CktElement.Close(end, 0)
    if broken:
        names = _listed([script.spelling(f"line.{name}") for name in broken])
        script.note(
            f"lines open on only some phases, as by a fuse, which stay so whatever is switched: {names}"
        )
    dss.Text.Command("makebuslist")
    dss.Solution.BuildYMatrix(2, True)
    return opened, broken


def read_switchgear(script: Script) -> list[Device]:
    """Each enabled device, with the `class.name` of what it switches as its branch."""
    devices = []
    unset = []
    opened = []
    for kind in vocabulary.SWITCHGEAR:
        for name in each(kind):
            device = Device(
                kind, script.spelling(f"{kind}.{name}"), dss.Properties.Value("switchedobj").lower()
            )
            devices.append(device)
            setting = vocabulary.TRIP_SETTINGS.get(kind)
            if setting and number(setting) == vocabulary.NEVER_TRIPS_AMPS:
                unset.append(device.name)
            is_protective = kind in vocabulary.PROTECTION and device.branch
            if is_protective and dss.Circuit.SetActiveElement(device.branch) >= 0 and _open_conductors():
                opened.append(device.name)
    if unset:
        script.note(
            f"devices with no trip current, and so kept closed (OpenDSS would assume 1 A): {_listed(unset)}"
        )
    if opened:
        script.note(
            f"protective devices that are open in OpenDSS's solution, as set or under load: {_listed(opened)}"
        )
    return devices


def protect(
    branches: dict[str, Branch], switchgear: list[Device]
) -> tuple[tuple[Branch, ...], tuple[Device, ...]]:
    """The branches, by `class.name`, with their breakers and switches marked, and the protective devices."""
    branches = dict(branches)
    devices = []
    for device in switchgear:
        if branch := branches.get(device.branch):
            if device.kind in vocabulary.PROTECTION:
                devices.append(replace(device, branch=branch.name))
            if device.kind in ("relay", "recloser"):
                branches[device.branch] = replace(branch, breaker=device.name)
            if device.kind == "swtcontrol":
                branches[device.branch] = replace(branch, is_switch=True)
    return tuple(branches.values()), tuple(devices)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
