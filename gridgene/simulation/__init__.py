"""Faults and degradations simulated on a network model."""
