"""What a search box accepts for a component or an asset, the same on every page."""

from django.db.models import Q


def component_matches(text: str, path: str = "") -> Q:
    """A component by its name or by one of its assets.

    `path` leads from the searched model to the component, as in `"component__"`. A component may have several
    assets, so filter components in a subquery, or ask for `distinct()` rows.
    """
    return component_named(text, path) | asset_matches(text, f"{path}assets__")


def component_named(text: str, path: str = "") -> Q:
    """A component as pages print it (`line L9`), or by its name or its kind alone."""
    kind, _, name = text.partition(" ")
    return (
        Q((f"{path}name__iexact", text))
        | Q((f"{path}kind", text.lower()))
        | Q((f"{path}kind", kind.lower()), (f"{path}name__iexact", name.strip()))
    )


def asset_matches(text: str, path: str = "") -> Q:
    """An asset by any part of its number, its mRID or its name."""
    found = Q()
    for field in "asset_id", "mrid", "name":
        found |= Q((f"{path}{field}__icontains", text))
    return found
