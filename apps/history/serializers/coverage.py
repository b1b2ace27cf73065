"""What the meters see."""

from typing import Any

from rest_framework import serializers

from apps.grids.serializers import NamedComponentSerializer


class SightSerializer(serializers.Serializer[Any]):
    component = NamedComponentSerializer()
    visibility = serializers.ChoiceField(
        ["named", "seen", "unseen"],
        help_text="One that is only seen is warned of, but may be named as a lookalike.",
    )
    lookalikes = NamedComponentSerializer(many=True)
