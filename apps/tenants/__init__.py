"""Utilities, their people and keys, and the scoped bases of every page and endpoint."""
