"""Readings, fault logs and the imports that brought them."""
