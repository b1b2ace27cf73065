"""Modelled genes: how each component's likely defects would move the readings, by the network model."""

from dataclasses import dataclass

import numpy as np

from gridgene.genes import Gene, Origin, gene_key
from gridgene.network.model import Component, Kind
from gridgene.warning.signature.physics import USUAL_LOAD, MeteredNetwork

# A signature is that of a defect of this size. Matching uses only its direction.
POWER_SHARE = 0.05  # of the grid's usual load
CONTACT_DROP_PU = 0.005  # at the branch's usual current
_IDLE_SHARE = 1e-3  # of the usual load: a contact that carries less shows nothing

# The power that each defect injects, shared among the component's buses. A line's is between the meters.
_INJECTING: dict[Kind, dict[str, complex]] = {
    Kind.BUS: {"leak": -1, "extra load": USUAL_LOAD},
    Kind.GENERATOR: {"over-excitation": 1j, "under-excitation": -1j},
    Kind.LINE: {"leak": -1},
    Kind.BREAKER: {},
}
_CONTACT = "bad contact"
_RARER = {(Kind.BUS, "leak"): 0.2, (Kind.LINE, _CONTACT): 0.2}  # against the other defect of their kind


@dataclass(frozen=True, eq=False)
class Contact:
    """A bad contact shows in proportion to the current through it."""

    branch: int
    usual_current: complex


@dataclass(frozen=True, eq=False)
class Defect:
    gene: Gene
    contact: Contact | None = None
    weight: float = 1


def model_defects(metered: MeteredNetwork, usual: np.ndarray, source_pu: float) -> list[Defect]:
    """Those that can occur in this configuration, around the `usual` injections."""
    network = metered.network
    load = abs(usual.real.clip(max=0).sum()) or abs(usual).sum()
    if sum(branch.closed for branch in network.branches) < len(network.buses):
        # Generation may cancel a radial branch's mean current, so such a bus stands as an average load.
        usual = np.where(usual.real > 0, USUAL_LOAD * load / len(usual), usual)
    return [*_injections(metered, usual, source_pu, load), *_contacts(metered, usual, source_pu, load)]


def _injections(metered: MeteredNetwork, usual: np.ndarray, source_pu: float, load: float) -> list[Defect]:
    network, cases, powers = metered.network, [], []
    for component, names in network.component_buses.items():
        buses = [network.bus_index[name] for name in names]
        if metered.power_flow.energised[buses].all():
            for defect, power in _INJECTING[component.kind].items():
                cases.append((component, defect))
                powers.append(
                    np.bincount(buses, minlength=len(usual)) * power * POWER_SHARE * load / len(buses)
                )
    seen = np.array([component.kind is not Kind.LINE for component, _ in cases])
    signatures = metered.changes(usual, source_pu, np.array(powers, complex), seen, None)
    return [
        _defect(*case, signature)
        for case, signature in zip(cases, signatures, strict=True)
        if _shows(signature)
    ]


def _contacts(metered: MeteredNetwork, usual: np.ndarray, source_pu: float, load: float) -> list[Defect]:
    """A branch's bad contact is its breaker's, if it has one."""
    currents = metered.power_flow.solve(usual[None], source_pu).currents_pu[0]
    places = np.flatnonzero(abs(currents) > _IDLE_SHARE * load)
    resistances = np.eye(len(currents))[places] * (CONTACT_DROP_PU / abs(currents[places]))[:, None]
    nothing = np.zeros((len(places), len(usual)))
    signatures = metered.changes(usual, source_pu, nothing, nothing[:, 0], resistances)
    defects = []
    for place, signature in zip(places.tolist(), signatures, strict=True):
        branch = metered.network.branches[place]
        component = (
            Component(Kind.BREAKER, branch.breaker) if branch.breaker else Component(Kind.LINE, branch.name)
        )
        if _shows(signature):
            contact = Contact(place, complex(currents[place]))
            defects.append(_defect(component, _CONTACT, signature, branch.name, contact))
    return defects


def _shows(signature: np.ndarray) -> bool:
    return bool(np.isfinite(signature).all() and signature.any())


def _defect(
    component: Component, name: str, signature: np.ndarray, branch: str = "", contact: Contact | None = None
) -> Defect:
    key = gene_key(Origin.MODELLED, component, sources=[name, branch])
    gene = Gene(key, component, Origin.MODELLED, signature=signature.astype(np.float32))
    return Defect(gene, contact, _RARER.get((component.kind, name), 1))
