"""Modelled genes: how each component's likely defects would move the readings, by the network model."""

from dataclasses import dataclass

import numpy as np

from gridgene.network.model import BASE_MVA, Component, Kind
from gridgene.warning.matcher import Gene, Origin, gene_key
from gridgene.warning.signature.channels import ACTIVE
from gridgene.warning.signature.physics import USUAL_REACTIVE_SHARE, MeteredNetwork

# A signature is that of a defect of this size. Matching uses only its direction.
POWER_SHARE = 0.05  # of the grid's usual load
CONTACT_DROP_PU = 0.005  # at the branch's usual current
_IDLE_SHARE = 1e-3  # of the usual load: a contact that carries less shows nothing

# The power that each defect injects, shared among the component's buses. A line's is between the meters.
_INJECTING: dict[Kind, dict[str, complex]] = {
    Kind.BUS: {"extra load": -(1 + USUAL_REACTIVE_SHARE * 1j)},
    Kind.GENERATOR: {"over-excitation": 1j, "under-excitation": -1j},
    Kind.LINE: {"leak": -1},
    Kind.BREAKER: {},
}
_CONTACT = "bad contact"


@dataclass(frozen=True, eq=False)
class Contact:
    """A bad contact shows in proportion to the current through it."""

    branch: int
    usual_current: complex


@dataclass(frozen=True, eq=False)
class Defect:
    gene: Gene
    contact: Contact | None = None


def model_defects(metered: MeteredNetwork, mean: np.ndarray) -> list[Defect]:
    """Those that can occur in this configuration, around the `mean` readings."""
    network, power_flow = metered.network, metered.power_flow
    usual, source = metered.usual_injections(mean), metered.source_voltages(mean[None])[0]
    load = abs(usual.real.clip(max=0).sum()) or abs(usual).sum()
    if sum(branch.closed for branch in network.branches) < len(network.buses):
        usual = np.where(usual.real > 0, 0, usual)  # Generation may cancel a radial branch's mean current.
    base = power_flow.solve(usual[None], source)
    cases: list[tuple[Component, str, Contact | None]] = []
    powers, resistances = [], []
    for component, names in network.component_buses.items():
        buses = [network.bus_index[name] for name in names]
        for defect, power in _INJECTING[component.kind].items() if power_flow.energised[buses].all() else ():
            cases.append((component, defect, None))
            powers.append(np.bincount(buses, minlength=len(usual)) * power * POWER_SHARE * load / len(buses))
            resistances.append(np.zeros(len(network.branches)))
    for place, (branch, current) in enumerate(zip(network.branches, base.currents_pu[0], strict=True)):
        component = (
            Component(Kind.BREAKER, branch.breaker) if branch.breaker else Component(Kind.LINE, branch.name)
        )
        if abs(current) > _IDLE_SHARE * load:
            cases.append((component, _CONTACT, Contact(place, complex(current))))
            powers.append(np.zeros(len(usual)))
            resistances.append((np.arange(len(network.branches)) == place) * CONTACT_DROP_PU / abs(current))
    injected = np.array(powers, complex)
    flow = power_flow.solve(usual + injected, source, np.array(resistances))
    flow.source_power_pu[:] -= injected[:, 0]
    at_meters = injected * np.array([component.kind is not Kind.LINE for component, *_ in cases])[:, None]
    signatures = np.hstack(
        [_drivers(metered, at_meters), metered.dependents(flow) - metered.dependents(base)]
    )
    return [
        Defect(_gene(component, defect, signature), contact)
        for (component, defect, contact), signature in zip(cases, signatures, strict=True)
        if np.isfinite(signature).all() and signature.any()
    ]


def _drivers(metered: MeteredNetwork, injections: np.ndarray) -> np.ndarray:
    """(rows, drivers) what they read of `injections` (rows, buses)."""
    count = metered.channels.drivers
    power = injections[:, metered.buses[:count]] * metered.shares[:count] * BASE_MVA
    return np.where(metered.channels.quantities[:count] == ACTIVE, power.real, power.imag)


def _gene(component: Component, defect: str, signature: np.ndarray) -> Gene:
    key = gene_key(Origin.MODELLED, component, sources=[defect])
    return Gene(key, component, Origin.MODELLED, signature=signature.astype(np.float32))
