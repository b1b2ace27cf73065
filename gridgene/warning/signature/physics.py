"""What a network model says of the detector's channels, in one configuration of its switches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gridgene.network.circuit import EARTH
from gridgene.network.measurement import MeasurementModel
from gridgene.network.model import Network
from gridgene.network.sensitivity import Sensitivity
from gridgene.network.topology import Tree
from gridgene.readings import Quantity
from gridgene.warning.signature.channels import Channels

PRIMARY_VOLTS = 1000 / 3**0.5
_CHECKED_ROWS = 1000
_MIN_VOLTAGE_METERS = 5
_VA = 1000.0  # the step by which the Jacobian is taken
_CASES_AT_ONCE = 512
_VOLTAGE_STEP_PU = 0.01
# Readings that vary less than this are mostly noise, which no model explains.
_NOISE_PU = 0.002
_NOISE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Jacobians:
    """How the readings answer each load and each conductor's defects. They take long to find, so are stored.

    Channels that always read alike, as the voltages of one transformer's customers do, share a column.
    """

    columns: np.ndarray  # (channels,) each one's
    to_ports: np.ndarray  # (2 × ports, columns) h for a watt at each port, and then for a var
    currents: np.ndarray  # (2 × ports, conductors) the same of the amperes along `Physics.directions`
    to_leaks: np.ndarray  # (conductors, columns) the residuals for a kilowatt that leaks from each
    to_contacts: np.ndarray  # (conductors, columns) those for a volt that is dropped along it


class Physics:
    """The measurement model and its Jacobian, at the mean readings of the history."""

    def __init__(self, network: Network, channels: Channels, jacobians: Jacobians | None = None) -> None:
        """`jacobians` are those that were found before for the same network and channels."""
        self._known_jacobians = jacobians
        self.network = network
        self.channels = channels
        self.model = model = MeasurementModel(
            network, channels.meters, channels.channels, channels.is_injection
        )
        buses = np.array([meter.bus for meter in channels.meters])[channels.meter_index]
        self.source_voltages = np.flatnonzero(channels.is_voltage & (buses == network.buses[0].name))
        self._source_pu = abs(model.circuit.sources.voltage[0, 0]) / (
            network.buses[0].base_kv * 1000 / 3**0.5
        )
        supplies = np.bincount(
            channels.meter_index, channels.means * (channels.is_flow & channels.of(Quantity.P_MW))
        )
        supply_mw = float(abs(supplies).max()) or None
        self.sensitivity = Sensitivity(model, channels.means, self.source(channels.means[None])[0], supply_mw)
        self.conductors = self._primary_conductors()

    def source(self, values: np.ndarray) -> np.ndarray:
        """(rows,) the source's voltage, in multiples of the model's."""
        if not len(self.source_voltages):
            return np.ones(len(values))
        return values[:, self.source_voltages].mean(axis=1, dtype=float) / self._source_pu

    def _primary_conductors(self) -> np.ndarray:
        """The phase conductors of every line, open or closed, but for services where there is a primary."""
        nodes = self.model.circuit.lines.nodes[:, 1]
        exists = (nodes != EARTH) & (np.arange(nodes.shape[1]) < 3)
        is_primary = exists & (self.model.solver.base_voltage[nodes] >= PRIMARY_VOLTS)
        return np.flatnonzero(is_primary if is_primary.any() else exists)

    def predict(self, values: np.ndarray, source: np.ndarray | None = None) -> np.ndarray:
        """(rows, outputs) h(x), from (rows, channels) without blanks. By default they give the `source`."""
        if not len(self.model.ports):
            return np.tile(self.sensitivity.outputs, (len(values), 1))
        return self.model.predict(values, self.source(values) if source is None else source)

    @cached_property
    def _source_effect(self) -> np.ndarray:
        """(channels,) how h follows any one of the readings that give it the source's voltage."""
        values = np.tile(self.channels.means, (2, 1))
        values[1, self.source_voltages[:1]] += _VOLTAGE_STEP_PU
        return np.diff(self.predict(values)[:, : len(self.channels)], axis=0)[0] / _VOLTAGE_STEP_PU

    def as_residuals(self, changes: np.ndarray, measurements: np.ndarray) -> np.ndarray:
        """What is left of (cases, measurements) changes in the readings, once h has followed the source."""
        at_source = changes[:, np.isin(measurements, self.source_voltages)].sum(axis=1)
        return changes - np.outer(at_source, self._source_effect[measurements].astype(changes.dtype))

    @cached_property
    def tap_effects(self) -> np.ndarray:
        """(regulators, channels) the residuals when a ratio is 1 per unit higher than modelled."""
        everything = np.arange(len(self.channels))
        changes = self.sensitivity.to_taps().outputs[:, everything] * ~self.channels.is_injection
        return self.as_residuals(changes, everything)

    def misfit(self, values: np.ndarray) -> float | None:
        """The share of the measurements' variance that h misses; None if too little is metered to tell.

        `values` are (rows, channels). A voltage that all buses share is no miss, nor a customer's drop.
        """
        channels = self.channels
        if self.sensitivity.unmetered_share > 0 or not channels.is_injection.any():
            return None
        values = values[np.isnan(values).mean(axis=1) < 0.1][-_CHECKED_ROWS:]
        errors = values - self.predict(np.where(np.isnan(values), channels.means, values))[:, : len(channels)]
        if not len(values) or np.isnan(errors).all(axis=1).mean() > 0.1:
            return 1.0 if len(values) else None
        shares = [0.0]
        for wanted in (
            channels.is_flow & channels.of(Quantity.P_MW),
            channels.is_voltage & ~channels.is_customer,
        ):
            signal, error = (
                np.ma.masked_invalid(rows[:, wanted & self.model.is_placed]) for rows in (values, errors)
            )
            if (wanted & channels.is_voltage).any():
                if (
                    len(set(channels.meter_index[wanted].tolist())) < _MIN_VOLTAGE_METERS
                    or self.model.circuit.regulators
                ):
                    continue
                signal, error = (rows - rows.mean(axis=1, keepdims=True) for rows in (signal, error))
            if signal.size:
                usual = np.where(channels.is_voltage, _NOISE_PU, _NOISE_SHARE * channels.means)
                noise = float((usual[wanted & self.model.is_placed] ** 2).sum())
                shares.append(_robust_variance(error) / (_robust_variance(signal) + noise))
        return min(max(shares), 1.0)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.network)

    @cached_property
    def is_radial(self) -> bool:
        joined = {
            frozenset((branch.from_bus, branch.to_bus)) for branch in self.network.branches if branch.closed
        }
        return len(joined) < len(self.network.buses)

    @cached_property
    def directions(self) -> np.ndarray:
        """(conductors,) the unit phasor of the part of a current whose drop in a contact moves the voltages.

        On a radial feeder that is the part in phase with the voltage. In a mesh it is the usual current.
        """
        ends = self.model.circuit.lines.nodes[:, 1].ravel()[self.conductors]
        phasors = (
            self.sensitivity.voltages[ends] if self.is_radial else self.sensitivity.currents[self.conductors]
        )
        return phasors / abs(phasors).clip(1e-9)

    @cached_property
    def jacobians(self) -> Jacobians:
        return self._known_jacobians or self._find_jacobians()

    def _find_jacobians(self) -> Jacobians:
        sensitivity = self.sensitivity
        twins = np.where(self.channels.is_injection, -1, self.model.twins)  # Of an injection, h is always 0.
        twins[self.source_voltages] = -2 - self.source_voltages  # Each of these counts towards the source's.
        _, distinct, columns = np.unique(twins, return_index=True, return_inverse=True)
        ports = 2 * [[(first, second)] for first, second in self.model.ports.tolist()]
        powers = np.repeat([_VA, 1j * _VA], len(self.model.ports))
        to_ports = np.empty((len(ports), len(distinct)), np.float32)
        currents = np.empty((len(ports), len(self.conductors)), np.float32)
        for cases in _batches(len(ports)):
            response = sensitivity.to_power(ports[cases], powers[cases], self.conductors)
            assert response.currents is not None
            to_ports[cases] = response.outputs[:, distinct] / _VA
            currents[cases] = (response.currents * self.directions.conj()).real / _VA
        circuit = self.model.circuit
        ends = circuit.lines.nodes.transpose(0, 2, 1).reshape(-1, 2)[self.conductors]
        leaks = [[(first, EARTH), (second, EARTH)] for first, second in ends.tolist()]
        leaking_va = np.full(len(leaks), -1000 * circuit.power_share, complex)
        volts = sparse.csr_array(
            (self.directions, self.conductors, np.arange(len(leaks) + 1)),
            (len(leaks), len(sensitivity.currents)),
        )
        to_leaks, to_contacts = np.empty((2, len(leaks), len(distinct)), np.float32)
        for cases in _batches(len(leaks)):
            leaking = sensitivity.to_power(leaks[cases], leaking_va[cases])
            to_leaks[cases] = self.as_residuals(leaking.outputs[:, distinct], distinct)
            dropping = sensitivity.to_series_voltage(volts[cases])
            to_contacts[cases] = self.as_residuals(dropping.outputs[:, distinct], distinct)
        return Jacobians(columns, to_ports, currents, to_leaks, to_contacts)

    def jacobian(self, measurements: np.ndarray, injections: np.ndarray) -> np.ndarray:
        """(measurements, injections) how each of these channels follows each of those."""
        attachment = self._attachment[injections]
        used = np.unique(attachment.indices)
        jacobians = self.jacobians
        return (attachment[:, used] @ jacobians.to_ports[np.ix_(used, jacobians.columns[measurements])]).T

    @cached_property
    def _attachment(self) -> sparse.csr_array:
        """(channels, 2 × ports) the watts, and then the vars, that a unit of each channel injects."""
        return sparse.hstack([self.model.attachment.real, self.model.attachment.imag], format="csr")

    def currents(self, values: np.ndarray) -> np.ndarray:
        """(rows, conductors) amperes along `directions`, from (rows, channels) without blanks."""
        changes = self._attachment.T.astype(np.float32) @ (values - self.channels.means.astype(np.float32)).T
        usual = (self.sensitivity.currents[self.conductors] * self.directions.conj()).real.astype(np.float32)
        return usual + changes.T.astype(np.float32, copy=False) @ self.jacobians.currents

    @cached_property
    def usual_amps(self) -> np.ndarray:
        """(conductors,) the root mean square of `currents`, if the loads were independent."""
        by_port = (self._attachment.power(2).T @ self.channels.deviations**2).astype(np.float32)
        return np.sqrt(
            self.currents(self.channels.means[None])[0] ** 2 + by_port @ self.jacobians.currents**2
        )


def _batches(cases: int) -> list[slice]:
    return [slice(start, start + _CASES_AT_ONCE) for start in range(0, cases, _CASES_AT_ONCE)]


def _robust_variance(columns: np.ma.MaskedArray) -> float:
    """The sum of the columns' squared median deviations, which faults in the history do not move."""
    return float((np.ma.median(abs(columns - np.ma.median(columns, axis=0)), axis=0) ** 2).sum())
