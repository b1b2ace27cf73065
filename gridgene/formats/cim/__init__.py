"""Networks in CIM RDF XML (IEC 61968 and 61970), as GIS and planning tools export them.

The objects are read into a graph (`graph`), and written out as an OpenDSS script (`writer` and a module for
each family of equipment). OpenDSS then works out line constants and settles the controls, as for any model.
"""

from collections.abc import Iterable
from dataclasses import replace

from gridgene.formats import opendss
from gridgene.formats.cim import injections, lines, transformers
from gridgene.formats.cim.graph import is_cim, read_graph
from gridgene.formats.cim.writer import Writer
from gridgene.formats.source import Source, unzipped
from gridgene.network.model import Network

__all__ = ["is_cim", "read_cim"]

_READ = {*injections.CLASSES, *lines.CLASSES, "PowerTransformer"}
_PASSIVE = {"BusbarSection", "Junction", "Connector", "Ground", "GroundDisconnector", "SurgeArrester"}


def read_cim(sources: Iterable[Source], *, encoding: str = "") -> Network:
    """The model in one file or several, which may be zipped or gzipped. Other files are passed over."""
    graph = read_graph([file for file in unzipped(sources) if is_cim(file)], encoding)
    writer = Writer(graph)
    sources_written = injections.write_sources(writer)
    lines.write_lines(writer)
    transformers.write_transformers(writer)
    injections.write_injections(writer, sources_written)
    for kind in sorted({equipment.kind for equipment in writer.terminals} - _READ - _PASSIVE):
        writer.script.note(f"equipment of the class {kind[:60]} is not read, and is left out")
    writer.finish()
    network = opendss.build(writer.script)
    # A breaker is both a switch and a device. Its mRID goes to the device, which is written last.
    components = {mrid: network.resolve(component) for component, mrid in writer.mrids}
    return replace(network, mrids=tuple((part, mrid) for mrid, part in components.items() if part))
