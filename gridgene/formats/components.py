"""The two columns that name a component, in fault logs and asset registers."""

from collections.abc import Iterator

from gridgene.formats.fields import Fields
from gridgene.formats.names import Names, quoted, squeezed
from gridgene.network.model import TRANSFORMER_KINDS, Component, Kind, Network

KIND_NAMES = "component type, kind, element type, equipment type, asset type, type"
_KINDS = {
    **{kind.value: kind for kind in Kind},
    **dict.fromkeys(("node", "busbar"), Kind.BUS),
    **dict.fromkeys(("gen", "der", "pv"), Kind.GENERATOR),
    **dict.fromkeys(("branch", "cable", "section", "aclinesegment"), Kind.LINE),
    **dict.fromkeys(("cb", "circuitbreaker", "recloser"), Kind.BREAKER),
}


def read_components(fields: Fields, network: Network | None) -> Iterator[Component | None]:
    """The kind may be left out where the network has one component of that name."""
    known = network and {
        kind: Names((part.name for part in network.components if part.kind == kind), kind) for kind in Kind
    }
    for index, (word, name) in enumerate(
        zip(fields.text("component_kind"), fields.text("component"), strict=True)
    ):
        kind = _KINDS.get(squeezed(word or fields.heading("component")))  # A column may be headed `bus`.
        if not name:
            if kind and "component" not in fields and squeezed(fields.heading("component_kind")) != "type":
                raise fields.table.lacks("the component's name")
            yield None
        elif word and not kind:
            raise fields.error(index, "component_kind", f"{quoted(word)} is none of {', '.join(Kind)}")
        elif network and known:
            if kind in TRANSFORMER_KINDS and not known[kind].find(name):
                kind = _kind_in(network, known, kind, name)
            yield _find(fields, index, name, {kind: known[kind]} if kind else known)
        elif kind:
            yield Component(kind, name)
        else:
            raise _kind_needed(fields, index, name)


def _kind_in(network: Network, known: dict[Kind, Names], kind: Kind, name: str) -> Kind:
    """What the network calls a transformer that the file calls by another word."""
    spellings = (match for other in TRANSFORMER_KINDS if (match := known[other].find(name)))
    resolved = network.resolve(Component(kind, next(spellings, name)))
    return resolved.kind if resolved else kind


def _find(fields: Fields, index: int, name: str, known: dict[Kind, Names]) -> Component:
    found = [Component(kind, match) for kind, names in known.items() if (match := names.find(name))]
    if len(found) > 1:
        raise _kind_needed(fields, index, name)
    if not found:
        names, *others = known.values()
        cause = f"the network has no component {quoted(name)}" if others else names.unknown(name)
        raise fields.error(index, "component", cause)
    return found[0]


def _kind_needed(fields: Fields, index: int, name: str) -> Exception:
    return fields.error(index, "component_kind", f"say what {quoted(name)} is: {', '.join(Kind)}")
