"""The field for a network's components."""

from typing import Any

from django import forms

from apps.core.fields import Suggesting
from gridgene.formats.names import Names
from gridgene.network.model import Component, Kind, Network


class ComponentField(forms.CharField):
    """`line L9`, or a bare name that one component of the network has."""

    components: dict[str, Component] = {}

    def offer(self, network: Network | None) -> None:
        self.components = {str(part): part for part in (network.components if network else ())}
        self.widget = Suggesting(self.components)

    def clean(self, value: Any) -> Component | None:
        if not (text := super().clean(value)):
            return None
        names = Names(self.components, "component")
        found = [names.find(text)] if names.find(text) else [names.find(f"{kind} {text}") for kind in Kind]
        if len(matches := list(filter(None, found))) == 1:
            return self.components[matches[0]]
        kind, _, name = text.partition(" ")
        if kind.lower() not in list(Kind) or not name.strip():
            raise forms.ValidationError(f"Give its kind ({', '.join(Kind)}) and its name, as in “line L9”.")
        return Component(Kind(kind.lower()), name.strip())
