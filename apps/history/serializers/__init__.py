"""Readings, faults and imports, as the API and events show them."""
