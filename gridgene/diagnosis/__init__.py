"""Fault diagnosis from voltage: state, type and section."""
