"""Shares and offers."""

from typing import Any

from rest_framework import serializers

from apps.core.rest.bases import ScopedRelatedField, ScopedSerializer
from apps.genes.models import Offer, Share
from apps.grids.models import KINDS, Grid


class SharedGeneSerializer(serializers.Serializer[Any]):
    kind = serializers.ChoiceField(KINDS)
    letters = serializers.CharField()


class SharedGenesSerializer(serializers.Serializer[Any]):
    genes = SharedGeneSerializer(many=True)


class ShareSerializer(ScopedSerializer):
    class Meta:
        model = Share
        fields = ["id", "version", "recipient", "title", "created_by", "created_at", "withdrawn_at"]
        read_only_fields = ["created_by", "withdrawn_at"]


class OfferSerializer(ScopedSerializer):
    class Meta:
        model = Offer
        fields = read_only_fields = ["id", "sender", "title", "gene_count", "created_at"]


class OfferDetailSerializer(OfferSerializer):
    genes = SharedGeneSerializer(many=True, read_only=True)

    class Meta(OfferSerializer.Meta):
        fields = read_only_fields = [*OfferSerializer.Meta.fields, "genes"]


class ForkSerializer(serializers.Serializer[Any]):
    grid = ScopedRelatedField(queryset=Grid.objects.all())
