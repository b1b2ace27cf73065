"""Locating a fault by fitting the network model to the voltages."""
