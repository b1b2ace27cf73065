"""The endpoints of readings, imports and faults."""
