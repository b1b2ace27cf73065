"""Buses, branches and components, and what can be computed from them."""
