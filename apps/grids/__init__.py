"""Grids, who may see them, their networks, components and meters."""
