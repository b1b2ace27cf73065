"""An OpenDSS model as a utility meters it: service transformers, smart meters and SCADA."""

import re
from collections import Counter
from dataclasses import dataclass
from math import ceil

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.opendss import read_opendss
from gridgene.formats.source import Source
from gridgene.network.circuit import EARTH
from gridgene.network.model import PRIMARY_KV, Kind, Network
from gridgene.network.topology import Tree
from gridgene.readings import Meter

MODEL_FILE = "Master.dss"
_SERVICE_VOLTS = 240
_KW_PER_CUSTOMER = 10
_MAX_CUSTOMERS = 4  # on a transformer
_TRANSFORMER_KVA = (15, 25, 37.5, 50, 75, 100, 167, 250, 333, 500)
_PEAK_LOADING = 0.7  # of a transformer's rating
_SERVICE_DROP = (0.003, 0.009)  # of the voltage, at the customer's peak
_RECLOSER_SHARES = (0.6, 0.25)  # of the customers lie beyond the reclosers of a model that names none


@dataclass(frozen=True, eq=False)
class MeteredFeeder:
    script: str  # in OpenDSS's language, in one piece
    network: Network
    scada: tuple[Meter, ...]
    customers: tuple[Meter, ...]  # each is named as its load

    @property
    def meters(self) -> tuple[Meter, ...]:
        return self.scada + self.customers


def metered_feeder(script: str, seed: int = 0) -> MeteredFeeder:
    """The model in `script`, with a smart meter at each low-voltage load, and SCADA at head and reclosers.

    Each phase of a load on the primary first becomes a service transformer with up to four customers.
    """
    network = _read(script)
    if added := _service_transformers(network, script, np.random.default_rng(seed)):
        script = "\n".join([script, *added, ""])
        network = _read(script)
    tree = Tree(network)
    customers = _customers(network, tree)
    if not customers:
        raise InputError("the model has no energised load behind a transformer, so there is nothing to meter")
    return MeteredFeeder(script, network, _scada(network, tree, customers), customers)


def _read(script: str) -> Network:
    return read_opendss([Source.from_bytes(MODEL_FILE, script.encode())])


def _service_transformers(network: Network, script: str, rng: np.random.Generator) -> list[str]:
    """The OpenDSS statements that put the primary's loads behind transformers."""
    circuit = network.circuit
    loads = circuit.loads
    buses = [network.buses[bus] for bus in circuit.load_bus]
    primary = [n for n, bus in enumerate(buses) if bus.base_kv >= PRIMARY_KV and loads.generator[n] < 0]
    if not primary:
        return []
    prefix = ""
    while re.search(rf"\b{prefix}(t\d+s?|s?m\d+)\b", script, re.IGNORECASE):
        prefix += "x"
    lines = ["! Service transformers and customers, in place of the loads on the primary."]
    lines += [f'Disable "Load.{name}"' for name in dict.fromkeys(loads.names[branch] for branch in primary)]
    served = 0
    for number, branch in enumerate((n for n in primary if loads.power[n].real > 0), 1):
        name = f"{prefix}t{number}"
        power_kva = loads.power[branch] / 1000
        conductors = [str(circuit.node_phase[node] + 1) for node in loads.nodes[branch] if node != EARTH]
        kv = buses[branch].base_kv / (3**0.5 if len(conductors) == 1 else 1)
        needed_kva = abs(power_kva) / _PEAK_LOADING
        kva = next((size for size in _TRANSFORMER_KVA if size >= needed_kva), ceil(needed_kva))
        lines.append(
            f'New Transformer.{name} phases=1 buses=["{buses[branch].name}.{".".join(conductors)}" {name}s.1]'
            f" kvs=[{kv:.6g} {_SERVICE_VOLTS / 1000}] kvas=[{kva} {kva}] %loadloss=1.1 xhl=1.8"
            " %noloadloss=0.2 %imag=0.5"
        )
        count = int(np.clip(round(power_kva.real / _KW_PER_CUSTOMER), 2, _MAX_CUSTOMERS))
        for share in rng.dirichlet(np.full(count, 20)):
            served += 1
            lines += _service(f"{prefix}m{served}", f"{prefix}sm{served}", f"{name}s", power_kva * share, rng)
    bases = sorted({round(bus.base_kv, 6) for bus in network.buses} | {round(_SERVICE_VOLTS * 3**0.5) / 1000})
    return [*lines, f"Set VoltageBases=[{' '.join(map(str, bases))}]", "CalcVoltageBases", "Solve"]


