"""The endpoints of grids and their parts."""

from apps.grids.api.bases import GridPartViewSet

__all__ = ["GridPartViewSet"]
