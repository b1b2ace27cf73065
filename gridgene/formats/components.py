"""The two columns that name a component, in fault logs and asset registers."""

from collections.abc import Collection, Iterator, Sequence

from gridgene.formats.fields import Fields
from gridgene.formats.names import Names, quoted, squeezed
from gridgene.network.components import grid_components
from gridgene.network.model import TRANSFORMER_KINDS, Component, Kind, Network
from gridgene.readings import Meter

KIND_NAMES = "component type, kind, element type, equipment type, asset type, type"
PHASE_NAMES = "phases, phasing, faulted phase, faulted phases, phases affected"
_KINDS = {
    **{kind.value: kind for kind in Kind},
    **dict.fromkeys(("node", "busbar"), Kind.BUS),
    **dict.fromkeys(("gen", "der", "pv"), Kind.GENERATOR),
    **dict.fromkeys(("branch", "cable", "section", "aclinesegment"), Kind.LINE),
    **dict.fromkeys(("cb", "circuitbreaker", "recloser"), Kind.BREAKER),
    **dict.fromkeys(
        ("xfmr", "tx", "servicetransformer", "distributiontransformer", "powertransformer"), Kind.TRANSFORMER
    ),
    **dict.fromkeys(("servicedrop", "serviceconnection"), Kind.SERVICE),
    **dict.fromkeys(("reg", "voltageregulator"), Kind.REGULATOR),
    **dict.fromkeys(("cap", "capbank", "capacitorbank"), Kind.CAPACITOR),
}


def read_components(
    fields: Fields,
    network: Network | None,
    meters: Sequence[Meter] = (),
    components: Collection[Component] = (),
) -> Iterator[Component | None]:
    """Each row's component, as the grid spells it. Its kind may be left out where its name is unique.

    Args:
        fields: The table.
        network: With one, a component that the grid lacks is an error.
        meters: They add the transformers that they list, and their own services.
        components: Others that may be named, such as those of an earlier network.
    """
    parts = [*grid_components(network, meters), *components]
    known = {kind: Names((part.name for part in parts if part.kind == kind), kind) for kind in Kind}
    for index, (word, name) in enumerate(
        zip(fields.text("component_kind"), fields.text("component"), strict=True)
    ):
        kind = _KINDS.get(squeezed(word or fields.heading("component")))  # A column may be headed `bus`.
        if not name:
            if kind and "component" not in fields and squeezed(fields.heading("component_kind")) != "type":
                raise fields.table.lacks("the component's name")
            yield None
            continue
        if word and not kind:
            raise fields.error(index, "component_kind", f"{quoted(word)} is none of {', '.join(Kind)}")
        found = _matches(name, kind, known, network)
        if not found and (printed := _as_printed(name)) and kind in (None, printed.kind):
            kind = printed.kind
            name = printed.name if network or not word else name
            found = _matches(printed.name, kind, known, network)
        if len(found) == 1:
            yield found[0]
        elif network and not found:
            cause = known[kind].unknown(name) if kind else f"the network has no component {quoted(name)}"
            raise fields.error(index, "component", cause)
        elif kind:
            yield Component(kind, name)
        else:
            raise fields.error(index, "component_kind", f"say what {quoted(name)} is: {', '.join(Kind)}")


def _as_printed(text: str) -> Component | None:
    """`line L9`, as pages print a component."""
    word, _, name = text.partition(" ")
    return Component(Kind(word.lower()), name.strip()) if name and word.lower() in tuple(Kind) else None


def _matches(
    name: str, kind: Kind | None, known: dict[Kind, Names], network: Network | None
) -> list[Component]:
    found = [Component(one, match) for one in ([kind] if kind else Kind) if (match := known[one].find(name))]
    if found or network is None or kind is None or kind not in TRANSFORMER_KINDS:
        return found
    # The file may call a transformer by another word than the network does.
    spellings = (match for other in TRANSFORMER_KINDS if (match := known[other].find(name)))
    resolved = network.resolve(Component(kind, next(spellings, name)))
    return [resolved] if resolved else []
