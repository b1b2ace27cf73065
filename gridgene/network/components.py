"""What can fail on a grid, going by its network, its meter table, or both."""

from collections import defaultdict
from collections.abc import Iterable

from gridgene.network.model import Component, Kind, Location, Network
from gridgene.readings import Meter


def grid_components(network: Network | None, meters: Iterable[Meter]) -> dict[Component, Location]:
    """The network's components, a transformer for each that the meters list, and a service for each customer.

    A customer is a meter that lists a transformer, and its service is named as the meter. A listed
    transformer is the network's own if the names differ only in letter case. One that the network lacks
    stands at a customer's bus. A location has no bus where none is known.
    """
    locations = dict(network.locations) if network else {}
    known_buses = network.bus_index if network else {}
    modelled = {part.name.lower() for part in locations if part.kind is Kind.TRANSFORMER}
    customers = defaultdict(list)
    for meter in meters:
        if meter.transformer:
            location = Location((meter.bus,) if meter.bus in known_buses else (), meter.phase)
            locations[Component(Kind.SERVICE, meter.name)] = location
            customers[meter.transformer].append(location)
    for name, served in customers.items():
        if name.lower() not in modelled:
            buses = tuple(dict.fromkeys(bus for location in served for bus in location.buses))
            phases = "".join(sorted({phase for location in served for phase in location.phases}))
            locations[Component(Kind.TRANSFORMER, name)] = Location(buses[:1], phases)
    return locations