def _service(customer: str, line: str, bus: str, power_kva: complex, rng: np.random.Generator) -> list[str]:
    ohm = rng.uniform(*_SERVICE_DROP) * _SERVICE_VOLTS**2 / abs(power_kva * 1000)
    return [
        f"New Line.{line} phases=1 bus1={bus}.1 bus2={customer}.1 length=0.03 units=km"
        f" rmatrix=[{ohm / 0.03:.4g}] xmatrix=[{ohm / 0.15:.4g}] cmatrix=[0]",
        f"New Load.{customer} phases=1 bus1={customer}.1 kv={_SERVICE_VOLTS / 1000} kw={power_kva.real:.4g}"
        f" kvar={power_kva.imag:.4g} vminpu=0.7 vmaxpu=1.3",
    ]


def _customers(network: Network, tree: Tree) -> tuple[Meter, ...]:
    loads = network.circuit.loads
    transformers = {
        location.buses[1]: (part.name, location.phases)
        for part, location in reversed(network.locations.items())
        if part.kind is Kind.TRANSFORMER
    }
    meters: dict[str, Meter] = {}
    for branch, index in enumerate(network.circuit.load_bus.tolist()):
        bus = network.buses[index].name
        name = loads.names[branch]
        secondaries = (tree.ends(step.name)[1] for step in tree.upstream(bus) if step.is_transformer)
        transformer, phases = next((transformers[s] for s in secondaries if s in transformers), ("", ""))
        if transformer and loads.generator[branch] < 0 and name not in meters:
            volts = round(float(loads.base_voltage[branch]), 1)
            meters[name] = Meter(
                name, bus, phases.replace("ABC", ""), transformer=transformer, nominal_volts=volts
            )
    return tuple(meters.values())


def _scada(network: Network, tree: Tree, customers: tuple[Meter, ...]) -> tuple[Meter, ...]:
    """At the three-phase line that feeds the most customers, and at each recloser."""
    beyond = Counter(step.name for meter in customers for step in tree.upstream(meter.bus))
    circuit = network.circuit
    base_kv = {bus.name: bus.base_kv for bus in network.buses}
    line_kv = {
        name: base_kv[tree.ends(name)[0]]
        for name, nodes in zip(circuit.lines.names, circuit.lines.nodes, strict=True)
        if beyond[name] and (nodes[:, :3] != EARTH).all()
    }
    primary = [name for name, kv in line_kv.items() if kv >= PRIMARY_KV] or list(line_kv)
    if not primary:
        return ()
    head = min(primary, key=lambda name: (-beyond[name], line_kv[name], tree.rank(tree.ends(name)[0])))
    others = [name for name in primary if beyond[name] < beyond[head]]
    reclosers = [name for name in others if tree.branches[name].breaker]
    if others and not reclosers:
        shares = np.array([beyond[name] / len(customers) for name in others])
        reclosers = list(dict.fromkeys(others[abs(shares - share).argmin()] for share in _RECLOSER_SHARES))
    names = [
        "head",
        *(tree.branches[line].breaker or f"R{number}" for number, line in enumerate(reclosers, 1)),
    ]
    return tuple(
        Meter(name, tree.ends(line)[0], line=line, nominal_volts=round(line_kv[line] * 1000 / 3**0.5, 1))
        for name, line in zip(names, [head, *reclosers], strict=True)
    )
