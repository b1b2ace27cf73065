"""The forms of imports and faults."""
