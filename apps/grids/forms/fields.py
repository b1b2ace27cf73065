"""The field for a grid's components."""

from collections.abc import Iterable
from typing import Any

from django import forms

from apps.core.fields import Suggesting
from gridgene.formats.names import Names
from gridgene.network.model import Component, Kind


class ComponentField(forms.CharField):
    """`line L9`, or a bare name that one of the grid's components has."""

    components: dict[str, Component] = {}

    def offer(self, components: Iterable[Component]) -> None:
        self.components = {str(part): part for part in components}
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
